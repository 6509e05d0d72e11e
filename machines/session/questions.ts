import { setup } from "xstate";
import { effect } from "../declare.js";
import type { Answerer } from "./answerer.js";
import type { Answer } from "./events.js";

export type Settlement = { answer: Answer; by?: Answerer | undefined };
export type QuestionEvent = { type: "answer" } & Settlement;

/** One permission question. It is settled exactly once, and unanswered means refused. */
export const questionMachine = setup({
  types: { context: {} as { deadline: number }, events: {} as QuestionEvent, input: {} as { deadline: number } },
  actions: { settle: effect<Settlement>() },
  delays: { deadline: ({ context }) => context.deadline },
}).createMachine({
  id: "question",
  context: ({ input }) => input,
  initial: "open",
  states: {
    open: {
      after: { deadline: { target: "closed", actions: { type: "settle", params: { answer: "expired" } } } },
      on: {
        answer: {
          target: "closed",
          actions: { type: "settle", params: ({ event: { answer, by } }) => ({ answer, by }) },
        },
      },
    },
    closed: { type: "final" },
  },
});
