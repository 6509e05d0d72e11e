import { CALL_DEADLINE } from "../../machines/chat/delivery.js";
import { type Call, PlatformError } from "../../machines/chat/port.js";
import { messageOf } from "../../machines/errors.js";
import { formatDuration } from "../../machines/values.js";
import { deferred } from "../deferred.js";
import { Failure } from "../supervisor/child.js";
import type { Scope } from "../supervisor/scope.js";

export const classify = (error: unknown): PlatformError =>
  error instanceof PlatformError ? error : new PlatformError("uncertain", messageOf(error));

/** What the supervisor is to make of an adapter's error. */
export function toFailure(error: unknown, mask: (text: string) => string): Failure {
  const { kind, message, advice } = classify(error);
  const { retryAfter } = advice;
  return new Failure(mask(message), { final: kind === "final", routine: kind === "routine", retryAfter });
}

/** Calls an adapter. The call ends at its deadline, with the scope or with `signal`, even if the adapter ignores that. */
export async function callAdapter<Result>(
  scope: Scope,
  work: (call: Call) => Result | Promise<Result>,
  { deadline = CALL_DEADLINE, signal }: { deadline?: number; signal?: AbortSignal } = {},
): Promise<Result> {
  scope.signal.throwIfAborted();
  signal?.throwIfAborted();
  const abort = new AbortController();
  const { promise, resolve, reject } = deferred<Result>();
  const end = (reason: string) => {
    reject(new PlatformError("uncertain", reason));
    abort.abort();
  };
  const cancel = () => end("The call was cancelled.");
  const timer = scope.clock.setTimeout(() => end(`No answer came within ${formatDuration(deadline)}.`), deadline);
  const withdraw = scope.defer(cancel);
  signal?.addEventListener("abort", cancel);
  try {
    Promise.resolve(work({ signal: abort.signal })).then(resolve, reject);
    return await promise;
  } finally {
    scope.clock.clearTimeout(timer);
    withdraw();
    signal?.removeEventListener("abort", cancel);
  }
}
