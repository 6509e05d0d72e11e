import { assign, setup } from "xstate";
import type { AgentAnswer } from "../agent/answer.js";
import { effect } from "../declare.js";
import type { Answerer } from "./answerer.js";

export type Settlement = AgentAnswer & { by?: Answerer | undefined; remember?: boolean | undefined };
export type QuestionEvent = ({ type: "answer" } & Settlement) | { type: "shorten"; deadline: number };

/** One question, for permission or for values. It is settled exactly once, and unanswered means refused. */
export const questionMachine = setup({
  types: { context: {} as { deadline: number }, events: {} as QuestionEvent, input: {} as { deadline: number } },
  actions: { settle: effect<Settlement>(), setDeadline: assign((_, deadline: number) => ({ deadline })) },
  delays: { deadline: ({ context }) => context.deadline },
}).createMachine({
  id: "question",
  context: ({ input }) => input,
  initial: "open",
  states: {
    open: {
      after: { deadline: { target: "closed", actions: { type: "settle", params: { answer: "expired" } } } },
      on: {
        shorten: {
          description: "the work that asks has a deadline of its own",
          target: "open",
          reenter: true,
          actions: { type: "setDeadline", params: ({ event }) => event.deadline },
        },
        answer: {
          target: "closed",
          actions: { type: "settle", params: ({ event: { type: _, ...settlement } }) => settlement },
        },
      },
    },
    closed: { type: "final" },
  },
});
