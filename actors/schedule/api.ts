import type { ScheduleOptions } from "../../machines/schedule/options.js";
import type { RunOutcome, RunRecord } from "../../machines/schedule/records.js";
import type { ScheduleState, ScheduleStatus } from "../../machines/schedule/status.js";
import type { Delivery } from "../chat/api.js";

export type { RunOutcome, ScheduleOptions, ScheduleState, ScheduleStatus };

export interface ScheduledRun extends Omit<RunRecord, "seq" | "countsFrom" | "notices" | "worktree"> {
  /** Once the run has ended, only a worktree that was kept. */
  worktree?: { path: string; branch: string } | undefined;
  /** What became of its notice, in the chat where it fared worst. That is apart from the outcome. */
  delivery?: Delivery | undefined;
}

export interface RunsOptions {
  /** The page after the run with this id. */
  after?: string | undefined;
  /** The page before the run with this id. */
  before?: string | undefined;
  /** Only runs that failed, timed out or were interrupted, or whose result hook failed. */
  failed?: boolean | undefined;
  /** The newest page instead of the oldest. It is still oldest first. */
  newest?: boolean | undefined;
  /** 100 by default, and at most 1,000. */
  limit?: number | undefined;
}

/** `system.schedules`. Changes resolve once they are on disk. An unknown name is refused with `not_found`. */
export interface Schedules {
  /** Stores a schedule. Repeating it changes nothing; other options under its name need `replace`. */
  add(name: string, options: ScheduleOptions, how?: { replace?: boolean | undefined }): Promise<ScheduleStatus>;
  /** Cancels its run, if one is under way. Its history stays. */
  remove(name: string): Promise<void>;
  /** In order of name, each with its next time. */
  list(options?: { after?: string | undefined; limit?: number | undefined }): Promise<ScheduleStatus[]>;
  /** With its next five times. */
  status(name: string): Promise<ScheduleStatus>;
  /** Holds the trigger. A run that is under way goes on. */
  pause(name: string): Promise<void>;
  /** Lifts a pause, and forgets failures. */
  play(name: string): Promise<void>;
  /** Cancels the run that is under way. With `run`, only if it has that id. */
  cancel(name: string, options?: { run?: string | undefined }): Promise<void>;
  /** Runs it now, even while paused, and leaves its times alone. Repeating an `id` returns the same run. */
  run(name: string, options?: { id?: string | undefined }): Promise<ScheduledRun>;
  /** Resolves once the run has ended; or, as it stands, after `timeout` milliseconds or when the system closes. */
  wait(name: string, id: string, options?: { timeout?: number | undefined }): Promise<ScheduledRun>;
  /** Oldest first. */
  runs(name: string, options?: RunsOptions): Promise<ScheduledRun[]>;
}
