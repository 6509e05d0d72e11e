import { messageOf } from "../../machines/errors.js";
import { newRun } from "../../machines/workflow/changes.js";
import { HistoryEntry, RunRecord, RunSummary, StepRecord, type StoredRun } from "../../machines/workflow/records.js";
import { summaryOf } from "../../machines/workflow/status.js";
import type { WorkflowListOptions } from "../workflow/api.js";
import { json, query, type Row, unlessDamaged, write } from "./driver.js";

export const WORKFLOW_TABLES = [
  // `summary` repeats what a list needs of `record`, which holds the whole context.
  `CREATE TABLE workflow_runs (
    id TEXT PRIMARY KEY, workflow TEXT NOT NULL, state TEXT NOT NULL, started_at BIGINT NOT NULL, ended_at BIGINT,
    input_digest TEXT NOT NULL, summary TEXT NOT NULL, record TEXT NOT NULL)`,
  "CREATE INDEX workflow_runs_order ON workflow_runs (started_at, id)",
  "CREATE INDEX workflow_runs_aging ON workflow_runs (ended_at, id)",
  "CREATE TABLE workflow_steps (run TEXT NOT NULL, serial BIGINT NOT NULL, step TEXT NOT NULL, PRIMARY KEY (run, serial))",
  "CREATE TABLE workflow_history (run TEXT NOT NULL, seq BIGINT NOT NULL, entry TEXT NOT NULL, PRIMARY KEY (run, seq))",
  "CREATE TABLE workflow_unclosed (session_id TEXT PRIMARY KEY, run TEXT NOT NULL)",
];

/** Entries of its history that a run keeps. */
const HISTORY = 1000;
const BATCH = 200;

/** A run that cannot be read counts as failed, so that it is shown and never stepped. */
function damaged(row: Row, error: unknown): RunRecord {
  const run = newRun({ id: String(row.id), workflow: String(row.workflow), cwd: "" }, Number(row.started_at));
  const message = `The stored run is damaged: ${messageOf(error)}`;
  return { ...run, state: "failed", error: { reason: "record_damaged", message } };
}

/** The run's own row is the one without a serial. */
function readRun(rows: Row[]): (StoredRun & { inputDigest: string }) | undefined {
  const [row, ...steps] = rows;
  if (!row) return undefined;
  const inputDigest = String(row.input_digest);
  try {
    const run = RunRecord.parse(json(row.record));
    return { run, steps: steps.map(({ record }) => StepRecord.parse(json(record))), inputDigest };
  } catch (error) {
    return { run: damaged(row, error), steps: [], inputDigest };
  }
}

function readSummary(row: Row): RunSummary {
  try {
    return RunSummary.parse(json(row.summary));
  } catch (error) {
    return summaryOf(damaged(row, error));
  }
}

/** Nothing rests on the history, so a damaged entry is left out. */
const readEntry = ({ entry }: Row) => unlessDamaged(HistoryEntry, entry) ?? [];

type Page = WorkflowListOptions & { limit: number };

