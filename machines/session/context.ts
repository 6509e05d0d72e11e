import type { Prompt } from "../agent/content.js";
import type { Limits, Timeouts } from "../options.js";
import type { BackoffPolicy } from "../supervisor/backoff.js";
import type { FailureReason, Verdict, WatchdogLimit } from "./outcome.js";
import type { Block, PendingTurn, QueueState, SessionRecord, StopReason } from "./records.js";

export interface DeclaredPlace {
  agent: string;
  cwd: string;
  worktree?: boolean | undefined;
}

export interface SessionPolicy {
  timeouts: Timeouts;
  limits: Limits;
  reconnect: BackoffPolicy;
  resumeAfterQuota: boolean;
  preset?: string | undefined;
  isInProcess?: boolean | undefined;
  /** Where the configuration says that a declared session belongs. */
  declared?: DeclaredPlace | undefined;
  /** A spent budget that covers the session. `group` is the session's id if the budget is its own. */
  spentBudget?: { group: string; message: string } | undefined;
}

export interface RunFailure {
  reason: FailureReason;
  message: string;
  limit?: WatchdogLimit | undefined;
  retryAfter?: number | undefined;
}

/** How the run loop saw a run end. */
export interface RunReport {
  failure?: RunFailure | undefined;
  /** The agent said that the turn was cancelled. */
  cancelledByAgent?: boolean | undefined;
  forced?: boolean | undefined;
  /** How long the connection had lasted. */
  uptime: number;
}

/** One attempt at a turn. */
export interface Run {
  turn: PendingTurn;
  /** Steers that went into it. */
  joined: PendingTurn[];
  /** The turns that a cancel has named. Such a steer is not queued again when the agent refuses it. */
  cancelled: string[];
  canSteer: boolean;
  /** Set when it is settled: its prompt had gone to the agent. */
  wasSent?: boolean | undefined;
  stop?: StopReason | undefined;
  /** Set once the run has been settled. Without one, its turns went back to the queue. */
  verdict?: Verdict | undefined;
}

export interface SessionContext {
  record: SessionRecord;
  policy: SessionPolicy;
  /** The queue region's state as the store has it, which is where the region starts. */
  storedAs: QueueState;
  queue: PendingTurn[];
  run: Run | undefined;
  block: Block | undefined;
  /** An earlier host has left an agent running, which has yet to be reattached. `run` is with that agent. */
  hasSurvivor?: boolean | undefined;
  /** Raised whenever the present agent process must not serve another turn. */
  generation: number;
  /** Lost and failed connections since the last stable one. */
  failures: number;
  lastFailure: RunFailure | undefined;
  /** How many turns in a row have failed with `lastFailure`'s message. */
  repeats: number;
}

export type SessionInput = Pick<SessionContext, "record" | "policy" | "storedAs" | "queue" | "block" | "hasSurvivor"> &
  Partial<Pick<SessionContext, "run">>;

export type SessionMachineEvent =
  /** `acknowledged` says that another node has accepted it already, so no limit can refuse it. */
  | { type: "send"; turn: PendingTurn; acknowledged?: boolean }
  /** `turn` was bound when the cancel arrived; it is missing if nothing was running then. */
  | { type: "cancel"; turn: string | undefined; reason?: "budget" }
  | { type: "edit"; turn: string; prompt: Prompt }
  | { type: "pause" }
  | { type: "play" }
  | { type: "restart" }
  | { type: "reset" }
  | { type: "close" }
  | { type: "update"; change: Partial<SessionRecord> }
  | { type: "configure"; policy: SessionPolicy }
  /** What `checkLoan` found. Nothing comes of a check after `endCheck`. */
  | { type: "checked"; check: LoanCheck }
  /** What `storeDispatch` or `storeSettlement` staged is on disk. They come in the order of those actions. */
  | { type: "dispatch.stored"; wasNarrowed?: boolean }
  | { type: "settlement.stored" }
  | { type: "run.ended"; report: RunReport }
  | { type: "steer.refused"; turn: string }
  /** The idle limit has passed, and the agent has no background work. */
  | { type: "evict" }
  | { type: "shutdown" }
  | { type: "drained" };

export type LoanCheck =
  | { state: "ready"; canSteer: boolean; uptime: number }
  | { state: "dead"; cause: string; uptime: number }
  /** There is none, or its settings, its generation or its place in the pool are no longer the wanted ones. */
  | { state: "unusable" };

export interface Connected {
  conversation: string;
  canSteer: boolean;
}
