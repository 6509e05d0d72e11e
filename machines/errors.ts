export type ErrorCode =
  | "invalid_options"
  | "invalid_argument"
  | "unknown_agent"
  | "not_found"
  | "forbidden"
  | "name_taken"
  | "identity_conflict"
  | "identity_ambiguous"
  | "declared_session"
  | "needs_reset"
  | "worker_finished"
  | "session_closed"
  | "session_unavailable"
  | "queue_full"
  | "too_large"
  | "question_expired"
  | "turn_changed"
  | "turn_running"
  | "merge_conflict"
  | "dirty_target"
  | "unmerged_work"
  | "git_failed"
  | "run_parked"
  | "run_not_failed"
  | "node_down"
  | "no_node"
  | "session_moved"
  | "signal_abandoned"
  | "signal_cancelled"
  | "restarting"
  | "restart_failed"
  | "shutting_down"
  | "state_locked"
  | "store_too_new"
  | "store_failed"
  | "record_damaged";

/** A refusal. `code` is stable; the message names the cause and, where there is one, the fix. */
export class HoldfastError extends Error {
  override readonly name = "HoldfastError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export const shuttingDown = () => new HoldfastError("shutting_down", "Holdfast is shutting down.");

export const isShutdown = (error: unknown) => error instanceof HoldfastError && error.code === "shutting_down";

/** `part` is a supervised child, such as `sessions`. */
export const restarting = (part: string) =>
  new HoldfastError("restarting", `Holdfast is restarting its ${part} after a failure. Try again.`);

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
