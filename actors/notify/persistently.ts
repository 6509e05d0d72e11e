import { catchError, defer, EMPTY, type Observable, retry, throwError } from "rxjs";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { isOutage } from "../session/follow.js";
import type { Scope } from "../supervisor/scope.js";

const RETRY = 10_000;

/** Repeats a step through an outage. Any other failure is logged, so that one session never holds up the rest. */
export function persistently<Result>(scope: Scope, step: () => Promise<Result>): Observable<Result> {
  const mayPass = (error: unknown) => isOutage(error) || (error instanceof HoldfastError && error.code === "node_down");
  return defer(step).pipe(
    retry({ delay: (error) => (mayPass(error) ? scope.after(RETRY) : throwError(() => error)) }),
    catchError((error) => {
      scope.log.error({ cause: messageOf(error) }, "A notice could not be sent");
      return EMPTY;
    }),
  );
}
