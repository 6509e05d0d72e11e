import { Payload } from "../../machines/chat/records.js";
import type { OutboxMessage, OutboxStatus, WaitingMessage } from "../../machines/chat/status.js";
import { query, type Row, unlessDamaged, write } from "./driver.js";

export const OUTBOX_TABLES = [
  // `state` is pending, delivered, failed, dropped, or reserved until it is released.
  // `in_flight` is set from before a send until its result is known.
  `CREATE TABLE chat_outbox (
    platform TEXT NOT NULL, name TEXT NOT NULL, part BIGINT NOT NULL, chat TEXT NOT NULL, seq BIGINT NOT NULL,
    state TEXT NOT NULL, replaces TEXT, session_id TEXT, message_id TEXT, in_flight BIGINT NOT NULL DEFAULT 0,
    uncertain BIGINT NOT NULL DEFAULT 0, error TEXT, ended_at BIGINT, letter TEXT,
    PRIMARY KEY (platform, name, part))`,
  "CREATE INDEX chat_outbox_queue ON chat_outbox (platform, chat, seq, part) WHERE state = 'pending'",
  "CREATE INDEX chat_outbox_reserved ON chat_outbox (platform, seq) WHERE state = 'reserved'",
  "CREATE INDEX chat_outbox_replacing ON chat_outbox (platform, replaces, state) WHERE replaces IS NOT NULL",
  "CREATE INDEX chat_outbox_posted ON chat_outbox (platform, chat, message_id, ended_at) WHERE message_id IS NOT NULL",
  "CREATE INDEX chat_outbox_failed ON chat_outbox (platform, ended_at) WHERE state = 'failed'",
  "CREATE INDEX chat_outbox_uncertain ON chat_outbox (platform) WHERE uncertain = 1",
  "CREATE INDEX chat_outbox_aging ON chat_outbox (ended_at) WHERE ended_at IS NOT NULL",
];

export const OUTBOX_COLUMNS = ["ALTER TABLE chat_outbox ADD COLUMN put_at BIGINT"];

/** Something to put into the outbox. */
export interface Post {
  /** Putting the same key again does nothing. */
  key: string;
  chat: string;
  payload: Payload;
  /** The key of the message that it is edited into. If that one is still waiting, it is dropped. */
  replaces?: string | undefined;
  /** Where a reply to it goes. */
  sessionId?: string | undefined;
  /** It waits for `release`. */
  reserved?: boolean | undefined;
}

export type Reserved = Pick<Post, "key" | "chat" | "sessionId"> & { payload: Payload | undefined };

export interface Part {
  key: string;
  part: number;
}

export interface PendingPart extends Part {
  /** Missing if the row is damaged. */
  payload: Payload | undefined;
  /** The message to edit. */
  editing: string | undefined;
  isReplaced: boolean;
  /** An earlier send may have arrived. */
  inFlight: boolean;
}

const lastMessageOf = (key: string) =>
  `SELECT message_id FROM chat_outbox WHERE platform = ? AND name = ${key} ORDER BY part DESC LIMIT 1`;

const MESSAGES = `SELECT name, chat, put_at, ended_at, error, (SELECT name FROM sessions WHERE id = session_id) AS session
  FROM chat_outbox WHERE platform = ?`;

function readMessage({ name, chat, put_at, session }: Row): OutboxMessage {
  const schedule = /^notice:schedule:([^:]+):/.exec(String(name))?.[1];
  const source = schedule ? `schedule ${schedule}` : session ? `session ${session}` : undefined;
  return { key: String(name), chat: String(chat), since: put_at === null ? undefined : Number(put_at), source };
}

export const outboxReads = {
  head: (platform: string, chat: string) =>
    query(
      `SELECT o.*, (${lastMessageOf("o.replaces")}) AS editing,
       (SELECT COUNT(*) FROM chat_outbox WHERE platform = ? AND replaces = o.name AND state = 'pending') AS replaced
       FROM chat_outbox o WHERE platform = ? AND chat = ? AND state = 'pending' ORDER BY seq, part LIMIT 1`,
      [platform, platform, platform, chat],
      ([row]): PendingPart | undefined =>
        row && {
          key: String(row.name),
          part: Number(row.part),
          payload: unlessDamaged(Payload, row.letter),
          editing: row.editing?.toString(),
          isReplaced: Number(row.replaced) > 0,
          inFlight: Number(row.in_flight) > 0,
        },
    ),

  /** What was reserved up to a number. A damaged row has no payload. */
  reserved: (platform: string, seq: number) =>
    query(
      "SELECT * FROM chat_outbox WHERE platform = ? AND state = 'reserved' AND seq <= ?",
      [platform, seq],
      (rows): Reserved[] =>
        rows.map((row) => ({
          key: String(row.name),
          chat: String(row.chat),
          sessionId: row.session_id?.toString(),
          payload: unlessDamaged(Payload, row.letter),
        })),
    ),

  waitingChats: (platform: string) =>
    query("SELECT DISTINCT chat FROM chat_outbox WHERE platform = ? AND state = 'pending'", [platform], (rows) =>
      rows.map((row) => String(row.chat)),
    ),

  messageOf: (platform: string, key: string) =>
    query(lastMessageOf("?"), [platform, key], ([row]) => row?.message_id?.toString()),

  deliveredAt: (platform: string, key: string) =>
    query(
      "SELECT ended_at FROM chat_outbox WHERE platform = ? AND name = ? AND state = 'delivered'",
      [platform, key],
      ([row]) => row && Number(row.ended_at),
    ),

  /** Undefined unless the bot posted that message. */
  posted: (platform: string, chat: string, messageId: string) =>
    query(
      "SELECT session_id FROM chat_outbox WHERE platform = ? AND chat = ? AND message_id = ? ORDER BY ended_at DESC",
      [platform, chat, messageId],
      ([row]) => row && { sessionId: row.session_id?.toString() },
    ),

  parts: (platform: string, key: string) =>
    query("SELECT state, error, message_id FROM chat_outbox WHERE platform = ? AND name = ?", [platform, key], (rows) =>
      rows.map((row) => ({
        state: String(row.state),
        error: row.error?.toString(),
        message: row.message_id?.toString(),
      })),
    ),

  counts: (platform: string) =>
    query(
      `SELECT (SELECT COUNT(*) FROM chat_outbox WHERE platform = ? AND state = 'pending') AS pending,
       (SELECT COUNT(*) FROM chat_outbox WHERE platform = ? AND state = 'failed') AS failed,
       (SELECT COUNT(*) FROM chat_outbox WHERE platform = ? AND uncertain = 1) AS uncertain`,
      [platform, platform, platform],
      ([row]) => ({ pending: Number(row?.pending), failed: Number(row?.failed), uncertain: Number(row?.uncertain) }),
    ),

  failures: (platform: string) =>
    query(
      `${MESSAGES} AND state = 'failed' ORDER BY ended_at DESC LIMIT 20`,
      [platform],
      (rows): OutboxStatus["failures"] =>
        rows.map((row) => ({ ...readMessage(row), at: Number(row.ended_at), error: String(row.error) })),
    ),

  waiting: (platform: string) =>
    query(
      `${MESSAGES} AND state = 'pending' ORDER BY error IS NULL, seq, part LIMIT 20`,
      [platform],
      (rows): WaitingMessage[] => rows.map((row) => ({ ...readMessage(row), error: row.error?.toString() })),
    ),
};

