import { mergeAll, mergeMap, type Observable, take } from "rxjs";
import { questionAlert } from "../../machines/notify/notice.js";
import type { SessionEvent } from "../../machines/session/events.js";
import { isQuestion } from "../../machines/session/question-events.js";
import type { Sessions } from "../session/sessions.js";
import type { Scope } from "../supervisor/scope.js";
import { sessionsNeeding, statusOf } from "./needing.js";
import type { NoticeSender } from "./notices.js";
import { persistently } from "./persistently.js";

const isForAnswer = (cause: string | undefined) => cause === "permission" || cause === "question";
const mayBeAsking = (event: SessionEvent) =>
  isQuestion(event) || (event.type === "state" && isForAnswer(event.wait?.on));

/** Passes on each question that has been open for `after`. Events only say where to look, so a gap loses none. */
export function passOnQuestions(
  scope: Scope,
  sessions: Sessions,
  sender: NoticeSender,
  after: number,
): Observable<unknown> {
  /** The ids of the questions whose time is running. */
  const waiting = new Set<string>();

  async function newQuestions(sessionId: string) {
    const { questions = [], wait } = (await statusOf(sessions, sessionId)) ?? {};
    return questions.flatMap(({ id }, index) => {
      if (waiting.has(id)) return [];
      waiting.add(id);
      // A session tells how long its oldest question has waited, so a restart does not begin that time again.
      const waited = index === 0 && wait && isForAnswer(wait.on) ? Math.max(0, scope.clock.now() - wait.since) : 0;
      return { sessionId, id, left: Math.max(0, after - waited) };
    });
  }

  async function passOn(sessionId: string, id: string) {
    const status = await statusOf(sessions, sessionId);
    const question = status?.questions.find((open) => open.id === id);
    if (status && question) {
      const { name: session, turn } = status;
      await sender.ask({ ...question, session, sessionId, turn }, questionAlert(session, turn, question));
    }
    waiting.delete(id);
  }

  return sessionsNeeding(scope, sessions, ["permission", "question"], mayBeAsking).pipe(
    mergeMap((sessionId) => persistently(scope, () => newQuestions(sessionId))),
    mergeAll(),
    mergeMap(({ sessionId, id, left }) =>
      scope.after(left).pipe(
        take(1),
        mergeMap(() => persistently(scope, () => passOn(sessionId, id))),
      ),
    ),
  );
}
