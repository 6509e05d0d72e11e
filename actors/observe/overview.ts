import { defaultAgentOf } from "../../machines/options.js";
import { explain, type SessionStatus, type SessionView } from "../../machines/session/status.js";
import { byUrgency } from "../../machines/session/urgency.js";
import type { Overview, OverviewOptions, OverviewRow } from "./api.js";
import type { ActorDirectory } from "./directory.js";
import { SESSIONS } from "./timeline.js";

const LIMIT = 50;

/** The first sessions of this node. The work grows with those, and not with the number of sessions. */
export async function overviewOf(directory: ActorDirectory, options: OverviewOptions): Promise<Overview> {
  const { search = "", limit = LIMIT } = options;
  const { sessions, services } = directory;
  const { paths, total } = await directory.find({ search: search.trim().normalize(), attention: false }, limit);
  const now = sessions.clock.now();
  const rows: OverviewRow[] = [];
  for (const path of paths) {
    const view = await directory.status(path.slice(SESSIONS.length + 1));
    if (!view) continue;
    const { choices: _, remembered: __, ...row }: SessionView & Partial<SessionStatus> = view;
    rows.push({ ...row, explanation: row.explanation ?? explain(view, now) });
  }
  const preferred = defaultAgentOf(services.options());
  const agents = [...new Set([preferred ?? [], Object.keys(services.options().agents)].flat())];
  return { now, total, agents, sessions: rows.sort(byUrgency) };
}

/** A cluster's overview. Every node reports the sessions of one that is down. */
export function mergeOverviews([own, ...others]: [Overview, ...Overview[]], limit = LIMIT): Overview {
  const all = [own, ...others].flatMap(({ sessions }) => sessions);
  const distinct = [...new Map(all.map((session) => [session.id, session])).values()];
  const total = others.reduce((sum, other) => sum + other.total, own.total) - (all.length - distinct.length);
  return { ...own, total, sessions: distinct.sort(byUrgency).slice(0, limit) };
}
