import { HoldfastError, messageOf } from "../../machines/errors.js";
import { type Definition, ScheduleOptions } from "../../machines/schedule/options.js";
import { RunRecord, Standing } from "../../machines/schedule/records.js";
import { parse } from "../../machines/values.js";
import { json, query, type Row, write } from "./driver.js";

export const SCHEDULE_TABLES = [
  "CREATE TABLE schedules (name TEXT PRIMARY KEY, declared BIGINT NOT NULL, definition TEXT NOT NULL, standing TEXT NOT NULL)",
  // Retention counts from `aging_since`, which is null until the run has ended.
  `CREATE TABLE schedule_runs (
    schedule TEXT NOT NULL, id TEXT NOT NULL, seq BIGINT NOT NULL, aging_since BIGINT, record TEXT NOT NULL,
    PRIMARY KEY (schedule, id))`,
  "CREATE INDEX schedule_runs_order ON schedule_runs (schedule, seq)",
  "CREATE INDEX schedule_runs_aging ON schedule_runs (aging_since)",
];

export interface StoredSchedule {
  name: string;
  declared: boolean;
  definition: Definition;
  standing: Standing;
  /** The highest number that one of its runs has. */
  lastSeq: number;
  damage?: undefined;
}

export interface DamagedSchedule {
  name: string;
  declared: boolean;
  definition?: undefined;
  damage: HoldfastError;
}

export type ScheduleRow = StoredSchedule | DamagedSchedule;

function readSchedule(row: Row): ScheduleRow {
  const identity = { name: String(row.name), declared: Number(row.declared) === 1 };
  try {
    const definition = parse(ScheduleOptions, json(row.definition), "definition");
    const standing = parse(Standing, json(row.standing), "state");
    return { ...identity, definition, standing, lastSeq: Number(row.last_seq ?? 0) };
  } catch (error) {
    const message = `The stored record of the schedule ${identity.name} is damaged, so it does not run. Remove it, and add it again. ${messageOf(error)}`;
    return { ...identity, damage: new HoldfastError("record_damaged", message) };
  }
}

/** A record that cannot be read counts as a failed run, so that it is shown and never started. */
function readRun(row: Row): RunRecord {
  try {
    return parse(RunRecord, json(row.record), "run");
  } catch (error) {
    return {
      ...{ schedule: String(row.schedule), id: String(row.id), seq: Number(row.seq), dueAt: 0 },
      state: row.aging_since === null ? "running" : "ended",
      outcome: "failed",
      reason: "record_damaged",
      message: `The stored run is damaged: ${messageOf(error)}`,
    };
  }
}

const runs = (rows: Row[]) => rows.map(readRun);
const SCHEDULES =
  "SELECT s.*, (SELECT MAX(seq) FROM schedule_runs WHERE schedule = s.name) AS last_seq FROM schedules s";
const ONE_RUN = "WHERE schedule = ? AND id = ?";

/** Inside a text of the record, these quotes would be escaped. */
const FAILED = `AND (${['outcome":"failed', 'outcome":"timed_out', 'outcome":"interrupted', 'hookError":']
  .map((field) => `record LIKE '%"${field}"%'`)
  .join(" OR ")})`;

interface RunsPage {
  afterSeq: number;
  beforeSeq: number;
  newest: boolean;
  failed?: boolean | undefined;
  limit: number;
}

export const scheduleReads = {
  all: () => query(SCHEDULES, [], (rows) => rows.map(readSchedule)),

  byName: (name: string) => query(`${SCHEDULES} WHERE name = ?`, [name], ([row]) => row && readSchedule(row)),

  /** Of every schedule, oldest first. */
  unfinishedRuns: () =>
    query("SELECT * FROM schedule_runs WHERE aging_since IS NULL", [], (rows) =>
      runs(rows).sort((a, b) => a.seq - b.seq),
    ),

  run: (schedule: string, id: string) =>
    query(`SELECT * FROM schedule_runs ${ONE_RUN}`, [schedule, id], ([row]) => row && readRun(row)),

  /** Oldest first. */
  runs: (schedule: string, page: RunsPage) =>
    query(
      `SELECT * FROM schedule_runs WHERE schedule = ? AND seq > ? AND seq < ? ${page.failed ? FAILED : ""}
       ORDER BY seq ${page.newest ? "DESC" : "ASC"} LIMIT ?`,
      [schedule, page.afterSeq, page.beforeSeq, page.limit],
      (rows) => runs(page.newest ? rows.reverse() : rows),
    ),

  runsOfFormat1WithWorktree: () => query("SELECT * FROM schedule_runs WHERE record LIKE ?", ['%"source":%'], runs),

  expiredRuns: (before: number) => query("SELECT * FROM schedule_runs WHERE aging_since < ? LIMIT 200", [before], runs),
};

export const scheduleWrites = {
  put: ({ name, declared, definition, standing }: Omit<StoredSchedule, "lastSeq">) =>
    write(
      `INSERT INTO schedules VALUES (?, ?, ?, ?) ON CONFLICT (name) DO UPDATE
       SET declared = excluded.declared, definition = excluded.definition, standing = excluded.standing`,
      ...[name, declared ? 1 : 0, JSON.stringify(definition), JSON.stringify(standing)],
    ),

  standing: (name: string, standing: Standing) =>
    write("UPDATE schedules SET standing = ? WHERE name = ?", JSON.stringify(standing), name),

  /** Its history stays until retention clears it. */
  remove: (name: string) => write("DELETE FROM schedules WHERE name = ?", name),

  run: (run: RunRecord) =>
    write(
      `INSERT INTO schedule_runs VALUES (?, ?, ?, ?, ?) ON CONFLICT (schedule, id) DO UPDATE
       SET aging_since = excluded.aging_since, record = excluded.record`,
      ...[run.schedule, run.id, run.seq, run.state === "ended" ? (run.endedAt ?? 0) : null, JSON.stringify(run)],
    ),

  /** Gives a run another period of retention. */
  spareRun: ({ schedule, id }: RunRecord, now: number) =>
    write(`UPDATE schedule_runs SET aging_since = ? ${ONE_RUN}`, now, schedule, id),

  forgetRun: ({ schedule, id }: RunRecord) => write(`DELETE FROM schedule_runs ${ONE_RUN}`, schedule, id),
};
