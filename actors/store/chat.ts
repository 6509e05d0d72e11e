import { edited } from "../../machines/chat/edits.js";
import { type Address, Edit, type InboundMessage } from "../../machines/chat/inbound.js";
import type { Cursors } from "../../machines/chat/port.js";
import { Received, type Route } from "../../machines/chat/records.js";
import { messageOf } from "../../machines/errors.js";
import { parse } from "../../machines/values.js";
import { digestOf, EDIT_COLUMNS } from "./chat-edits.js";
import { OUTBOX_COLUMNS, OUTBOX_TABLES, outboxWrites } from "./chat-outbox.js";
import { json, query, type Row, unlessDamaged, write } from "./driver.js";
import { readSession } from "./sessions.js";

export const CHAT_TABLES = [
  `CREATE TABLE chat_cursors (
    platform TEXT NOT NULL, bot TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
    PRIMARY KEY (platform, bot, name))`,
  // `thread` is empty for the chat itself.
  `CREATE TABLE chat_routes (
    platform TEXT NOT NULL, chat TEXT NOT NULL, thread TEXT NOT NULL, own TEXT, chosen TEXT, held TEXT,
    bot_turns BIGINT NOT NULL DEFAULT 0, PRIMARY KEY (platform, chat, thread))`,
  // `chat` is empty for a pause that holds for every chat.
  "CREATE TABLE chat_pauses (platform TEXT NOT NULL, chat TEXT NOT NULL, ends_at BIGINT NOT NULL, PRIMARY KEY (platform, chat))",
  // A message that is done with keeps only its identity and its sender, so that it is recognised if it comes again.
  `CREATE TABLE chat_inbox (
    platform TEXT NOT NULL, chat TEXT NOT NULL, id TEXT NOT NULL, bot TEXT NOT NULL, seq BIGINT NOT NULL,
    sender TEXT, session_id TEXT, reruns BIGINT NOT NULL DEFAULT 0, retires TEXT, done_at BIGINT, message TEXT,
    PRIMARY KEY (platform, chat, id, bot))`,
  "CREATE INDEX chat_inbox_open ON chat_inbox (platform, seq) WHERE done_at IS NULL",
  "CREATE INDEX chat_inbox_aging ON chat_inbox (done_at) WHERE done_at IS NOT NULL",
  ...OUTBOX_TABLES,
];

export const CHAT_COLUMNS = ["ALTER TABLE chat_routes ADD COLUMN opened_for TEXT", ...EDIT_COLUMNS, ...OUTBOX_COLUMNS];

export const cursorReads = {
  of: (platform: string, bot: string) =>
    query("SELECT name, value FROM chat_cursors WHERE platform = ? AND bot = ?", [platform, bot], (rows) =>
      Object.fromEntries(rows.map((row) => [String(row.name), String(row.value)])),
    ),
};

export const cursorWrites = {
  move: (platform: string, bot: string, cursors: Cursors) =>
    Object.entries(cursors).map(([name, value]) =>
      value === null
        ? write("DELETE FROM chat_cursors WHERE platform = ? AND bot = ? AND name = ?", platform, bot, name)
        : write(
            `INSERT INTO chat_cursors VALUES (?, ?, ?, ?)
             ON CONFLICT (platform, bot, name) DO UPDATE SET value = excluded.value`,
            ...[platform, bot, name, value],
          ),
    ),
};

export const pauseReads = {
  of: (platform: string) =>
    query("SELECT chat, ends_at FROM chat_pauses WHERE platform = ? ORDER BY ends_at", [platform], (rows) =>
      rows.map((row) => [String(row.chat), Number(row.ends_at)] as const),
    ),
};

