import {
  concatMap,
  EMPTY,
  expand,
  filter,
  map,
  merge,
  mergeMap,
  type Observable,
  startWith,
  switchMap,
  take,
} from "rxjs";
import { HoldfastError } from "../../machines/errors.js";
import type { SessionEvent } from "../../machines/session/events.js";
import type { Need, SessionStatus } from "../../machines/session/status.js";
import type { Sessions } from "../session/sessions.js";
import type { Scope } from "../supervisor/scope.js";
import { persistently } from "./persistently.js";

const LIST_AGAIN = 30_000;

/** The ids of the sessions that may have one of these needs: by an event, and by the list at first and after a gap. */
export function sessionsNeeding(
  scope: Scope,
  sessions: Sessions,
  wanted: readonly Need[],
  isSign: (event: SessionEvent) => boolean,
): Observable<string> {
  const list = () => persistently(scope, () => sessions.list());
  const again = () => scope.after(LIST_AGAIN).pipe(take(1), concatMap(list));
  // A session on a node that does not answer is listed as parked, so the list is read until there is none.
  const listed = list().pipe(
    expand((all) => (all.some(({ node, needs }) => node && needs === "parked") ? again() : EMPTY)),
    mergeMap((all) => all.filter(({ id, needs }) => id && needs && wanted.includes(needs)).map(({ id }) => id)),
  );
  return merge(
    sessions.events.pipe(
      filter(isSign),
      map(({ sessionId }) => sessionId),
    ),
    sessions.port.gaps.pipe(
      startWith(undefined),
      switchMap(() => listed),
    ),
  );
}

/** Throws while the session's home does not answer, since that says nothing about its needs. */
export async function statusOf(sessions: Sessions, id: string): Promise<SessionStatus | undefined> {
  const status = await (await sessions.get(id))?.status();
  if (status?.error?.code === "node_down") throw new HoldfastError("node_down", status.error.message);
  return status;
}
