import { z } from "zod";
import { Prompt, promptText } from "../../machines/agent/content.js";
import type { HistoryEntry } from "../../machines/agent/in-process.js";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { PAGE_LIMIT } from "../../machines/session/arguments.js";
import { NO_REPLY, replyOf } from "../../machines/session/messages.js";
import { type Outcome, Verdict } from "../../machines/session/outcome.js";
import { LONGEST_PROMPT_IN_MEMORY, PendingTurn, RANK, SendMode, StopReason } from "../../machines/session/records.js";
import type { UnfinishedTurn } from "../../machines/session/recovery.js";
import type { StoredEvent } from "../../machines/session/tool-output.js";
import { parse } from "../../machines/values.js";
import { LONGEST_JSON, MORE_HEAP, OUTPUT_ROOM } from "../heap.js";
import type { TurnEntry, TurnsOptions } from "../session/api.js";
import { json, query, type Row, write } from "./driver.js";

export const TURN_TABLES = [
  // `state` is queued, dispatched, ended, or pruned when only the id and the verdict are left.
  `CREATE TABLE turns (
    session_id TEXT NOT NULL, seq BIGINT NOT NULL, id TEXT NOT NULL, state TEXT NOT NULL, mode TEXT NOT NULL,
    place BIGINT NOT NULL, stop TEXT, conversation TEXT, accepted_at BIGINT NOT NULL, ended_at BIGINT,
    verdict TEXT, prompt TEXT NOT NULL, reply TEXT, PRIMARY KEY (session_id, seq))`,
  "CREATE UNIQUE INDEX turns_id ON turns (id, session_id)",
  "CREATE INDEX turns_unfinished ON turns (session_id) WHERE state IN ('queued', 'dispatched')",
  "CREATE INDEX turns_aging ON turns (state, ended_at) WHERE ended_at IS NOT NULL",
  `CREATE TABLE output (
    session_id TEXT NOT NULL, seq BIGINT NOT NULL, part BIGINT NOT NULL, events TEXT NOT NULL,
    PRIMARY KEY (session_id, seq, part))`,
];

export interface StoredTurn extends TurnEntry {
  seq: number;
}

const damaged = (error: unknown): Verdict => ({
  kind: "failed",
  reason: "record_damaged",
  message: `The stored turn is damaged: ${messageOf(error)}`,
});

const Mode = z.enum([...SendMode.options, "activity"]).catch("queue");
const Text = z.string();
const StoredPrompt = z.union([Text, Prompt]);

/** The answer is stored as its place in the text. */
const AnswerPlace = z.object({ answerAt: z.number().optional() });

const verdictJson = ({ text, answer, ...verdict }: Outcome) =>
  JSON.stringify({ ...verdict, answerAt: text.length - answer.length || undefined });

const readOutcome = (verdict: unknown, text: string): Outcome => ({
  ...parse(Verdict, verdict, "outcome"),
  ...replyOf(text, parse(AnswerPlace, verdict, "outcome").answerAt),
});

const fitting = (column: string, longest: number, otherwise: string) =>
  `CASE WHEN OCTET_LENGTH(${column}) > ${longest} THEN ${otherwise} ELSE ${column} END AS ${column}`;
/** A process with a larger heap may have stored more than this one can hold. */
const readable = (column: string) => fitting(column, LONGEST_JSON, `SUBSTR(${column}, 1, ${LONGEST_JSON})`);
const FACTS = "id, seq, state, mode, place, stop, accepted_at, ended_at";
const WHOLE = `${FACTS}, verdict, ${readable("prompt")}, ${readable("reply")}`;

const wasCut = (stored: unknown) => typeof stored === "string" && stored.length >= LONGEST_JSON;
const tooLarge = (what: string) => `The stored ${what} is too large to read. ${MORE_HEAP}`;

function readTurn(row: Row): StoredTurn {
  const times = {
    acceptedAt: Number(row.accepted_at),
    endedAt: row.ended_at === null ? undefined : Number(row.ended_at),
  };
  const entry = { id: String(row.id), seq: Number(row.seq), mode: Mode.parse(row.mode), ...times };
  try {
    const prompt = wasCut(row.prompt) ? `[${tooLarge("prompt")}]` : parse(StoredPrompt, json(row.prompt), "prompt");
    if (wasCut(row.reply)) {
      const verdict = { kind: "failed", reason: "reply_too_large", message: tooLarge("reply") } as const;
      return { ...entry, prompt, outcome: { ...verdict, ...NO_REPLY } };
    }
    const text = row.reply === null ? "" : parse(Text, json(row.reply), "reply");
    const outcome = row.verdict === null ? undefined : readOutcome(json(row.verdict), text);
    return { ...entry, prompt, outcome };
  } catch (error) {
    return { ...entry, prompt: String(row.prompt), outcome: { ...damaged(error), ...NO_REPLY } };
  }
}

