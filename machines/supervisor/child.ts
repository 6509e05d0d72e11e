import { assign, fromPromise, setup } from "xstate";
import { boundedBy, effect, ignore, rests } from "../declare.js";
import { type BackoffPolicy, backoffDelay, exceedsBudget } from "./backoff.js";

export interface ChildPolicy {
  /** Permanent children always come back, transient ones after a failure, temporary ones never. */
  restart: "permanent" | "transient" | "temporary";
  backoff: BackoffPolicy;
  /** It needs other children, and so restarts only once they run. */
  isDependent?: boolean;
  startDeadline: number;
  /** Given once to stop, and once more to free what it held. */
  stopDeadline: number;
}

export interface Fault {
  message: string;
  /** Trying again cannot help. */
  final?: boolean | undefined;
  /** The other side asked for a fresh start; it costs no backoff and no budget. */
  routine?: boolean | undefined;
  retryAfter?: number | undefined;
}

export interface ChildContext {
  policy: ChildPolicy;
  /** In a row, since the last stable uptime. */
  failures: number;
  restarts: number;
  /** Why the latest attempt ended; nothing after a normal end. */
  fault: Fault | undefined;
}

export type ChildEvent =
  { type: "started" } | { type: "finished" } | { type: "failed"; fault: Fault } | { type: "stop" } | { type: "revive" };

/** One supervised child, across all its attempts. Each attempt runs in a scope of its own. */
export const childMachine = setup({
  types: { context: {} as ChildContext, events: {} as ChildEvent, input: {} as ChildPolicy },
  actors: { releaseScope: fromPromise(async () => {}), awaitDependencies: fromPromise(async () => {}) },
  actions: {
    launch: effect(),
    askToStop: effect(),
    logFault: effect(),
    logParked: effect(),
    logOverdue: effect(),
    recordFault: assign(({ context }, fault: Fault) => ({
      fault,
      failures: context.failures + (fault.routine ? 0 : 1),
    })),
    recordNormalEnd: assign(({ context }) => ({ fault: undefined, failures: context.failures + 1 })),
    countRestart: assign({ restarts: ({ context }) => context.restarts + 1 }),
    forgetFailures: assign({ failures: 0 }),
  },
  guards: {
    isDependent: ({ context }) => context.policy.isDependent === true,
    staysDown: ({ context: { policy, fault } }) =>
      policy.restart === "temporary" || (policy.restart === "transient" && !fault),
    isHopeless: ({ context }) =>
      context.fault?.final === true || exceedsBudget(context.policy.backoff, context.failures),
  },
  delays: {
    startDeadline: ({ context }) => context.policy.startDeadline,
    stopDeadline: ({ context }) => context.policy.stopDeadline,
    stableUptime: ({ context }) => context.policy.backoff.stable,
    backoff: ({ context }) => restartDelay(context),
  },
}).createMachine({
  id: "child",
  context: ({ input }) => ({ policy: input, failures: 0, restarts: 0, fault: undefined }),
  initial: "starting",
  states: {
    starting: {
      entry: "launch",
      after: {
        startDeadline: {
          target: "releasing",
          actions: [{ type: "recordFault", params: { message: "It did not start before its deadline." } }, "logFault"],
        },
      },
      on: {
        started: "running",
        finished: { target: "releasing", actions: "recordNormalEnd" },
        failed: { target: "releasing", actions: [{ type: "recordFault", params: faultOf }, "logFault"] },
        stop: "stopping",
        ...ignore("it is starting already", "revive"),
      },
    },
    running: {
      initial: "fresh",
      states: {
        fresh: { after: { stableUptime: "stable" } },
        stable: { entry: "forgetFailures", ...rests("the child is at work") },
      },
      on: {
        finished: { target: "releasing", actions: "recordNormalEnd" },
        failed: { target: "releasing", actions: [{ type: "recordFault", params: faultOf }, "logFault"] },
        stop: "stopping",
        ...ignore("it is running already", "started", "revive"),
      },
    },
    releasing: {
      description: "Attempts never overlap: the next one waits until this one holds nothing.",
      invoke: { src: "releaseScope", onDone: "deciding" },
      after: { stopDeadline: { target: "deciding", actions: "logOverdue" } },
      on: {
        stop: "stopping.releasing",
        ...ignore("the attempt has ended", "started", "finished", "failed", "revive"),
      },
    },
    deciding: {
      always: [
        { guard: "staysDown", target: "closed" },
        { guard: "isHopeless", target: "parked" },
        { target: "backoff" },
      ],
    },
    backoff: {
      after: { backoff: { target: "restarting", actions: "countRestart" } },
      on: {
        revive: { target: "restarting", actions: "countRestart" },
        stop: "closed",
        ...ignore("no attempt is under way", "started", "finished", "failed"),
      },
    },
    restarting: { always: [{ guard: "isDependent", target: "waiting" }, { target: "starting" }] },
    waiting: {
      ...boundedBy("child"),
      description: "The children that it needs come first.",
      invoke: { src: "awaitDependencies", onDone: "starting", onError: "closed" },
      on: { stop: "closed", ...ignore("no attempt is under way", "started", "finished", "failed", "revive") },
    },
    parked: {
      ...rests("a person has to remove the cause"),
      entry: "logParked",
      on: {
        revive: { target: "restarting", actions: ["forgetFailures", "countRestart"] },
        stop: "closed",
        ...ignore("no attempt is under way", "started", "finished", "failed"),
      },
    },
    stopping: {
      initial: "asked",
      states: {
        asked: {
          entry: "askToStop",
          after: { stopDeadline: { target: "releasing", actions: "logOverdue" } },
          on: { finished: "releasing", failed: "releasing" },
        },
        releasing: {
          invoke: { src: "releaseScope", onDone: "#child.closed" },
          after: { stopDeadline: { target: "#child.closed", actions: "logOverdue" } },
          on: ignore("the attempt has ended", "finished", "failed"),
        },
      },
      on: ignore("it is being stopped", "started", "stop", "revive"),
    },
    closed: { type: "final" },
  },
});

function faultOf({ event }: { event: { fault: Fault } }) {
  return event.fault;
}

export function restartDelay({ policy, failures, fault }: ChildContext, chance = 0): number {
  if (fault?.routine) return fault.retryAfter ?? 0;
  return backoffDelay(policy.backoff, failures, chance, fault?.retryAfter);
}
