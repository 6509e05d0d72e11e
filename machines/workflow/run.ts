import { assign, fromPromise, setup } from "xstate";
import { effect, ignore, rests } from "../declare.js";
import type { RunEnding, RunError } from "./records.js";

export interface Verdict {
  ending: RunEnding;
  error?: RunError | undefined;
}

export interface WorkflowRunContext {
  /** Why the present code cannot go on with the stored run. */
  misfit: string | undefined;
  /** Set once it is known how the run ends. */
  verdict: Verdict | undefined;
}

export type WorkflowRunEvent =
  /** The user's chart has reached its end, or has failed. */
  | { type: "finish"; verdict: Verdict }
  /** The user's chart has moved. It rests if it has no step open, and no timer that is due soon. */
  | { type: "moved"; isResting: boolean }
  | { type: "cancel" }
  /** The workflow's options have been replaced. */
  | { type: "configure"; misfit: string | undefined }
  | { type: "close" };

/** A run that has waited for this long gives up its actor, and is only a row. */
export const IDLE_LIMIT = 5000;

const OVERDUE: Verdict = {
  ending: "failed",
  error: { reason: "deadline", message: "The run passed its workflow's deadline." },
};

const stopAs = (verdict: Verdict) => ({ target: "stopping", actions: { type: "conclude", params: verdict } }) as const;
const configure = { target: "restoring", actions: "recordMisfit" } as const;

/** The life of one run, around the user's own chart, which takes events only while this one is `running`. */
export const workflowRunMachine = setup({
  types: { context: {} as WorkflowRunContext, events: {} as WorkflowRunEvent, input: {} as WorkflowRunContext },
  actors: { release: fromPromise<void>(async () => {}), storeEnd: fromPromise<void>(async () => {}) },
  actions: {
    resume: effect(),
    suspend: effect(),
    storeParked: effect(),
    storeVerdict: effect(),
    conclude: assign((_, verdict: Verdict) => ({ verdict })),
    recordMisfit: assign(({ event }) => (event.type === "configure" ? { misfit: event.misfit } : {})),
  },
  guards: {
    isConcluded: ({ context }) => context.verdict !== undefined,
    isResting: ({ event }) => event.type === "moved" && event.isResting,
    isMisfit: ({ context }) => context.misfit !== undefined,
  },
  delays: { deadline: 30 * 86_400_000, idleLimit: IDLE_LIMIT, stopDeadline: 300_000, storeDeadline: 60_000 },
}).createMachine({
  id: "workflowRun",
  context: ({ input }) => input,
  initial: "restoring",
  on: { close: { description: "the next start takes it up again", target: ".closed" } },
  states: {
    restoring: {
      always: [
        { guard: "isConcluded", target: "stopping" },
        { guard: "isMisfit", target: "parked" },
        { target: "running" },
      ],
    },
    running: {
      entry: "resume",
      exit: "suspend",
      after: { deadline: stopAs(OVERDUE) },
      initial: "working",
      states: {
        working: {},
        waiting: {
          after: { idleLimit: { description: "an event or its next timer wakes it", target: "#workflowRun.closed" } },
        },
      },
      on: {
        moved: [{ guard: "isResting", target: ".waiting" }, { target: ".working" }],
        finish: { target: "stopping", actions: { type: "conclude", params: ({ event }) => event.verdict } },
        cancel: stopAs({ ending: "cancelled" }),
        configure,
      },
    },
    parked: {
      ...rests("only other code, or a cancel, can move it"),
      entry: "storeParked",
      on: {
        finish: {
          description: "an async action has rejected",
          target: "stopping",
          actions: { type: "conclude", params: ({ event }) => event.verdict },
        },
        cancel: stopAs({ ending: "cancelled" }),
        configure,
        ...ignore("its chart is not running", "moved"),
      },
    },
    stopping: {
      description: "The verdict is on disk before steps are cancelled and sessions closed.",
      entry: "storeVerdict",
      invoke: { src: "release", onDone: "ending" },
      after: { stopDeadline: "ending" },
      on: ignore("it has its verdict", "finish", "moved", "cancel", "configure"),
    },
    ending: {
      invoke: { src: "storeEnd", onDone: "closed" },
      after: { storeDeadline: { description: "the next attempt reads what was stored", target: "closed" } },
      on: ignore("it has its verdict", "finish", "moved", "cancel", "configure"),
    },
    closed: { type: "final" },
  },
});
