import { z } from "zod";
import { Prompt } from "../../machines/agent/content.js";
import type { NodeStatus } from "../../machines/cluster/options.js";
import { SendMode } from "../../machines/session/records.js";
import { query, type Row, write } from "./driver.js";
import { readSession, type SessionRow } from "./sessions.js";

export const CLUSTER_TABLES = [
  // `instance` names a state directory on a machine. `last_commit` is the number of the epoch's latest commit.
  `CREATE TABLE nodes (
    id TEXT PRIMARY KEY, instance TEXT NOT NULL, epoch BIGINT NOT NULL, last_commit BIGINT NOT NULL,
    expires_at BIGINT NOT NULL)`,
  // The lead lasts exactly as long as its holder's epoch, so the node's fence covers it.
  "CREATE TABLE leader (node TEXT NOT NULL, epoch BIGINT NOT NULL)",
  "INSERT INTO leader VALUES ('', 0)",
  // Prompts that another node accepted, until the session's home has taken them over.
  `CREATE TABLE deposits (
    session_id TEXT NOT NULL, id TEXT NOT NULL, seq BIGINT NOT NULL, mode TEXT NOT NULL, accepted_at BIGINT NOT NULL,
    prompt TEXT NOT NULL, PRIMARY KEY (session_id, id))`,
  "CREATE INDEX sessions_home ON sessions (home) WHERE queue <> 'closed' AND home IS NOT NULL",
];

/** Only the database's clock decides whether a lease stands. */
const NOW = "(EXTRACT(EPOCH FROM clock_timestamp()) * 1000)::BIGINT";

export interface Lease {
  node: string;
  epoch: number;
}

const HOLDS = `id = ? AND epoch = ? AND expires_at > ${NOW}`;

export const leases = {
  /** A lease that stands is taken over only from the same state directory, whose lock shows that its holder is dead. */
  join: (node: string, instance: string, lease: number) =>
    write(
      `INSERT INTO nodes VALUES (?, ?, 1, 0, ${NOW} + ?) ON CONFLICT (id) DO UPDATE
       SET instance = excluded.instance, epoch = nodes.epoch + 1, last_commit = 0, expires_at = excluded.expires_at
       WHERE nodes.instance = excluded.instance OR nodes.expires_at <= ${NOW} RETURNING epoch`,
      ...[node, instance, lease],
    ),

  renew: ({ node, epoch }: Lease, lease: number) =>
    write(`UPDATE nodes SET expires_at = ${NOW} + ? WHERE ${HOLDS} RETURNING epoch`, lease, node, epoch),

  expiry: (node: string) => write("SELECT expires_at FROM nodes WHERE id = ?", node),

  release: ({ node, epoch }: Lease) => write(`UPDATE nodes SET expires_at = ${NOW} WHERE ${HOLDS}`, node, epoch),

  /**
   * Locks the lease, and divides by zero if that is gone or the number has been used.
   * It comes last in each commit, so that a long one does not hold up a renewal.
   */
  fence: ({ node, epoch }: Lease, number: number) =>
    write(
      `WITH held AS (UPDATE nodes SET last_commit = ? WHERE ${HOLDS} AND last_commit < ? RETURNING 1)
       SELECT 1 / COUNT(*) FROM held`,
      ...[number, node, epoch, number],
    ),

  /** An acknowledged commit has to be on disk, whatever the server's default. */
  durably: write(
    "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'",
  ),

  lastCommit: ({ node, epoch }: Lease) =>
    write("SELECT last_commit FROM nodes WHERE id = ? AND epoch = ?", node, epoch),

  /** Ends a lapsed epoch for good. The row lock puts this after any renewal or commit that was still under way. */
  revoke: (node: string) => write(`UPDATE nodes SET epoch = epoch + 1 WHERE id = ? AND expires_at <= ${NOW}`, node),

  lead: (from: Lease, to: Lease) =>
    write(
      `UPDATE leader SET node = ?, epoch = ? WHERE node = ? AND epoch = ?
       AND NOT EXISTS (SELECT 1 FROM nodes WHERE id = ? AND epoch = ?)`,
      ...[to.node, to.epoch, from.node, from.epoch, from.node, from.epoch],
    ),

  waitForLocks: (ms: number) => write("SELECT set_config('lock_timeout', ?, true)", String(Math.ceil(ms))),

  members: write(`SELECT id, epoch FROM nodes WHERE expires_at > ${NOW}`),
  leader: write("SELECT node, epoch FROM leader"),
};

