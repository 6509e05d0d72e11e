import { z } from "zod";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { lastsOneTurn, ONE_TURN_ORIGINS } from "../../machines/session/lifetime.js";
import { Block, type LastTurn, QueueState, SessionRecord } from "../../machines/session/records.js";
import { parse } from "../../machines/values.js";
import type { ListOptions } from "../session/api.js";
import { query, type Row, write } from "./driver.js";
import { readLastTurn } from "./last-turn.js";
import { HAS_WORKTREE, worktreeWrites } from "./worktrees.js";

export const SESSION_TABLES = [
  `CREATE TABLE sessions (
    id TEXT PRIMARY KEY, name TEXT NOT NULL, agent TEXT NOT NULL, cwd TEXT NOT NULL, origin TEXT,
    conversation TEXT, details TEXT NOT NULL, queue TEXT NOT NULL, block TEXT, queue_at BIGINT NOT NULL, home TEXT)`,
  "CREATE UNIQUE INDEX sessions_open_name ON sessions (name) WHERE queue <> 'closed'",
  "CREATE INDEX sessions_name ON sessions (name, id)",
  "CREATE INDEX sessions_origin ON sessions (origin) WHERE queue <> 'closed'",
  "CREATE INDEX sessions_closed ON sessions (queue_at) WHERE queue = 'closed'",
  "CREATE INDEX sessions_open_queue ON sessions (queue, home) WHERE queue <> 'closed'",
  // Every conversation that a session ever held. An empty one stands for a worker's whose id is not known.
  `CREATE TABLE conversations (
    conversation TEXT NOT NULL, session_id TEXT NOT NULL, agent TEXT NOT NULL, cwd TEXT NOT NULL,
    PRIMARY KEY (conversation, session_id))`,
];

interface RowIdentity {
  id: string;
  name: string;
  agent: string;
  cwd: string;
  home?: string | undefined;
  queue: QueueState;
}

export interface StoredSession extends RowIdentity {
  record: SessionRecord;
  block: Block | undefined;
  /** When the queue entered its state. */
  queueAt: number;
  lastTurn?: LastTurn | undefined;
  damage?: undefined;
}

/** A row that cannot be read is reported as such, never as missing. */
export interface DamagedSession extends RowIdentity {
  record?: undefined;
  damage: HoldfastError;
}

export type SessionRow = StoredSession | DamagedSession;

const Stored = z.object({ record: SessionRecord, queue: QueueState, block: Block.optional(), queueAt: z.number() });

export function readSession(row: Row): SessionRow {
  const identity = {
    id: String(row.id),
    name: String(row.name),
    agent: String(row.agent),
    cwd: String(row.cwd),
    home: row.home === null ? undefined : String(row.home),
  };
  try {
    const columns = { ...identity, origin: row.origin, conversation: row.conversation ?? undefined };
    const record = { ...JSON.parse(String(row.details)), ...columns };
    const block = row.block ? JSON.parse(String(row.block)) : undefined;
    const stored = parse(Stored, { record, queue: row.queue, block, queueAt: row.queue_at }, "row");
    return { ...identity, block, ...stored, lastTurn: readLastTurn(row) };
  } catch (error) {
    const message = `The stored record of ${identity.name} is damaged, so it is not resumed; closing it frees its name. ${messageOf(error)}`;
    const queue = row.queue === "closed" ? "closed" : "open";
    return { ...identity, queue, damage: new HoldfastError("record_damaged", message) };
  }
}

const all = (rows: Row[]) => rows.map(readSession);
const first = ([row]: Row[]) => row && readSession(row);
/** Every field that has no column of its own. */
const details = ({ id, name, agent, cwd, origin, home, conversation, ...rest }: SessionRecord) => JSON.stringify(rest);

const LASTS_ONE_TURN = `origin IN (${ONE_TURN_ORIGINS.map((origin) => `'${origin}'`)})`;

