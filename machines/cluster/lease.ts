import { assign, fromPromise, setup } from "xstate";
import { effect, ignore } from "../declare.js";

export interface NodeContext {
  lease: number;
  /** How long the latest renewal took. The lease may have begun at its very start. */
  latency: number;
}

export type NodeEvent =
  /** Another node has joined or left, or the clock has jumped. */
  | { type: "hint" }
  /** The database refused this epoch, or the host slept for longer than half a lease. */
  | { type: "fenced" }
  | { type: "close" };

const output = <Output>({ event }: { event: { output: Output } }) => event.output;

const nodeSetup = setup({
  types: { context: {} as NodeContext, events: {} as NodeEvent, input: {} as NodeContext },
  actors: {
    /** Resolves to its latency. */
    renew: fromPromise(async () => 0),
    stopWork: fromPromise(async () => {}),
    releaseLease: fromPromise(async () => {}),
  },
  actions: {
    logRenewalFailure: effect<{ error: unknown }>(),
    fail: effect<string>(),
    recordLatency: assign((_, latency: number) => ({ latency })),
  },
  delays: {
    renewalInterval: ({ context }) => context.lease / 10,
    renewalDeadline: ({ context }) => context.lease / 5,
    retryInterval: ({ context }) => context.lease / 20,
    /** The other half is for stopping the agents. */
    halfTheLease: ({ context }) => Math.max(0, context.lease / 2 - context.latency),
    stopDeadline: ({ context }) => context.lease,
  },
});

/** A state that stops the node's work, and then fails the epoch with this message. */
const givingUp = (description: string, message: string) =>
  nodeSetup.createStateConfig({
    description,
    exit: { type: "fail", params: message },
    invoke: { src: "stopWork", onDone: "closed" },
    after: { stopDeadline: "closed" },
    on: ignore("its work is being stopped", "hint", "fenced", "close"),
  });

/** One epoch of a node's membership. When it ends in a failure, its supervisor joins again under a new epoch. */
export const nodeMachine = nodeSetup.createMachine({
  id: "node",
  context: ({ input }) => input,
  initial: "running",
  states: {
    running: {
      description: "The lease stands. Each renewal enters this state afresh.",
      after: { halfTheLease: "lapsing" },
      initial: "idle",
      states: {
        idle: { after: { renewalInterval: "renewing" }, on: { hint: "renewing" } },
        renewing: {
          invoke: {
            src: "renew",
            onDone: { target: "#node.running", reenter: true, actions: { type: "recordLatency", params: output } },
            onError: {
              target: "retrying",
              actions: { type: "logRenewalFailure", params: ({ event }) => ({ error: event.error }) },
            },
          },
          after: { renewalDeadline: "retrying" },
        },
        retrying: { after: { retryInterval: "renewing" } },
      },
      on: { fenced: "fenced", close: "leaving", ...ignore("a renewal is under way or about to be", "hint") },
    },
    lapsing: givingUp(
      "The lease could not be renewed. Its agents are stopped while it still stands.",
      "PostgreSQL did not renew the lease in time, so this node stopped its agents.",
    ),
    fenced: givingUp(
      "The lease is gone. The database refuses every commit of this epoch.",
      "The lease in PostgreSQL had lapsed, so this node stopped its agents.",
    ),
    leaving: {
      invoke: { src: "releaseLease", onDone: "closed", onError: "closed" },
      after: { renewalDeadline: "closed" },
      on: ignore("it is leaving", "hint", "fenced", "close"),
    },
    closed: { type: "final" },
  },
});
