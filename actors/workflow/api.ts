import type { Caller } from "../../machines/session/caller.js";
import type { WorkflowOptions } from "../../machines/workflow/options.js";
import type { HistoryEntry, RunError, RunState, RunSummary, Starter } from "../../machines/workflow/records.js";
import type { OpenStep, RunStatus } from "../../machines/workflow/status.js";
import type { ChartState } from "../observe/chart.js";

export type {
  HistoryEntry as WorkflowEntry,
  OpenStep as WorkflowStep,
  RunError as WorkflowError,
  RunState as WorkflowState,
  RunStatus as WorkflowRun,
  RunSummary as WorkflowSummary,
  WorkflowOptions,
};

export interface WorkflowStartOptions {
  /** Repeating an id with the same workflow and input returns the same run. */
  id?: string | undefined;
  /** The machine's input, as JSON could hold it. */
  input?: unknown;
  /** Where its steps work, and what their relative directories start from. Without it, the host's directory. */
  cwd?: string | undefined;
}

/** What Holdfast's own clients have beside the public calls. */
export interface HostedWorkflows extends Workflows {
  start(workflow: string, options?: WorkflowStartOptions, caller?: Caller, starter?: Starter): Promise<RunStatus>;
  send(id: string, event: Parameters<Workflows["send"]>[1], caller?: Caller): Promise<boolean>;
  retry(id: string, caller?: Caller): Promise<RunStatus>;
  /** Of the configured workflows. */
  names(): Promise<string[]>;
  /** The states and transitions of a workflow, as its code has them now. */
  chart(workflow: string): Promise<ChartState>;
}

export interface WorkflowListOptions {
  workflow?: string | undefined;
  state?: RunState | undefined;
  /** The page after the run with this id. */
  after?: string | undefined;
  /** 100 by default, and at most 1,000. */
  limit?: number | undefined;
}

/** `system.workflows`. Changes resolve once they are on disk. An unknown name or id is refused with `not_found`. */
export interface Workflows {
  /** A chart that throws on its input, or makes something that cannot be stored of it, starts no run. */
  start(workflow: string, options?: WorkflowStartOptions): Promise<RunStatus>;
  /** Runs, newest first. */
  list(options?: WorkflowListOptions): Promise<RunSummary[]>;
  status(id: string): Promise<RunStatus>;
  /** Resolves once the run has ended; or, as it stands, after `timeout` milliseconds or when the system closes. */
  wait(id: string, options?: { timeout?: number | undefined }): Promise<RunStatus>;
  /** Its last 1,000 changes that come `after` that number, oldest first. With `timeout`, it waits that long for one. */
  history(id: string, options?: { after?: number | undefined; timeout?: number | undefined }): Promise<HistoryEntry[]>;
  /** False if the run has ended, or its chart takes no such event where it stands. Nothing has changed then. */
  send(id: string, event: { type: string; [field: string]: unknown }): Promise<boolean>;
  /** Resolves once the cancel is stored. `wait` says when its steps have stopped and its sessions are closed. */
  cancel(id: string): Promise<RunStatus>;
  /** Takes a failed run on from where it failed, with a new deadline. No finished step runs again. */
  retry(id: string): Promise<RunStatus>;
}
