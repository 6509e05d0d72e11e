import { randomUUID } from "node:crypto";
import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import type { SessionRecord } from "../../machines/session/records.js";
import { Worktree } from "../../machines/workspace/worktree.js";
import { attempt, canonical } from "../paths.js";
import { scheduleReads } from "../store/schedules.js";
import { sessionReads, sessionWrites } from "../store/sessions.js";
import type { Store } from "../store/store.js";
import { worktreeReads } from "../store/worktrees.js";
import { worktreesIn } from "../workspace/worktree.js";

/**
 * In format 1, a run's record was all that named its worktree. Gives each such worktree on this machine to the run's
 * worker, or to a closed session in its place. Call it before any session wakes.
 */
export async function adoptWorktreesOfRuns(
  store: Store,
  site: { stateDir: string; home: string | undefined; now: number },
) {
  const folder = worktreesIn(site.stateDir);
  const names = (attempt(() => readdirSync(folder)) ?? []).filter((name) => !name.startsWith("."));
  const known = new Set(names.length > 0 ? await store.read(worktreeReads.paths()) : []);
  const unknown = new Set(names.map((name) => canonical(join(folder, name))).filter((path) => !known.has(path)));
  for (const run of unknown.size > 0 ? await store.read(scheduleReads.runsOfFormat1WithWorktree()) : []) {
    const { data: found } = Worktree.safeParse(run.worktree);
    if (!found || !unknown.delete(canonical(found.path))) continue;
    const worktree = { ...found, path: canonical(found.path), ready: found.made !== undefined };
    const name = run.session ?? basename(worktree.path);
    const worker = await store.read(run.sessionId ? sessionReads.byId(run.sessionId) : sessionReads.byName(name));
    if (worker?.record) {
      await store.commit(...sessionWrites.update({ ...worker.record, worktree }));
      continue;
    }
    const id = worker ? randomUUID() : (run.sessionId ?? randomUUID());
    const place = { cwd: worktree.path, worktree, home: site.home };
    const record: SessionRecord = { id, name, agent: "", ...place, origin: "scheduled", overrides: {}, chosen: {} };
    await store.commit(
      ...sessionWrites.create(record, site.now),
      sessionWrites.dropUnknownClaim(id),
      sessionWrites.setQueue(id, "closed", undefined, site.now),
    );
  }
}
