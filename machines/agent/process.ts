import { assign, fromPromise, setup } from "xstate";
import { boundedBy, effect, ignore } from "../declare.js";
import { KILL_DEADLINE, TERMINATE_GRACE } from "./stop-times.js";

export interface ProcessPolicy {
  /** For each phase of the start. */
  startDeadline: number;
  retireAfter: number;
}

/** Why a process ended. Only the first cause counts. */
export type Ending = "dismissed" | "crashed" | "overdue" | "refused";

export interface ProcessContext {
  policy: ProcessPolicy;
  ending: Ending | undefined;
}

export type ProcessEvent =
  /** The process exited, or closed its output. */
  | { type: "exited" }
  /** Whether a session depends on the process at this moment. */
  | { type: "lent" }
  | { type: "freed" }
  /** Take no more turns, and stop after those that run. */
  | { type: "drain" }
  | { type: "stop" }
  | { type: "terminate" };

/** Agents exit within about two seconds of losing their input, and end their own commands first. */
const EXIT_GRACE = 3000;
/** A turn shorter than this is over before a spare could start. */
const SPARE_DELAY = 1000;

const endBecause = <const Target extends string>(ending: Ending, target: Target) =>
  ({ target, actions: { type: "recordEnding", params: ending } }) as const;

/** One agent process with all its descendants. It is `closed` only when the whole tree is gone. */
export const processMachine = setup({
  types: { context: {} as ProcessContext, events: {} as ProcessEvent, input: {} as ProcessPolicy },
  actors: {
    spawn: fromPromise(async () => {}),
    handshake: fromPromise(async () => {}),
    signalTree: fromPromise<void, "SIGTERM" | "SIGKILL">(async () => {}),
  },
  actions: {
    closeInput: effect(),
    askForSpare: effect(),
    offerToRetire: effect(),
    logSurvivors: effect(),
    recordEnding: assign((_, ending: Ending) => ({ ending })),
  },
  delays: {
    startDeadline: ({ context }) => context.policy.startDeadline,
    retireAfter: ({ context }) => context.policy.retireAfter,
    spareDelay: SPARE_DELAY,
    exitGrace: EXIT_GRACE,
    terminateGrace: TERMINATE_GRACE,
    killDeadline: KILL_DEADLINE,
  },
}).createMachine({
  id: "process",
  context: ({ input }) => ({ policy: input, ending: undefined }),
  initial: "starting",
  states: {
    starting: {
      initial: "spawning",
      states: {
        spawning: {
          invoke: { src: "spawn", onDone: "greeting", onError: endBecause("refused", "#terminating") },
          after: { startDeadline: endBecause("overdue", "#terminating") },
        },
        greeting: {
          invoke: { src: "handshake", onDone: "#process.running", onError: endBecause("refused", "#terminating") },
          after: { startDeadline: endBecause("overdue", "#terminating") },
        },
      },
      on: {
        exited: endBecause("crashed", "#terminating"),
        drain: endBecause("dismissed", "#terminating"),
        stop: endBecause("dismissed", "#terminating"),
        terminate: endBecause("dismissed", "#terminating"),
        ...ignore("the pool says so again once it runs", "lent", "freed"),
      },
    },
    running: {
      initial: "lent",
      states: {
        lent: {
          ...boundedBy("loan"),
          after: { spareDelay: { actions: "askForSpare" } },
          // With several turns to a process, a later one may take its last place.
          on: { lent: { target: "lent", reenter: true }, freed: "free", drain: "draining" },
        },
        free: {
          after: { retireAfter: { target: "free", reenter: true, actions: "offerToRetire" } },
          on: {
            lent: "lent",
            drain: endBecause("dismissed", "#process.stopping"),
            ...ignore("it is free already", "freed"),
          },
        },
        draining: {
          ...boundedBy("loan"),
          on: {
            freed: endBecause("dismissed", "#process.stopping"),
            ...ignore("it is draining already", "lent", "drain"),
          },
        },
      },
      on: {
        exited: endBecause("crashed", "#terminating"),
        stop: endBecause("dismissed", "stopping"),
        terminate: endBecause("dismissed", "#terminating"),
      },
    },
    stopping: {
      entry: "closeInput",
      initial: "asked",
      states: {
        asked: {
          after: { exitGrace: "terminating" },
          on: { exited: "terminating", terminate: "terminating" },
        },
        terminating: {
          id: "terminating",
          description: "Also after a clean exit, since commands outlive their agent.",
          invoke: { src: "signalTree", input: "SIGTERM", onDone: "#process.closed", onError: "#process.killing" },
          after: { terminateGrace: "#process.killing" },
          on: ignore("the rest of its tree may still be there", "exited", "terminate"),
        },
      },
      on: ignore("it is being stopped", "lent", "freed", "drain", "stop"),
    },
    killing: {
      invoke: {
        src: "signalTree",
        input: "SIGKILL",
        onDone: "closed",
        onError: { target: "closed", actions: "logSurvivors" },
      },
      after: { killDeadline: { target: "closed", actions: "logSurvivors" } },
      on: ignore("it is being killed", "exited", "lent", "freed", "drain", "stop", "terminate"),
    },
    closed: { type: "final" },
  },
});
