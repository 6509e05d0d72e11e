import { query, type Value, write } from "./driver.js";
import { type Sweep, sweep } from "./sweeper.js";

/** As long as the ids of turns are kept, and longer than any platform repeats a message. */
const REMEMBERED = 30 * 86_400_000;

const forget = (table: string, endedAt: string, key: string[]) =>
  sweep(
    ({ now }) =>
      query(
        `SELECT ${key.join(", ")} FROM ${table} WHERE ${endedAt} < ? LIMIT 500`,
        [now - REMEMBERED],
        (rows) => rows,
      ),
    (row) => [
      write(`DELETE FROM ${table} WHERE ${key.join(" = ? AND ")} = ?`, ...key.map((column) => row[column] as Value)),
    ],
  );

/** They spare whatever is not done with. */
export const CHAT_SWEEPS: Sweep[] = [
  forget("chat_inbox", "done_at", ["platform", "chat", "id", "bot"]),
  forget("chat_outbox", "ended_at", ["platform", "name", "part"]),
  forget("notices", "sent_at", ["name"]),
];