export const workflowReads = {
  /** One statement, so that no commit comes between the run and its steps. */
  run: (id: string) =>
    query(
      `SELECT 0 AS serial, id, workflow, started_at, input_digest, record FROM workflow_runs WHERE id = ?
       UNION ALL SELECT serial, run, '', 0, '', step FROM workflow_steps WHERE run = ? ORDER BY serial`,
      [id, id],
      readRun,
    ),

  /** A batch of the runs that have not ended, in order of id, each with the number of its steps. */
  unfinished: (after: string) =>
    query(
      `SELECT id, workflow, started_at, record, (SELECT COUNT(*) FROM workflow_steps WHERE run = r.id) AS steps
       FROM workflow_runs r WHERE ended_at IS NULL AND id > ? ORDER BY id LIMIT ${BATCH}`,
      [after],
      (rows) => rows.map((row) => ({ run: (readRun([row]) as StoredRun).run, steps: Number(row.steps) })),
    ),

  /** Newest first. */
  page({ workflow, state, after, limit }: Page) {
    const conditions = Object.entries({
      "workflow = ?": workflow,
      "state = ?": state,
      "(started_at, id) < (SELECT started_at, id FROM workflow_runs WHERE id = ?)": after,
    }).filter((entry): entry is [string, string] => entry[1] !== undefined);
    return query(
      `SELECT id, workflow, started_at, summary FROM workflow_runs
       WHERE ${conditions.map(([sql]) => sql).join(" AND ") || "1 = 1"} ORDER BY started_at DESC, id DESC LIMIT ?`,
      [...conditions.map(([, value]) => value), limit],
      (rows) => rows.map(readSummary),
    );
  },

  history: (id: string, after: number) =>
    query("SELECT entry FROM workflow_history WHERE run = ? AND seq > ? ORDER BY seq", [id, after], (rows) =>
      rows.flatMap(readEntry),
    ),

  unclosed: () =>
    query("SELECT session_id, run FROM workflow_unclosed", [], (rows) =>
      rows.map((row) => ({ sessionId: String(row.session_id), run: String(row.run) })),
    ),

  expired: (before: number) =>
    query(`SELECT id FROM workflow_runs WHERE ended_at < ? LIMIT ${BATCH}`, [before], (rows) =>
      rows.map(({ id }) => String(id)),
    ),
};

export const workflowWrites = {
  create: (run: RunRecord, inputDigest: string) =>
    write(
      "INSERT INTO workflow_runs VALUES (?, ?, ?, ?, NULL, ?, '', '')",
      ...[run.id, run.workflow, run.state, run.startedAt, inputDigest],
    ),

  update: (run: RunRecord) =>
    write(
      "UPDATE workflow_runs SET state = ?, summary = ?, record = ? WHERE id = ?",
      ...[run.state, JSON.stringify(summaryOf(run)), JSON.stringify(run), run.id],
    ),

  /** Apart from `update`, which would otherwise write a page of this column's index at every step. */
  setEnd: ({ id, endedAt }: RunRecord) =>
    write("UPDATE workflow_runs SET ended_at = ? WHERE id = ?", endedAt ?? null, id),

  putStep: (run: string, step: StepRecord) =>
    write(
      "INSERT INTO workflow_steps VALUES (?, ?, ?) ON CONFLICT (run, serial) DO UPDATE SET step = excluded.step",
      ...[run, step.serial, JSON.stringify(step)],
    ),

  dropStep: (run: string, { serial }: StepRecord) =>
    write("DELETE FROM workflow_steps WHERE run = ? AND serial = ?", run, serial),

  addEntry: (run: string, entry: HistoryEntry) => [
    write("INSERT INTO workflow_history VALUES (?, ?, ?)", run, entry.seq, JSON.stringify(entry)),
    ...(entry.seq > HISTORY
      ? [write("DELETE FROM workflow_history WHERE run = ? AND seq = ?", run, entry.seq - HISTORY)]
      : []),
  ],

  addUnclosed: (run: string, sessionId: string) =>
    write("INSERT INTO workflow_unclosed VALUES (?, ?) ON CONFLICT DO NOTHING", sessionId, run),

  dropUnclosed: (sessionId: string) => write("DELETE FROM workflow_unclosed WHERE session_id = ?", sessionId),

  /** Spares a run that has been retried since it was found. */
  forget: (id: string) => {
    const ended = "(SELECT id FROM workflow_runs WHERE id = ? AND ended_at IS NOT NULL)";
    return [
      write(`DELETE FROM workflow_steps WHERE run IN ${ended}`, id),
      write(`DELETE FROM workflow_history WHERE run IN ${ended}`, id),
      write("DELETE FROM workflow_runs WHERE id = ? AND ended_at IS NOT NULL", id),
    ];
  },
};
