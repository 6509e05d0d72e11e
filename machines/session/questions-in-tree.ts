import type { OpenQuestion } from "./question-events.js";

/** With the name of the descendant that asks, unless the session itself does. */
export type QuestionInTree = OpenQuestion & { session?: string };

/** All that a session's `approve`, `deny` and `answer` take: its own questions, and then its descendants'. */
export const questionsInTree = (status: {
  questions: readonly OpenQuestion[];
  childQuestions?: QuestionInTree[] | undefined;
}): QuestionInTree[] => [...status.questions, ...(status.childQuestions ?? [])];