const ONE_PART = "WHERE platform = ? AND name = ? AND part = ?";

export const outboxWrites = {
  add: (platform: string, seq: number, { key, chat, payload, replaces, sessionId, reserved }: Post, at: number) =>
    write(
      `INSERT INTO chat_outbox (platform, name, part, chat, seq, state, replaces, session_id, letter, put_at)
       VALUES (?, ?, 0, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
      ...[platform, key, chat, seq, reserved ? "reserved" : "pending", replaces ?? null, sessionId ?? null],
      ...[JSON.stringify(payload), at],
    ),

  /** Further parts share the first one's place in the queue. */
  addPart: (platform: string, { key, part }: Part, payload: Payload) =>
    write(
      `INSERT INTO chat_outbox (platform, name, part, chat, seq, state, session_id, letter, put_at)
       SELECT platform, name, CAST(? AS BIGINT), chat, seq, 'pending', session_id, CAST(? AS TEXT), put_at
       FROM chat_outbox ${ONE_PART}`,
      ...[part, JSON.stringify(payload), platform, key, 0],
    ),

  rewrite: (platform: string, { key, part }: Part, payload: Payload) =>
    write(`UPDATE chat_outbox SET letter = ?, in_flight = 0 ${ONE_PART}`, JSON.stringify(payload), platform, key, part),

  stopReplacing: (platform: string, { key, part }: Part) =>
    write(`UPDATE chat_outbox SET replaces = NULL ${ONE_PART}`, platform, key, part),

  begin: (platform: string, { key, part }: Part, uncertain: boolean) =>
    write(
      `UPDATE chat_outbox SET in_flight = 1 ${uncertain ? ", uncertain = 1" : ""} ${ONE_PART}`,
      platform,
      key,
      part,
    ),

  postpone: (platform: string, { key, part }: Part, next: { inFlight: boolean; error: string }) =>
    write(
      `UPDATE chat_outbox SET in_flight = ?, error = ? ${ONE_PART}`,
      ...[Number(next.inFlight), next.error, platform, key, part],
    ),

  /** A delivered text is not kept. A receipt is, since the platform may ask for it again. */
  deliver: (platform: string, { key, part }: Part, messageId: string | undefined, at: number) =>
    write(
      `UPDATE chat_outbox SET state = 'delivered', message_id = ?, ended_at = ?, in_flight = 0, error = NULL
       ${messageId === undefined ? "" : ", letter = NULL"} ${ONE_PART}`,
      ...[messageId ?? null, at, platform, key, part],
    ),

  /** Without an error, it was not needed any more. */
  retire: (platform: string, { key, part }: Part, error: string | undefined, at: number) =>
    write(
      `UPDATE chat_outbox SET state = ?, error = ?, ended_at = ? ${ONE_PART}`,
      ...[error === undefined ? "dropped" : "failed", error ?? null, at, platform, key, part],
    ),

  repeat: (platform: string, key: string) =>
    write(
      "UPDATE chat_outbox SET state = 'pending', ended_at = NULL WHERE platform = ? AND name = ? AND letter IS NOT NULL",
      ...[platform, key],
    ),

  /** Without a payload, it keeps the one that it was reserved with. */
  release: (platform: string, key: string, payload?: Payload) =>
    write(
      `UPDATE chat_outbox SET state = 'pending', letter = COALESCE(?, letter)
       WHERE platform = ? AND name = ? AND state = 'reserved'`,
      ...[payload ? JSON.stringify(payload) : null, platform, key],
    ),

  move: (platform: string, chat: string, to: string) =>
    write(
      "UPDATE chat_outbox SET chat = ?, replaces = NULL WHERE platform = ? AND chat = ? AND state = 'pending'",
      ...[to, platform, chat],
    ),
};
