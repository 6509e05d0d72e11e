import { query, write } from "./driver.js";
import { HAS_WORKTREE } from "./worktrees.js";

/** Ids outlive their turns by this long, so that retention never brings a duplicate back. */
export const ID_LIFETIME = 30 * 86_400_000;
/** Rows per commit, so that a long backlog never holds up a turn. */
const BATCH = 500;

const ONE_TURN = "WHERE session_id = ? AND seq = ?";

const agedTurns = (state: "ended" | "pruned", before: number, condition = "") =>
  query(
    `SELECT session_id, seq FROM turns t WHERE state = ? AND ended_at < ? ${condition} LIMIT ${BATCH}`,
    [state, before],
    (rows) => rows.map((row) => [String(row.session_id), Number(row.seq)] as const),
  );

/** A session's newest turn keeps its row, so that its number, which cursors hold, is never given again. */
const HAS_SUCCESSOR = "AND EXISTS (SELECT 1 FROM turns WHERE session_id = t.session_id AND seq > t.seq)";

/** The budget of a workflow's run adds up the records of its sessions, until the run has ended. */
const COUNTS_FOR_RUN = `EXISTS (SELECT 1 FROM members m, workflow_runs r WHERE m.session_id = s.id AND r.ended_at IS NULL
  AND substr(m.group_id, 1, length(r.id) + 10) = 'workflow:' || r.id || ':')`;

export const retention = {
  expiredTurns: (before: number) => agedTurns("ended", before),

  /** Keeps the id and the verdict. `ended_at` starts the id's own lifetime. */
  prune: (turn: readonly [string, number], at: number) => [
    write(`DELETE FROM output ${ONE_TURN}`, ...turn),
    write(`UPDATE turns SET state = 'pruned', prompt = '""', reply = NULL, ended_at = ? ${ONE_TURN}`, at, ...turn),
  ],

  expiredIds: (now: number) => agedTurns("pruned", now - ID_LIFETIME, HAS_SUCCESSOR),

  forget: (turn: readonly [string, number]) => [write(`DELETE FROM turns ${ONE_TURN}`, ...turn)],

  expiredSessions: (before: number) =>
    query(
      `SELECT id FROM sessions s WHERE queue = 'closed' AND queue_at < ? AND NOT ${HAS_WORKTREE} AND NOT ${COUNTS_FOR_RUN}
       AND NOT EXISTS (SELECT 1 FROM turns WHERE session_id = s.id AND state IN ('queued', 'dispatched')) LIMIT ${BATCH}`,
      [before],
      (rows) => rows.map((row) => String(row.id)),
    ),
};
