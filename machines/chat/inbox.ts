import { assign, fromPromise, setup } from "xstate";
import { boundedBy, effect } from "../declare.js";
import { backoffDelay } from "../supervisor/backoff.js";
import { RETRY } from "./delivery.js";

export const DOWNLOAD_DEADLINE = 120_000;

/** What came of trying to hand the oldest waiting message to its session. */
export type Handover =
  /** The message was accepted, answered or refused. */
  | "passed"
  | "empty"
  /** More pieces may follow, or the platform takes one message at a time and one is with its session. */
  | "busy"
  /** The platform has stopped this chat or is not connected, or a command waits for the turns before it. */
  | "held"
  | "failed";

export interface InboxContext {
  /** In a row. */
  failures: number;
  /** Something changed during this handover, so its result may be out of date. */
  stale: boolean;
}

export type InboxEvent =
  /** A message came, a turn ended, or the platform may have let the chat go on. */
  { type: "changed" } | { type: "close" };

/** Hands one chat's or thread's messages to their sessions, in order. Control commands do not pass through it. */
export const inboxMachine = setup({
  types: { context: {} as InboxContext, events: {} as InboxEvent },
  actors: { handOver: fromPromise<Handover>(async () => "empty") },
  actions: {
    failOverdue: effect(),
    /** Sends `close`, unless a command is running or a reply is owed. */
    unloadIfUnused: effect(),
    markStale: assign({ stale: true }),
    markFresh: assign({ stale: false }),
    countFailure: assign({ failures: ({ context }) => context.failures + 1 }),
    forgetFailures: assign({ failures: 0 }),
  },
  guards: {
    wasPassed: endedAs("passed"),
    hasFailed: endedAs("failed"),
    isBusy: endedAs("busy"),
    isHeld: endedAs("held"),
    isStale: ({ context }) => context.stale,
  },
  delays: {
    deadline: DOWNLOAD_DEADLINE + 120_000,
    backoff: ({ context }) => backoffDelay(RETRY, context.failures),
    recheck: 60_000,
    linger: 60_000,
  },
}).createMachine({
  id: "inbox",
  context: { failures: 0, stale: false },
  initial: "idle",
  on: { close: ".closed", changed: ".handing" },
  states: {
    idle: {
      after: { linger: { target: "idle", reenter: true, actions: "unloadIfUnused" } },
    },
    handing: {
      entry: "markFresh",
      invoke: {
        src: "handOver",
        onDone: [
          { guard: "wasPassed", target: "handing", reenter: true, actions: "forgetFailures" },
          { guard: "hasFailed", target: "backoff", actions: "countFailure" },
          { guard: "isStale", target: "handing", reenter: true },
          { guard: "isBusy", target: "busy" },
          { guard: "isHeld", target: "held" },
          { target: "idle" },
        ],
      },
      after: { deadline: { target: "closed", actions: "failOverdue" } },
      on: { changed: { actions: "markStale" } },
    },
    busy: boundedBy("message"),
    held: { after: { recheck: "handing" } },
    backoff: { after: { backoff: "handing" } },
    closed: { type: "final" },
  },
});

function endedAs(expected: Handover) {
  return ({ event }: { event: object }) => "output" in event && event.output === expected;
}
