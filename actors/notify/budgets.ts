import { mergeMap, type Observable } from "rxjs";
import { budgetText } from "../../machines/notify/notice.js";
import type { SessionEvent } from "../../machines/session/events.js";
import { isAttended } from "../../machines/session/lifetime.js";
import type { Sessions } from "../session/sessions.js";
import type { Scope } from "../supervisor/scope.js";
import type { Notices } from "./api.js";
import { sessionsNeeding, statusOf } from "./needing.js";
import { persistently } from "./persistently.js";

const isBlocked = (event: SessionEvent) => event.type === "state" && event.state === "blocked";

/** Tells once for each limit that a session's budget is spent. A child or a run has somebody else to tell. */
export function passOnBudgets(scope: Scope, sessions: Sessions, notices: Notices): Observable<unknown> {
  async function passOn(sessionId: string) {
    const status = await statusOf(sessions, sessionId);
    if (status?.error?.code !== "budget_spent" || !isAttended(status)) return;
    const key = `budget:${sessionId}:${status.budget?.tokens}:${status.budget?.cost}`;
    await notices.send({ key, text: budgetText(status.error.message), sessionId });
  }
  return sessionsNeeding(scope, sessions, ["blocked"], isBlocked).pipe(
    mergeMap((sessionId) => persistently(scope, () => passOn(sessionId))),
  );
}