export const sessionReads = {
  /** The directory in which a session first held this conversation. */
  directoryOf: (session: string, conversation: string) =>
    query(
      "SELECT cwd FROM conversations WHERE conversation = ? AND session_id = ?",
      [conversation, session],
      ([row]) => row && String(row.cwd),
    ),

  byId: (id: string) => query("SELECT * FROM sessions WHERE id = ?", [id], first),

  /** A finished worker keeps its name, so that nothing sent to it can start a new session instead. */
  byName: (name: string) =>
    query(
      `SELECT * FROM sessions WHERE name = ? AND (queue <> 'closed' OR ${LASTS_ONE_TURN})
       ORDER BY queue = 'closed', queue_at DESC LIMIT 1`,
      [name],
      first,
    ),

  /** The name of an open session that differs from `typed` at most by case. SQLite folds only ASCII letters. */
  nameLike: (typed: string) =>
    query(
      "SELECT name FROM sessions WHERE queue <> 'closed' AND (name = ? OR LOWER(name) = ?) LIMIT 1",
      [typed, typed.toLowerCase()],
      ([row]) => row?.name?.toString(),
    ),

  page: (options: ListOptions) =>
    query(
      `SELECT * FROM sessions WHERE ${options.worktrees ? HAS_WORKTREE : options.all ? "1 = 1" : "queue <> 'closed'"}
       ${options.after ? "AND (name, id) > (SELECT name, id FROM sessions WHERE id = ?)" : ""}
       ORDER BY name, id LIMIT ?`,
      [...(options.after ? [options.after] : []), options.limit ?? Number.MAX_SAFE_INTEGER],
      all,
    ),

  /** Includes rows without an origin, since any of them may have been declared. */
  declared: () =>
    query(
      `SELECT * FROM sessions WHERE queue <> 'closed' AND origin = 'declared'
       UNION ALL SELECT * FROM sessions WHERE queue <> 'closed' AND origin IS NULL`,
      [],
      all,
    ),

  /** What a start has to wake: sessions with unfinished turns, and workers that were left open. */
  unsettled: (home = "") =>
    query(
      `SELECT id FROM sessions WHERE COALESCE(home, '') = ? AND id IN
       (SELECT session_id FROM turns WHERE state IN ('queued', 'dispatched')
        UNION SELECT id FROM sessions WHERE queue <> 'closed' AND ${LASTS_ONE_TURN}) ORDER BY name`,
      [home],
      (rows) => rows.map((row) => String(row.id)),
    ),

  /** Whether any session ever held it, and the name of the one that is open or still stopping with it. */
  claim: (conversation: string) =>
    query(
      `SELECT s.name FROM conversations c LEFT JOIN sessions s
       ON s.id = c.session_id AND s.conversation = c.conversation AND (s.queue <> 'closed' OR EXISTS
       (SELECT 1 FROM turns WHERE session_id = s.id AND state IN ('queued', 'dispatched'))) WHERE c.conversation = ?`,
      [conversation],
      (rows) => ({ claimed: rows.length > 0, holder: rows.find((row) => row.name)?.name as string | undefined }),
    ),

  hasUnknownConversation: (agent: string, cwd: string) =>
    query(
      "SELECT 1 FROM conversations WHERE conversation = '' AND agent = ? AND cwd = ? LIMIT 1",
      [agent, cwd],
      (rows) => rows.length > 0,
    ),
};

const claim = ({ id, agent, cwd }: SessionRecord, conversation: string) =>
  write("INSERT INTO conversations VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", conversation, id, agent, cwd);

const dropUnknownClaim = (id: string) =>
  write("DELETE FROM conversations WHERE conversation = '' AND session_id = ?", id);

const columns = (record: SessionRecord) =>
  [record.name, record.agent, record.cwd, record.origin, record.conversation ?? null, details(record)] as const;

export const sessionWrites = {
  create: (record: SessionRecord, at: number) => [
    write(
      `INSERT INTO sessions (id, name, agent, cwd, origin, conversation, details, queue, queue_at, home)
       VALUES (?, ?, ?, ?, ?, ?, ?, 'open', ?, ?)`,
      record.id,
      ...columns(record),
      at,
      record.home ?? null,
    ),
    ...(record.conversation || lastsOneTurn(record) ? [claim(record, record.conversation ?? "")] : []),
    ...worktreeWrites.index(record),
  ],

  update: (record: SessionRecord) => [
    write(
      "UPDATE sessions SET name = ?, agent = ?, cwd = ?, origin = ?, conversation = ?, details = ? WHERE id = ?",
      ...columns(record),
      record.id,
    ),
    ...(record.conversation ? [claim(record, record.conversation), dropUnknownClaim(record.id)] : []),
    ...worktreeWrites.index(record),
  ],

  setQueue: (id: string, queue: QueueState, block: Block | undefined, at: number) =>
    write(
      "UPDATE sessions SET queue = ?, block = ?, queue_at = ? WHERE id = ?",
      ...[queue, block ? JSON.stringify(block) : null, at, id],
    ),

  /** Its conversations stay claimed. */
  remove: (id: string) => [
    // First, so that no other node can add to what is being removed.
    write("DELETE FROM sessions WHERE id = ?", id),
    write("DELETE FROM output WHERE session_id = ?", id),
    write("DELETE FROM turns WHERE session_id = ?", id),
    write("DELETE FROM members WHERE session_id = ?", id),
    worktreeWrites.forget(id),
    write("DELETE FROM offers WHERE session_id = ?", id),
    write("DELETE FROM deposits WHERE session_id = ?", id),
  ],

  /** For a worker that is known never to have opened a conversation. */
  dropUnknownClaim,
};
