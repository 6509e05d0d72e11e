import { messageOf } from "../../machines/errors.js";
import { isQuestion } from "../../machines/session/question-events.js";
import { noticeOf } from "../../machines/workflow/notice.js";
import type { RunRecord, Starter } from "../../machines/workflow/records.js";
import type { Session } from "../session/api.js";
import { mayBeOpen } from "../session/lookups.js";
import type { Scope } from "../supervisor/scope.js";
import { isOutage } from "./outage.js";
import type { WorkflowServices } from "./services.js";

/** Tells the chat that started the run, or else `[notify]`. A schedule with a chat tells of the end itself. */
export async function tellOfRun(
  { options, chat, notices }: WorkflowServices,
  run: RunRecord,
  key: string,
  now: number,
) {
  const { kind, chat: target } = run.starter ?? {};
  if (target && kind === "schedule" && run.state !== "parked") return;
  const quick = target ? 0 : options().notify?.after;
  const text = quick !== undefined && noticeOf(run, now, quick);
  if (text) await (target ? chat.tell(target, key, text, undefined) : notices.send({ key, text }));
}

/** Puts the questions of a run's sessions to the chat of whoever started it. */
export class StarterQuestions {
  /** Session ids. */
  readonly #followed = new Set<string>();

  constructor(
    private readonly scope: Scope,
    private readonly services: WorkflowServices,
    private readonly starter: Starter | undefined,
  ) {}

  /** Until the session is closed. Repeating it does nothing. */
  hear(session: Session): void {
    const { chat: target, isForOwners } = this.starter ?? {};
    if (!target || this.#followed.has(session.id)) return;
    this.#followed.add(session.id);
    const { scope, services } = this;
    const follow = async () => {
      for await (const event of session.follow({ signal: scope.signal })) {
        if (event.type === "state" && event.state === "closed") break;
        if (!isQuestion(event) || !(await mayBeOpen(session, event.id))) continue;
        await services.chat.ask(target, event, { isForOwners }).catch((error) => {
          if (isOutage(error)) throw error;
          // It stays open for the terminal, the inspector and `[notify]`.
          scope.log.error(
            { session: session.name, cause: messageOf(error) },
            "A question could not be put to the chat",
          );
        });
      }
      this.#followed.delete(session.id);
    };
    follow().catch((error) => scope.signal.aborted || scope.fail(error));
  }
}
