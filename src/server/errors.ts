import type { ContentfulStatusCode } from "hono/utils/http-status";
import { type ErrorCode, HoldfastError } from "../../machines/errors.js";

/** A refusal that only HTTP has. */
export class HttpError extends Error {
  constructor(
    readonly status: ContentfulStatusCode,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

/** Every other refusal is a conflict with the present state. */
const STATUS: Partial<Record<ErrorCode, ContentfulStatusCode>> = {
  invalid_options: 400,
  invalid_argument: 400,
  unknown_agent: 400,
  forbidden: 403,
  not_found: 404,
  too_large: 413,
  queue_full: 429,
  record_damaged: 500,
  store_failed: 503,
  session_unavailable: 503,
  node_down: 503,
  restarting: 503,
  shutting_down: 503,
  signal_abandoned: 504,
};

/** Undefined for an error that nobody meant to throw. */
export function asRefusal(error: unknown): HttpError | undefined {
  if (error instanceof HoldfastError) return new HttpError(STATUS[error.code] ?? 409, error.code, error.message);
  return error instanceof HttpError ? error : undefined;
}