function readUnfinished(row: Row): UnfinishedTurn {
  const key = { id: String(row.id), seq: Number(row.seq) };
  try {
    const columns = {
      ...key,
      prompt: row.prompt === null ? undefined : json(row.prompt),
      size: Number(row.size),
      mode: row.mode,
      rank: row.place,
    };
    const stop = row.stop === null ? undefined : parse(StopReason, row.stop, "stop");
    return { ...key, turn: parse(PendingTurn, columns, "turn"), dispatched: row.state === "dispatched", stop };
  } catch (error) {
    return { ...key, verdict: damaged(error) };
  }
}

function readPrompt([row]: Row[]): Prompt | HoldfastError {
  try {
    if (!wasCut(row?.prompt)) return parse(Prompt, json(row?.prompt), "prompt");
  } catch (error) {
    return new HoldfastError("record_damaged", `The stored turn is damaged: ${messageOf(error)}`);
  }
  return new HoldfastError("record_damaged", tooLarge("prompt"));
}

/** A page ends with the turn that takes it past this size. */
const PAGE_BYTES = Math.min(64_000_000, OUTPUT_ROOM);
const SEQ_OF_ID = "(SELECT seq FROM turns WHERE session_id = ? AND id = ?)";

/** A turn without its texts. */
export interface TurnOutline extends Pick<StoredTurn, "id" | "seq" | "mode"> {
  hasEnded: boolean;
}

const OUTLINE = "SELECT id, seq, mode, state, ended_at FROM turns WHERE session_id = ?";

const readOutline = ({ id, seq, mode, ended_at }: Row): TurnOutline => ({
  id: String(id),
  seq: Number(seq),
  mode: Mode.parse(mode),
  hasEnded: ended_at !== null,
});

export const turnReads = {
  outlineOf: (session: string, id: string) =>
    query(`${OUTLINE} AND id = ?`, [session, id], ([row]) => row && readOutline(row)),

  /** Two are enough to know that a short id is ambiguous. */
  idsEndingIn: (session: string, short: string) =>
    query(
      "SELECT id FROM turns WHERE session_id = ? AND id LIKE ? LIMIT 2",
      [session, `________-____-____-____-____${short}`],
      (rows) => rows.map((row) => String(row.id)),
    ),

  /** Nothing once retention has removed it. */
  promptOf: (session: string, id: string) =>
    query(
      `SELECT ${readable("prompt")} FROM turns WHERE session_id = ? AND id = ? AND state <> 'pruned'`,
      [session, id],
      (rows) => (rows.length > 0 ? readPrompt(rows) : undefined),
    ),

  newerThan: (session: string, seq: number) =>
    query(`${OUTLINE} AND seq > ?`, [session, seq], (rows) => rows.map(readOutline)),

  /** The turns after a number, and the unfinished ones. Those that have ended come first, in that order. */
  outline: (session: string, after: number) =>
    query(
      `SELECT * FROM (${OUTLINE} AND seq > ? UNION ${OUTLINE} AND state IN ('queued', 'dispatched')) outline
       ORDER BY ended_at IS NULL, ended_at, state, seq`,
      [session, after, session],
      (rows) => rows.map(readOutline),
    ),

  byId: (session: string, id: string) =>
    query(`SELECT ${WHOLE} FROM turns WHERE session_id = ? AND id = ?`, [session, id], ([row]) => row && readTurn(row)),

  page(session: string, { after, before, newest = Boolean(before), limit = PAGE_LIMIT, activity }: TurnsOptions) {
    const order = `ORDER BY seq ${newest ? "DESC" : ""}`;
    const counted = `SELECT seq, OCTET_LENGTH(prompt) + COALESCE(OCTET_LENGTH(reply), 0) AS size FROM turns
      WHERE session_id = ? AND state <> 'pruned' ${activity ? "" : "AND mode <> 'activity'"}
      ${after ? `AND seq > ${SEQ_OF_ID}` : ""} ${before ? `AND seq < ${SEQ_OF_ID}` : ""} ${order} LIMIT ?`;
    return query(
      `SELECT ${WHOLE} FROM turns WHERE session_id = ? AND seq IN (SELECT seq FROM
       (SELECT seq, SUM(size) OVER (${order}) - size AS ahead FROM (${counted}) counted) summed
       WHERE ahead < ${PAGE_BYTES}) ORDER BY seq`,
      [session, session, ...(after ? [session, after] : []), ...(before ? [session, before] : []), limit],
      (rows): TurnEntry[] => rows.map(readTurn).map(({ seq: _, ...entry }) => entry),
    );
  },

  /** Unordered: sorting here would make the database walk the session's whole history. */
  unfinished: (session: string) =>
    query(
      `SELECT ${FACTS}, LENGTH(prompt) AS size, ${fitting("prompt", LONGEST_PROMPT_IN_MEMORY, "NULL")}
       FROM turns WHERE session_id = ? AND state IN ('queued', 'dispatched')`,
      [session],
      (rows) => rows.map(readUnfinished),
    ),

  prompt: (session: string, seq: number) =>
    query(`SELECT ${readable("prompt")} FROM turns WHERE session_id = ? AND seq = ?`, [session, seq], readPrompt),

  lastSeq: (session: string) =>
    query("SELECT MAX(seq) AS seq FROM turns WHERE session_id = ?", [session], ([row]) => Number(row?.seq ?? 0)),

  /** The latest turns of a conversation, as many as fit in `OUTPUT_ROOM`. */
  history: (session: string, conversation: string) =>
    query(
      `SELECT ${WHOLE} FROM turns WHERE session_id = ? AND seq IN (SELECT seq FROM
       (SELECT seq, SUM(size) OVER (ORDER BY ended_at DESC, seq DESC) AS total FROM
        (SELECT seq, ended_at, OCTET_LENGTH(prompt) + COALESCE(OCTET_LENGTH(reply), 0) AS size FROM turns
         WHERE session_id = ? AND conversation = ? AND state = 'ended') counted) summed
       WHERE total <= ${OUTPUT_ROOM}) ORDER BY ended_at, seq`,
      [session, session, conversation],
      (rows): HistoryEntry[] =>
        rows.map(readTurn).map(({ prompt, outcome }) => ({ prompt: promptText(prompt), reply: outcome?.text ?? "" })),
    ),
};

