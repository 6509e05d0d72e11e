import { assign, fromPromise, setup } from "xstate";
import { RETRY } from "../../chat/delivery.js";
import type { InboundMessage } from "../../chat/port.js";
import { boundedBy, effect, ignore } from "../../declare.js";
import { backoffDelay } from "../../supervisor/backoff.js";

/** As in Band's own SDK. */
const POLL = 60_000;

/** What came of joining a room and reading its backlog. */
export type Drain = { kind: "drained" | "gone" | "failed"; retryAfter?: number | undefined };

export interface BandRoomContext {
  /** In a row. */
  failures: number;
  wait: number;
}

export type BandRoomEvent =
  | { type: "pushed"; message: InboundMessage }
  /** The room was played, and may hold messages that were not pushed. */
  | { type: "nudge" }
  /** Its channel ended. */
  | { type: "lost" }
  | { type: "removed" }
  | { type: "close" };

/** Feeds one room's messages to the link, oldest first, for as long as one socket lasts. */
export const bandRoomMachine = setup({
  types: { context: {} as BandRoomContext, events: {} as BandRoomEvent },
  actors: { drain: fromPromise<Drain>(async () => ({ kind: "drained" })) },
  actions: {
    forward: effect<InboundMessage>(),
    keep: effect<InboundMessage>(),
    forwardKept: effect(),
    leave: effect(),
    forgetFailures: assign({ failures: 0 }),
    noteWait: assign((_, { retryAfter = 0 }: Drain) => ({ wait: retryAfter })),
    countFailure: assign(({ context }, { retryAfter }: Drain) => ({
      failures: context.failures + 1,
      wait: backoffDelay(RETRY, context.failures + 1, 0, retryAfter),
    })),
  },
  guards: {
    isDrained: (_, { kind }: Drain) => kind === "drained",
    isGone: (_, { kind }: Drain) => kind === "gone",
  },
  delays: { backoff: ({ context }) => context.wait, poll: ({ context }) => Math.max(POLL, context.wait) },
}).createMachine({
  id: "bandRoom",
  context: { failures: 0, wait: 0 },
  initial: "draining",
  on: {
    lost: { target: ".backoff", actions: { type: "countFailure", params: { kind: "failed" } } },
    removed: { target: ".closed", actions: "leave" },
    close: ".closed",
  },
  states: {
    draining: {
      description: "Each call has a deadline on the poller's clock. A push waits, since the backlog is older.",
      ...boundedBy("poller"),
      invoke: {
        src: "drain",
        onDone: [
          {
            guard: { type: "isDrained", params: resultOf },
            target: "following",
            actions: { type: "noteWait", params: resultOf },
          },
          { guard: { type: "isGone", params: resultOf }, target: "closed", actions: "leave" },
          { target: "backoff", actions: { type: "countFailure", params: resultOf } },
        ],
      },
      on: {
        pushed: { actions: { type: "keep", params: ({ event }) => event.message } },
        nudge: { target: "draining", reenter: true },
      },
    },
    following: {
      after: { poll: "polling" },
      entry: ["forgetFailures", "forwardKept"],
      on: { pushed: { actions: { type: "forward", params: ({ event }) => event.message } }, nudge: "draining" },
    },
    polling: {
      description: "Band can lose a push on a healthy socket. Neither this read nor its failure holds up a push.",
      ...boundedBy("poller"),
      invoke: {
        src: "drain",
        onDone: [
          { guard: { type: "isGone", params: resultOf }, target: "closed", actions: "leave" },
          { target: "following", actions: { type: "noteWait", params: resultOf } },
        ],
      },
      on: { pushed: { actions: { type: "forward", params: ({ event }) => event.message } }, nudge: "draining" },
    },
    backoff: {
      after: { backoff: "draining" },
      on: ignore("Band keeps the messages for the next drain", "pushed", "nudge", "lost"),
    },
    closed: { type: "final" },
  },
});

function resultOf({ event }: { event: { output: Drain } }) {
  return event.output;
}
