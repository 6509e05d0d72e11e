import { LastTurn } from "../../machines/session/records.js";
import { type Row, write } from "./driver.js";

const ofLastTurn = (value: string) =>
  `(SELECT ${value} FROM turns WHERE session_id = sessions.id AND state = 'ended' AND mode <> 'activity'
    ORDER BY ended_at DESC, seq DESC LIMIT 1)`;
// Within a JSON string, quotes are escaped, so no message can match.
const KINDS = LastTurn.shape.outcome.options.map((kind) => `WHEN verdict LIKE '%"kind":"${kind}"%' THEN '${kind}'`);

/** What each column holds for a session of format 1. */
const DERIVED = Object.entries({
  last_turn: ofLastTurn("id"),
  last_outcome: ofLastTurn(`CASE ${KINDS.join(" ")} END`),
  last_at: ofLastTurn("ended_at"),
});

/** They have no index, so that the end of a turn changes one more page at most. */
export const LAST_TURN_COLUMNS = [
  "ALTER TABLE sessions ADD COLUMN last_turn TEXT",
  "ALTER TABLE sessions ADD COLUMN last_outcome TEXT",
  "ALTER TABLE sessions ADD COLUMN last_at BIGINT",
  `UPDATE sessions SET ${DERIVED.map(([column, value]) => `${column} = ${value}`).join(", ")}`,
];

/** Shows the same columns to a reader of format 1, which must not migrate the store. */
export const LAST_TURN_VIEW = `CREATE TEMP VIEW sessions AS
  SELECT *, ${DERIVED.map(([column, value]) => `${value} AS ${column}`).join(", ")} FROM main.sessions`;

export const readLastTurn = ({ last_turn: id, last_outcome: outcome, last_at: at }: Row): LastTurn | undefined =>
  id ? LastTurn.safeParse({ id, outcome, at }).data : undefined;

export const storeLastTurn = (session: string, turn: LastTurn | undefined) =>
  write(
    "UPDATE sessions SET last_turn = ?, last_outcome = ?, last_at = ? WHERE id = ?",
    ...[turn?.id ?? null, turn?.outcome ?? null, turn?.at ?? null, session],
  );
