import { setup } from "xstate";
import type { AgentAnswer } from "../agent/answer.js";
import { effect } from "../declare.js";
import type { Answerer } from "./answerer.js";

export type Settlement = AgentAnswer & { by?: Answerer | undefined; remember?: boolean | undefined };
export type QuestionEvent = { type: "answer" } & Settlement;

/** One question, for permission or for values. It is settled exactly once, and unanswered means refused. */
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
          actions: { type: "settle", params: ({ event: { type: _, ...settlement } }) => settlement },
        },
      },
    },
    closed: { type: "final" },
  },
});