export const pauseWrites = {
  set: (platform: string, chat: string, endsAt: number) =>
    write(
      "INSERT INTO chat_pauses VALUES (?, ?, ?) ON CONFLICT (platform, chat) DO UPDATE SET ends_at = excluded.ends_at",
      ...[platform, chat, Math.ceil(endsAt)],
    ),

  removeEnded: (platform: string, now: number) =>
    write("DELETE FROM chat_pauses WHERE platform = ? AND ends_at <= ?", platform, Math.floor(now)),
};

const readRoute = (row: Row = {}): Route => ({
  own: row.own?.toString(),
  chosen: row.chosen?.toString(),
  held: row.held?.toString(),
  openedFor: row.opened_for?.toString(),
  botTurns: Number(row.bot_turns ?? 0),
});

const readAddress = (row: Row): Address => ({ chat: String(row.chat), thread: String(row.thread) || undefined });
const readAddresses = (rows: Row[]) => rows.map(readAddress);

export const routeReads = {
  of: (platform: string, { chat, thread = "" }: Address) =>
    query(
      "SELECT * FROM chat_routes WHERE platform = ? AND chat = ? AND thread = ?",
      [platform, chat, thread],
      ([row]) => readRoute(row),
    ),

  exists: (platform: string, { chat, thread = "" }: Address) =>
    query(
      "SELECT chat FROM chat_routes WHERE platform = ? AND chat = ? AND thread = ?",
      [platform, chat, thread],
      (rows) => rows.length > 0,
    ),

  /** Whether the session is the own one of this chat, or of one of its threads. */
  owns: (platform: string, chat: string, session: string) =>
    query(
      "SELECT chat FROM chat_routes WHERE platform = ? AND chat = ? AND own = ?",
      [platform, chat, session],
      (rows) => rows.length > 0,
    ),

  /** Those that the platform's `stop` has paused. */
  held: (platform: string) =>
    query("SELECT thread, chat FROM chat_routes WHERE platform = ? AND held IS NOT NULL", [platform], readAddresses),

  /** The chats whose own open session works in the root, or in a directory whose path begins with `prefix`. */
  workingIn: (prefix: string) =>
    query(
      `SELECT r.platform, r.chat, r.thread, s.* FROM chat_routes r JOIN sessions s ON s.id = r.own
       WHERE s.queue <> 'closed' AND s.origin = 'chat' AND (s.cwd = '/' OR s.cwd LIKE ?)`,
      [`${prefix}%`],
      (rows) =>
        rows.map((row) => ({ platform: String(row.platform), address: readAddress(row), session: readSession(row) })),
    ),

  /** Those of one chat, or of all. */
  addresses: (platform: string, chat: string | undefined) =>
    query(
      `SELECT chat, thread FROM chat_routes WHERE platform = ? ${chat ? "AND chat = ?" : ""}`,
      chat ? [platform, chat] : [platform],
      readAddresses,
    ),
};

const ROUTE_COLUMNS = {
  own: "own",
  chosen: "chosen",
  held: "held",
  openedFor: "opened_for",
  botTurns: "bot_turns",
} as const;

export const routeWrites = {
  set<Field extends keyof Route>(platform: string, { chat, thread = "" }: Address, field: Field, value: Route[Field]) {
    const column = ROUTE_COLUMNS[field];
    return write(
      `INSERT INTO chat_routes (platform, chat, thread, ${column}) VALUES (?, ?, ?, ?)
       ON CONFLICT (platform, chat, thread) DO UPDATE SET ${column} = excluded.${column}`,
      ...[platform, chat, thread, value ?? null],
    );
  },

  remove: (platform: string, { chat, thread = "" }: Address) =>
    write("DELETE FROM chat_routes WHERE platform = ? AND chat = ? AND thread = ?", platform, chat, thread),
};

/** The identity of a stored message. */
export interface MessageKey {
  bot: string;
  message: { chat: string; id: string };
}

/** A row that cannot be read is reported as such, and never blocks those behind it. */
export type InboxRow = (Received & { damage?: undefined }) | (MessageKey & { seq: number; damage: string });

