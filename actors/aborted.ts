import { fromEvent, NEVER, type Observable, of } from "rxjs";

/** Emits once `signal` has aborted, also if it has already. */
export const aborted = (signal: AbortSignal | undefined): Observable<unknown> =>
  !signal ? NEVER : signal.aborted ? of(undefined) : fromEvent(signal, "abort");