const Deposit = z.object({ id: z.string(), mode: SendMode, acceptedAt: z.number(), prompt: Prompt });
export type Deposit = z.output<typeof Deposit>;

const readDeposit = (row: Row) =>
  Deposit.parse({ ...row, acceptedAt: row.accepted_at, prompt: JSON.parse(String(row.prompt)) });

/** A deposit is removed only after it has become a turn, so for a moment it is both. */
const NO_TURN_YET = "NOT EXISTS (SELECT 1 FROM turns t WHERE t.session_id = d.session_id AND t.id = d.id)";

const WAITING = `(SELECT session_id, id, prompt, seq, 0 AS is_deposit FROM turns WHERE state = 'queued'
  UNION ALL SELECT session_id, id, prompt, seq, 1 FROM deposits d WHERE ${NO_TURN_YET})`;

export interface Route {
  row: SessionRow;
  /** Whether the lease of its home stands, and until when. */
  isUp: boolean;
  lapsedAt: number;
  firstDeposit: string | undefined;
}

export const clusterReads = {
  nodes: (here: string) =>
    query(
      `SELECT id, expires_at > ${NOW} AS up, (id, epoch) IN (SELECT node, epoch FROM leader) AS leads,
       (SELECT COUNT(*) FROM sessions WHERE home = nodes.id AND queue <> 'closed') AS sessions FROM nodes ORDER BY id`,
      [],
      (rows): NodeStatus[] =>
        rows.map(({ id, up, leads, sessions }) => ({
          node: String(id),
          up: !!up,
          here: id === here,
          leader: !!up && !!leads,
          sessions: Number(sessions),
        })),
    ),

  /** All that a call needs to find its way. */
  route: (session: string) =>
    query(
      `SELECT s.*, n.expires_at, n.expires_at > ${NOW} AS up,
       (SELECT id FROM deposits WHERE session_id = s.id ORDER BY seq, id LIMIT 1) AS first_deposit
       FROM sessions s LEFT JOIN nodes n ON n.id = s.home WHERE s.id = ?`,
      [session],
      ([row]): Route | undefined =>
        row && {
          row: readSession(row),
          isUp: !!row.up,
          lapsedAt: Number(row.expires_at),
          firstDeposit: row.first_deposit?.toString(),
        },
    ),

  backlog: (session: string) =>
    query(
      `SELECT COUNT(*) AS count, COALESCE(SUM(OCTET_LENGTH(prompt)), 0) AS size FROM ${WAITING} w WHERE session_id = ?`,
      [session],
      ([row]) => ({ count: Number(row?.count), size: Number(row?.size) }),
    ),

  backlogs: () =>
    query(
      `SELECT session_id, COUNT(*) AS count FROM ${WAITING} w GROUP BY session_id`,
      [],
      (rows) => new Map(rows.map((row) => [String(row.session_id), Number(row.count)])),
    ),

  deposits: (session: string) =>
    query("SELECT * FROM deposits WHERE session_id = ? ORDER BY seq, id", [session], (rows) => rows.map(readDeposit)),

  /** Those that have not become turns. */
  waitingDeposits: (session: string) =>
    query(`SELECT * FROM deposits d WHERE session_id = ? AND ${NO_TURN_YET} ORDER BY seq, id`, [session], (rows) =>
      rows.map(readDeposit),
    ),

  /** Whether the prompt is a deposit or a turn. */
  isAccepted: (session: string, id: string) =>
    query(
      `SELECT 1 FROM deposits d JOIN sessions s ON s.id = d.session_id WHERE s.id = ? AND d.id = ?
       UNION ALL SELECT 1 FROM turns WHERE session_id = ? AND id = ?`,
      [session, id, session, id],
      (rows) => rows.length > 0,
    ),

  /** The ids of the prompts that wait in a session, in order of arrival. */
  waitingIn: (session: string) =>
    query(`SELECT id FROM ${WAITING} w WHERE session_id = ? ORDER BY is_deposit, seq, id`, [session], (rows) =>
      rows.map((row) => String(row.id)),
    ),

  sessionsWithWork: (home: string) =>
    query(
      `SELECT id FROM sessions WHERE home = ? AND id IN (SELECT session_id FROM turns WHERE state IN ('queued', 'dispatched'))`,
      [home],
      (rows) => rows.map((row) => String(row.id)),
    ),

  sessionsWithDeposits: (home: string) =>
    query(
      "SELECT DISTINCT s.id FROM deposits d JOIN sessions s ON s.id = d.session_id WHERE s.home = ?",
      [home],
      (rows) => rows.map((row) => String(row.id)),
    ),
};