function readReceived(row: Row): InboxRow {
  const known = { seq: Number(row.seq), bot: String(row.bot) };
  try {
    const columns = { ...known, sessionId: row.session_id?.toString(), reruns: Number(row.reruns) };
    const retires = row.retires?.toString();
    const record = parse(Received, { ...columns, retires, message: json(row.message) }, "message");
    // So that an edit which came with its message, as after downtime, is in time whatever the session is doing.
    const edit = row.edit && !record.sessionId ? unlessDamaged(Edit, row.edit) : undefined;
    return edit ? { ...record, message: edited(record.message, edit.id, edit) } : record;
  } catch (error) {
    return { ...known, message: { chat: String(row.chat), id: String(row.id) }, damage: messageOf(error) };
  }
}

export const inboxReads = {
  open: (platform: string, afterSeq: number) =>
    query(
      "SELECT * FROM chat_inbox WHERE platform = ? AND seq > ? AND done_at IS NULL ORDER BY seq",
      [platform, afterSeq],
      (rows) => rows.map(readReceived),
    ),

  /** The id of the session that this message prompted. */
  sessionOf: (platform: string, chat: string, id: string) =>
    query(
      "SELECT session_id FROM chat_inbox WHERE platform = ? AND chat = ? AND id = ? AND session_id IS NOT NULL",
      [platform, chat, id],
      ([row]) => row?.session_id?.toString(),
    ),

  /** Those whose messages in this chat are remembered. */
  senders: (platform: string, chat: string) =>
    query(
      "SELECT DISTINCT sender FROM chat_inbox WHERE platform = ? AND chat = ? AND sender IS NOT NULL",
      [platform, chat],
      (rows) => rows.map((row) => String(row.sender)),
    ),
};

const ONE_MESSAGE = "WHERE platform = ? AND chat = ? AND id = ? AND bot = ?";
const messageKey = (platform: string, { bot, message }: MessageKey) => [platform, message.chat, message.id, bot];

export const inboxWrites = {
  add: (platform: string, bot: string, seq: number, message: InboundMessage) =>
    write(
      `INSERT INTO chat_inbox (platform, chat, id, bot, seq, sender, message, digest) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
       ON CONFLICT DO NOTHING`,
      ...[
        ...messageKey(platform, { bot, message }),
        seq,
        message.sender.id,
        JSON.stringify(message),
        digestOf(message),
      ],
    ),

  update: (platform: string, received: Received) =>
    write(
      `UPDATE chat_inbox SET session_id = ?, reruns = ?, retires = ?, message = ? ${ONE_MESSAGE} AND done_at IS NULL`,
      ...[received.sessionId ?? null, received.reruns, received.retires ?? null, JSON.stringify(received.message)],
      ...messageKey(platform, received),
    ),

  finish: (platform: string, key: MessageKey, at: number) =>
    write(`UPDATE chat_inbox SET done_at = ?, message = NULL ${ONE_MESSAGE}`, at, ...messageKey(platform, key)),
};

export const chatReads = {
  highestSeq: () =>
    query(
      `SELECT MAX(seq) AS seq FROM (
       SELECT seq FROM chat_inbox WHERE done_at IS NULL
       UNION ALL SELECT seq FROM chat_outbox WHERE state = 'pending'
       UNION ALL SELECT seq FROM chat_outbox WHERE state = 'reserved') AS unfinished`,
      [],
      ([row]) => Number(row?.seq ?? 0),
    ),
};

export const chatWrites = {
  moveChat: (platform: string, chat: string, to: string) => [
    write(
      `UPDATE chat_routes SET chat = ? WHERE platform = ? AND chat = ?
       AND thread NOT IN (SELECT thread FROM chat_routes WHERE platform = ? AND chat = ?)`,
      ...[to, platform, chat, platform, to],
    ),
    outboxWrites.move(platform, chat, to),
  ],
};
