import { parse } from "../../machines/values.js";
import { QuestionInput, type QuestionOutput } from "../../machines/workflow/steps.js";
import { turnOf } from "./prompt.js";
import { forever, StepFailure, type StepWork } from "./step.js";

/**
 * Asks in a turn of a session of its own, so the question goes wherever any session's does. A restart cuts that turn
 * off, and the next one asks again, unless the answer had been stored.
 */
export async function performQuestion({ sessions, step, key, signal }: StepWork): Promise<QuestionOutput> {
  const form = JSON.stringify(parse(QuestionInput, step.input, "input"));
  if (!(await sessions.find(step, undefined))) signal.throwIfAborted();
  const session = await sessions.openForQuestion(step);
  for (let attempt = 1; ; attempt++) {
    const turn = await session.send(form, { id: turnOf(key, attempt), signal });
    for await (const event of turn) {
      if (event.type !== "answer") continue;
      const { answer, values = {}, by, reason } = event;
      if (answer !== "answered" && answer !== "denied") continue;
      // The event is published before it is stored, and the turn's end follows at once.
      await turn.outcome;
      if (answer === "answered") return { values, by };
      throw new StepFailure({
        kind: "denied",
        reason,
        message: `The question was declined${reason ? `: ${reason}` : "."}`,
      });
    }
    const outcome = await turn.outcome;
    if (outcome.kind === "deferred") return forever();
    if (outcome.kind === "failed") throw new StepFailure(outcome);
    if (outcome.kind === "cancelled")
      throw new StepFailure({ kind: "cancelled", message: "The question was cancelled." });
  }
}
