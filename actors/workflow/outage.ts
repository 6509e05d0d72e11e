import { type ErrorCode, HoldfastError } from "../../machines/errors.js";

const OUTAGES: ErrorCode[] = [
  "store_failed",
  "restarting",
  "shutting_down",
  "node_down",
  "session_moved",
  "signal_abandoned",
  "signal_cancelled",
];

/** A refusal that says nothing about a step, and may pass by itself. */
export const isOutage = (error: unknown): error is HoldfastError =>
  error instanceof HoldfastError && OUTAGES.includes(error.code);
