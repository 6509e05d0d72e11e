import { isForm } from "../../machines/agent/form.js";
import { messageOf } from "../../machines/errors.js";
import type { Definition } from "../../machines/schedule/options.js";
import type { RunRecord } from "../../machines/schedule/records.js";
import type { EventSource } from "../../machines/session/events.js";
import { isQuestion, type OpenQuestion } from "../../machines/session/question-events.js";
import type { SessionHandle } from "../session/handle.js";
import { mayBeOpen } from "../session/lookups.js";
import { refuseInTime } from "../session/timely-refusal.js";
import type { Scope } from "../supervisor/scope.js";
import type { ScheduleServices } from "./services.js";

export interface AskingRun {
  /** Until the run's deadline. */
  timeLeft(): number;
  /** Aborts when the run ends. */
  signal: AbortSignal;
  run: RunRecord;
  definition: Definition;
}

/** Nobody watches an unattended run, so its questions go to its chat or to `[notify]`, or are refused at once. */
export function hearQuestions(
  scope: Scope,
  services: ScheduleServices,
  session: SessionHandle,
  asking: AskingRun,
): void {
  const { run, definition, signal } = asking;

  async function ask(question: OpenQuestion) {
    const [chat] = definition.notify ?? [];
    const { notify, onPermission } = services.options();
    if (notify) refuseInTime(session, question.id, asking.timeLeft());
    if (!chat && (notify || (run.target === "session" && onPermission && !isForm(question)))) return;
    const source: EventSource = { session: session.name, sessionId: session.id, turn: run.turn };
    try {
      if (chat) return await services.chat.ask(chat, { ...source, ...question });
    } catch (error) {
      scope.log.error({ ...source, cause: messageOf(error) }, "A question could not be put to the chat");
    }
    // The lane logs an answer that fails, and the question then expires.
    await session.deny(question.id).catch(() => {});
  }

  async function hear() {
    for await (const event of session.follow({ signal })) {
      // What a worker asks outside its turn has nobody else to go to.
      if (!isQuestion(event) || (event.turn !== run.turn && run.target !== "worker")) continue;
      if (await mayBeOpen(session, event.id)) await ask(event);
    }
  }
  hear().catch((error) => signal.aborted || scope.fail(error));
}
