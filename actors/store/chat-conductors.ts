import { query, write } from "./driver.js";

/** For each session that a chat has prompted and that may delegate: where its later answers go. */
export const CONDUCTOR_TABLES = [
  `CREATE TABLE chat_conductors (
    platform TEXT NOT NULL, session_id TEXT NOT NULL, details TEXT NOT NULL, PRIMARY KEY (platform, session_id))`,
];

export interface Conductor<Origin> {
  /** The latest turn that the chat prompted, and its message. */
  turn: string;
  origin: Origin;
  /** How far the session has been followed. */
  cursor?: string | undefined;
}

export const conductorReads = {
  of: <Origin>(platform: string) =>
    query("SELECT session_id, details FROM chat_conductors WHERE platform = ?", [platform], (rows) =>
      rows.map((row) => ({
        ...(JSON.parse(String(row.details)) as Conductor<Origin>),
        sessionId: String(row.session_id),
      })),
    ),
};

export const conductorWrites = {
  keep: (platform: string, session: string, conductor: Conductor<unknown>) =>
    write(
      "INSERT INTO chat_conductors VALUES (?, ?, ?) ON CONFLICT (platform, session_id) DO UPDATE SET details = excluded.details",
      ...[platform, session, JSON.stringify(conductor)],
    ),

  remove: (platform: string, session: string) =>
    write("DELETE FROM chat_conductors WHERE platform = ? AND session_id = ?", platform, session),
};
