import { defaultAgentOf } from "../../machines/options.js";
import { explain, type SessionStatus, type SessionView } from "../../machines/session/status.js";
import { byUrgency } from "../../machines/session/urgency.js";
import type { Overview, OverviewOptions, OverviewRow } from "./api.js";
import type { ActorDirectory } from "./directory.js";
import { isAtWork } from "./rows.js";
import { SESSIONS } from "./timeline.js";

const LIMIT = 50;

/** The first sessions of this node. The work grows with those, and not with the number of sessions. */
export async function overviewOf(directory: ActorDirectory, options: OverviewOptions): Promise<Overview> {
  const { search = "", limit = LIMIT } = options;
  const { sessions, services } = directory;
  const { paths, total } = await directory.find({ search: search.trim().normalize(), attention: false }, limit);
  const now = sessions.clock.now();
  const rows = new Map<string, OverviewRow>();
  async function add(nameOrId: string) {
    const view = await directory.status(nameOrId);
    if (!view || view.state === "closed") return;
    const { choices: _, remembered: __, childQuestions: ___, ...row }: SessionView & Partial<SessionStatus> = view;
    rows.set(row.name, { ...row, explanation: row.explanation ?? explain(view, now) });
  }
  for (const path of paths) await add(path.slice(SESSIONS.length + 1));
  // A parent that waits for its children is idle, and so may not have been found among many.
  for (const row of rows.values()) {
    if (!search && row.parent && !rows.has(row.parent) && isAtWork(row)) await add(row.parent);
  }
  const preferred = defaultAgentOf(services.options());
  const agents = [...new Set([preferred ?? [], Object.keys(services.options().agents)].flat())];
  return { now, total, agents, sessions: firstOf([...rows.values()], limit) };
}

function firstOf(rows: OverviewRow[], limit: number): OverviewRow[] {
  const isWanted = (row: OverviewRow) => Number(row.needs !== undefined || isAtWork(row));
  const kept = rows.sort((a, b) => isWanted(b) - isWanted(a) || byUrgency(a, b)).slice(0, limit);
  return kept.sort(byUrgency);
}

/** A cluster's overview. Every node reports the sessions of one that is down. */
export function mergeOverviews([own, ...others]: [Overview, ...Overview[]], limit = LIMIT): Overview {
  const all = [own, ...others].flatMap(({ sessions }) => sessions);
  const distinct = [...new Map(all.map((session) => [session.id, session])).values()];
  const total = others.reduce((sum, other) => sum + other.total, own.total) - (all.length - distinct.length);
  return { ...own, total, sessions: firstOf(distinct, limit) };
}