const ONE_TURN = "WHERE session_id = ? AND seq = ?";

interface NewTurn {
  id: string;
  seq: number;
  prompt: Prompt;
  mode: TurnEntry["mode"];
  rank?: number;
}

// Text is stored as JSON, which carries NUL and lone surrogates through every database unchanged.
export const turnWrites = {
  accept: (session: string, { id, seq, prompt, mode, rank = RANK.queued }: NewTurn, at: number) =>
    write(
      "INSERT INTO turns (session_id, seq, id, state, mode, place, accepted_at, prompt) VALUES (?, ?, ?, 'queued', ?, ?, ?, ?)",
      ...[session, seq, id, mode, rank, at, JSON.stringify(prompt)],
    ),

  replacePrompt: (session: string, id: string, prompt: Prompt) =>
    write("UPDATE turns SET prompt = ? WHERE session_id = ? AND id = ?", JSON.stringify(prompt), session, id),

  dispatch: (session: string, seq: number, conversation: string | undefined) =>
    write(`UPDATE turns SET state = 'dispatched', conversation = ? ${ONE_TURN}`, conversation ?? null, session, seq),

  stop: (session: string, seq: number, stop: StopReason) =>
    write(`UPDATE turns SET stop = ? ${ONE_TURN}`, stop, session, seq),

  requeue: (session: string, { seq, mode, rank }: PendingTurn) =>
    write(
      `UPDATE turns SET state = 'queued', stop = NULL, conversation = NULL, mode = ?, place = ? ${ONE_TURN}`,
      ...[mode, rank, session, seq],
    ),

  end: (session: string, seq: number, outcome: Outcome, at: number) =>
    write(
      `UPDATE turns SET state = 'ended', verdict = ?, reply = ?, ended_at = ? ${ONE_TURN}`,
      ...[verdictJson(outcome), JSON.stringify(outcome.text), at, session, seq],
    ),

  append: (session: string, seq: number, events: readonly StoredEvent[]) =>
    write(
      `INSERT INTO output VALUES (?, ?, (SELECT COALESCE(MAX(part), 0) + 1 FROM output ${ONE_TURN}), ?)`,
      ...[session, seq, session, seq, JSON.stringify(events)],
    ),
};
