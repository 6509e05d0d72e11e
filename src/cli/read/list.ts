import { homedir } from "node:os";
import type { SessionSummary } from "../../../machines/session/status.js";
import { asTree } from "../../../machines/session/tree.js";
import { byUrgency } from "../../../machines/session/urgency.js";
import { usageFigures } from "../../../machines/session/usage-wording.js";
import { clip, duration, type JsonFlag, note, print, table } from "../output.js";
import { fromHistory } from "./history.js";

export interface ListFlags extends JsonFlag {
  all?: boolean;
}

const LONGEST_TITLE = 40;

export async function list(flags: ListFlags): Promise<void> {
  const [sessions] = await fromHistory((history) => history.sessions(flags.all));
  if (sessions.length === 0 && !flags.json) return note("No sessions yet. `holdfast send NAME TEXT` starts one.");
  await print(flags, sessions.sort(byUrgency), () => describeSessions(sessions, flags.all));
}

const shortPath = (path: string) =>
  process.stdout.isTTY && `${path}/`.startsWith(`${homedir()}/`) ? `~${path.slice(homedir().length)}` : path;

function describeSessions(sessions: SessionSummary[], withIds = false) {
  const now = Date.now();
  const isMixed = sessions.some(({ origin }) => origin !== "interactive" && origin !== "delegated");
  const rows: Record<string, string | number | undefined>[] = asTree(sessions).map(({ session, branch }) => ({
    name: branch + session.name,
    state: session.state === "idle" && session.waitsFor ? "waiting" : session.state,
    needs: session.needs,
    age: session.since && duration(now - session.since),
    last: session.lastTurn?.outcome,
    queued: session.queued || undefined,
    agent: session.agent,
    origin: isMixed ? session.origin : undefined,
    node: session.node,
    ...usageFigures(session.usage),
    id: withIds ? session.id : undefined,
    title: session.title && clip(session.title, LONGEST_TITLE),
    directory: shortPath(session.cwd),
  }));
  // A column that says nothing would only push the others off the screen.
  const columns = Object.keys(rows[0] ?? {}).filter(
    (column) => column === "needs" || rows.some((row) => row[column] !== undefined),
  );
  return table([columns.map((column) => column.toUpperCase()), ...rows.map((row) => columns.map((at) => row[at]))]);
}
