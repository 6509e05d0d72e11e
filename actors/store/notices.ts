import { query, type Row, write } from "./driver.js";

export const NOTICE_TABLES = [
  // `is_away` says that the person has since answered from a chat. The row without a session says that marking is on.
  `CREATE TABLE unwatched_turns (
    session_id TEXT NOT NULL, turn TEXT NOT NULL, marked_at BIGINT NOT NULL, is_away BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (session_id, turn))`,
  "CREATE TABLE notices (name TEXT PRIMARY KEY, sent_at BIGINT NOT NULL)",
  "CREATE INDEX notices_aging ON notices (sent_at)",
];

export interface TurnKey {
  sessionId: string;
  turn: string;
}

export type UnwatchedTurn = TurnKey & { markedAt: number };

const ONE_TURN = "WHERE session_id = ? AND turn = ?";
const INSERT = "INSERT INTO unwatched_turns (session_id, turn, marked_at, is_away)";

const NOT_UNDER_WAY = `NOT EXISTS (SELECT 1 FROM turns t
  WHERE t.session_id = unwatched_turns.session_id AND t.id = turn AND t.state IN ('queued', 'dispatched'))`;

const readTurn = (row: Row): UnwatchedTurn => ({
  sessionId: String(row.session_id),
  turn: String(row.turn),
  markedAt: Number(row.marked_at),
});

export const unwatchedReads = {
  one: ({ sessionId, turn }: TurnKey) =>
    query(
      `SELECT * FROM unwatched_turns ${ONE_TURN} AND ${NOT_UNDER_WAY}`,
      [sessionId, turn],
      ([row]) => row && readTurn(row),
    ),

  all: () =>
    query(
      `SELECT * FROM unwatched_turns WHERE session_id <> '' AND ${NOT_UNDER_WAY} ORDER BY marked_at, turn`,
      [],
      (rows) => rows.map(readTurn),
    ),

  isOn: () => query("SELECT turn FROM unwatched_turns WHERE session_id = ''", [], (rows) => rows.length > 0),
};

export const unwatchedWrites = {
  /** A repeated id marks nothing. */
  mark: ({ sessionId, turn }: TurnKey, at: number) =>
    write(
      `${INSERT} SELECT CAST(? AS TEXT), CAST(? AS TEXT), CAST(? AS BIGINT), 0
       WHERE NOT EXISTS (SELECT 1 FROM turns WHERE session_id = ? AND id = ?) ON CONFLICT DO NOTHING`,
      ...[sessionId, turn, Math.floor(at), sessionId, turn],
    ),

  turnOn: (at: number) => [
    write(`${INSERT} VALUES ('', '', 0, 0) ON CONFLICT DO NOTHING`),
    write(
      `${INSERT} SELECT session_id, id, CAST(? AS BIGINT), 0 FROM turns
       WHERE state IN ('queued', 'dispatched') ON CONFLICT DO NOTHING`,
      Math.floor(at),
    ),
  ],

  turnOff: () => [write("DELETE FROM unwatched_turns")],

  away: (sessionId: string) => write("UPDATE unwatched_turns SET is_away = 1 WHERE session_id = ?", sessionId),

  passOn: ({ sessionId, turn }: TurnKey, next: string) =>
    write(
      `${INSERT} SELECT session_id, CAST(? AS TEXT), marked_at, is_away FROM unwatched_turns ${ONE_TURN}
       ON CONFLICT DO NOTHING`,
      ...[next, sessionId, turn],
    ),

  remove: ({ sessionId, turn }: TurnKey, { unlessAway = false } = {}) =>
    write(`DELETE FROM unwatched_turns ${ONE_TURN} ${unlessAway ? "AND is_away = 0" : ""}`, sessionId, turn),
};

export const wasSent = (key: string) =>
  query("SELECT name FROM notices WHERE name = ?", [key], (rows) => rows.length > 0);

export const markSent = (key: string, at: number) =>
  write("INSERT INTO notices VALUES (?, ?) ON CONFLICT DO NOTHING", key, Math.floor(at));
