import { existsSync, lstatSync, readdirSync, readlinkSync, rmdirSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { attempt } from "../paths.js";
import { query } from "../store/driver.js";
import type { Store } from "../store/store.js";
import { AREAS, OUTSIDE_FOLDER } from "./session-files.js";

/** Folders per call, so that a long backlog never holds up a turn. */
const BATCH = 200;

/** When the session's oldest remaining turn was accepted. Nothing if the session is gone. */
const keptSince = (session: string) =>
  query(
    `SELECT (SELECT accepted_at FROM turns WHERE session_id = s.id AND state <> 'pruned' ORDER BY seq LIMIT 1) AS since
     FROM sessions s WHERE id = ?`,
    [session],
    ([row]) => row && Number(row.since ?? Number.POSITIVE_INFINITY),
  );

const entriesOf = (folder: string) => attempt(() => readdirSync(folder)) ?? [];

/** Removes this machine's files whose turns retention has removed. Resolves to whether there may be more. */
export async function sweepFiles(store: Store, stateDir: string, before: number): Promise<boolean> {
  let room = BATCH;
  for (const area of AREAS) {
    for (const session of entriesOf(join(stateDir, area))) {
      const since = await store.read(keptSince(session));
      const cutoff = since === undefined ? Number.POSITIVE_INFINITY : Math.min(since, before);
      const folder = join(stateDir, area, session);
      for (const entry of entriesOf(folder).map((id) => join(folder, id))) {
        if (attempt(() => Math.round(lstatSync(entry).mtimeMs) < cutoff && remove(entry)) && --room === 0) return true;
      }
      // Fails unless it is empty.
      attempt(() => rmdirSync(folder));
    }
  }
  for (const folder of entriesOf(join(stateDir, "sandboxes")).map((name) => join(stateDir, "sandboxes", name))) {
    const isUsed = existsSync(join(folder, "workspace")) || entriesOf(join(folder, OUTSIDE_FOLDER)).length > 0;
    if (!isUsed) attempt(() => rmSync(folder, { recursive: true }));
  }
  return false;
}

function remove(entry: string): true {
  const outside = attempt(() => readlinkSync(entry));
  if (outside?.endsWith(join("/", OUTSIDE_FOLDER, basename(entry)))) rmSync(outside, { recursive: true, force: true });
  rmSync(entry, { recursive: true, force: true });
  return true;
}
