import { assign, fromPromise, setup } from "xstate";
import { effect, ignore } from "../declare.js";
import { type BackoffPolicy, backoffDelay, exceedsBudget } from "../supervisor/backoff.js";

export const CALL_DEADLINE = 30_000;
/** The budget lasts about a day. */
export const RETRY: BackoffPolicy = { initial: 1000, max: 300_000, jitter: 0, stable: 0, budget: 300 };

export type Attempt =
  /** The message was delivered, dropped, or stored in another form for the next delivery. */
  | { kind: "done" }
  /** The platform's pace, or a pause that the platform demanded, has yet to pass. */
  | { kind: "early"; wait: number }
  /** The platform has stopped the chat. This spends no budget. */
  | { kind: "held" }
  | { kind: "failed" }
  /** The call can never work. */
  | { kind: "rejected" };

export interface DeliveryContext {
  wait: number;
  failures: number;
  /** A nudge came during the call, so the platform's refusal may be out of date. */
  nudged: boolean;
}

/** `nudge` says that the cause of the last failure may have passed. */
export type DeliveryEvent = { type: "nudge" } | { type: "close" };

const attemptOf = (event: object) => (event as { output: Attempt }).output;

/** Takes one message from the outbox to its chat, or gives it up. A chat has one delivery at a time. */
export const deliveryMachine = setup({
  types: { context: {} as DeliveryContext, events: {} as DeliveryEvent },
  actors: {
    attempt: fromPromise<Attempt>(async () => ({ kind: "done" })),
    giveUp: fromPromise<void>(async () => {}),
  },
  actions: {
    failOverdue: effect(),
    noteNudge: assign((_, nudged: boolean) => ({ nudged })),
    planWait: assign((_, attempt: Attempt) => ("wait" in attempt ? { wait: attempt.wait } : {})),
    countFailure: assign({ failures: ({ context }) => context.failures + 1 }),
  },
  guards: {
    endedAs: ({ event }, kind: Attempt["kind"]) => attemptOf(event).kind === kind,
    hasTriesLeft: ({ context, event }) =>
      attemptOf(event).kind === "failed" && !exceedsBudget(RETRY, context.failures + 1),
    wasNudged: ({ context }) => context.nudged,
  },
  delays: {
    wait: ({ context }) => context.wait,
    backoff: ({ context }) => backoffDelay(RETRY, context.failures),
    // The call has a deadline of its own, so this one passes only if the store hangs.
    deadline: 2 * CALL_DEADLINE,
    recheck: 60_000,
  },
}).createMachine({
  id: "delivery",
  context: { wait: 0, failures: 0, nudged: false },
  initial: "sending",
  on: { close: ".closed", ...ignore("no retry is waiting", "nudge") },
  states: {
    sending: {
      entry: { type: "noteNudge", params: false },
      invoke: {
        src: "attempt",
        onDone: [
          { guard: { type: "endedAs", params: "done" }, target: "closed" },
          {
            guard: { type: "endedAs", params: "early" },
            target: "pacing",
            actions: { type: "planWait", params: ({ event }) => event.output },
          },
          { guard: { type: "endedAs", params: "held" }, target: "held" },
          { guard: "hasTriesLeft", target: "backoff", actions: "countFailure" },
          { target: "givingUp" },
        ],
      },
      after: { deadline: { target: "closed", actions: "failOverdue" } },
      on: { nudge: { actions: { type: "noteNudge", params: true } } },
    },
    pacing: { after: { wait: "sending" } },
    backoff: { after: { backoff: "sending" }, on: { nudge: "sending" } },
    held: {
      always: { guard: "wasNudged", target: "sending" },
      after: { recheck: "sending" },
      on: { nudge: "sending" },
    },
    givingUp: {
      invoke: { src: "giveUp", onDone: "closed" },
      after: { deadline: { target: "closed", actions: "failOverdue" } },
    },
    closed: { type: "final" },
  },
});