/** After `leases.revoke`, this holds until the commit ends. */
const IS_DOWN = `NOT EXISTS (SELECT 1 FROM nodes WHERE id = ? AND expires_at > ${NOW})`;

const endDeposit = (session: string, id: string, reason: "cancel" | "close", at: number, downHome = "") =>
  write(
    `INSERT INTO turns (session_id, seq, id, state, mode, place, accepted_at, ended_at, verdict, prompt, reply)
     SELECT session_id, (SELECT COALESCE(MAX(seq), 0) + 1 FROM turns WHERE session_id = d.session_id), id, 'ended',
     mode, 0, accepted_at, ?, ?, prompt, '""' FROM deposits d WHERE session_id = ? AND id = ? AND ${IS_DOWN}
     ON CONFLICT (session_id, id) DO NOTHING`,
    ...[at, JSON.stringify({ kind: "cancelled", reason }), session, id, downHome],
  );

export const clusterWrites = {
  /** Deposits that tie on `seq` were made at the same time, so neither was acknowledged before the other. */
  deposit: (session: string, { id, mode, acceptedAt, prompt }: Deposit) =>
    write(
      `INSERT INTO deposits SELECT id, ?, (SELECT COALESCE(MAX(seq), 0) + 1 FROM deposits WHERE session_id = ?), ?, ?, ?
       FROM sessions WHERE id = ? FOR KEY SHARE ON CONFLICT DO NOTHING`,
      ...[id, session, mode, acceptedAt, JSON.stringify(prompt), session],
    ),

  withdraw: (session: string, id: string) => write("DELETE FROM deposits WHERE session_id = ? AND id = ?", session, id),

  /** For a deposit whose session closed before it arrived. */
  endUnrun: (session: string, id: string, at: number) => endDeposit(session, id, "close", at),

  /** Cancels a prompt that no agent has seen. Changes nothing if the session has a home that is up. */
  cancelWhileDown: (session: string, home: string, id: string, at: number) => [
    leases.revoke(home),
    // Fails if it has been moved, since its new home numbers its turns. A division by zero would pass for the fence.
    write(
      "SELECT SQRT(COUNT(*) - 1) FROM (SELECT 1 FROM sessions WHERE id = ? AND home = ? FOR UPDATE) s",
      session,
      home,
    ),
    endDeposit(session, id, "cancel", at, home),
    write(`DELETE FROM deposits WHERE session_id = ? AND id = ? AND ${IS_DOWN}`, session, id, home),
    write(
      `UPDATE turns SET state = 'ended', verdict = ?, reply = '""', ended_at = ?
       WHERE session_id = ? AND id = ? AND state = 'queued' AND ${IS_DOWN}`,
      ...[JSON.stringify({ kind: "cancelled", reason: "cancel" }), at, session, id, home],
    ),
  ],

  rehome: (session: string, from: string, to: { home: string; cwd: string }) =>
    write("UPDATE sessions SET home = ?, cwd = ? WHERE id = ? AND home = ?", to.home, to.cwd, session, from),

  /** Changes nothing if the old home has come back meanwhile. */
  seize: (session: string, from: string, to: { home: string; cwd: string }) => [
    leases.revoke(from),
    write(
      `UPDATE sessions SET home = ?, cwd = ? WHERE id = ? AND home = ?
       AND ${IS_DOWN}`,
      ...[to.home, to.cwd, session, from, from],
    ),
  ],
};
