import { isQuestion, subjectOf } from "../../machines/session/question-events.js";
import type { AnsweredQuestion, TurnEntry } from "../session/api.js";
import type { OutputReader } from "./output.js";
import { addFromOutput } from "./page-details.js";
import type { Store } from "./store.js";

async function answersIn(output: OutputReader): Promise<AnsweredQuestion[]> {
  const subjects = new Map<string, string>();
  const answers: AnsweredQuestion[] = [];
  for (let events = await output.next(); events; events = await output.next()) {
    for (const event of events) {
      if (isQuestion(event)) subjects.set(event.id, subjectOf(event));
      if (event.type !== "answer") continue;
      const { type: _, ...answer } = event;
      answers.push({ ...answer, subject: subjects.get(event.id) ?? "" });
    }
  }
  return answers;
}

/** Adds `answers` to those turns of a page that had questions. */
export const withAnswers = (store: Pick<Store, "read">, session: string, page: TurnEntry[]): Promise<TurnEntry[]> =>
  addFromOutput(store, session, page, ["answer"], async (output) => ({ answers: await answersIn(output) }));
