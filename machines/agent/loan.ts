import { assign, fromPromise, type SnapshotFrom, setup } from "xstate";
import { boundedBy, effect, ignore, rests } from "../declare.js";
import type { LoanFacts } from "./pool-facts.js";

export interface LoanContext {
  /** For each phase of the opening. */
  startDeadline: number;
  poolDeadline: number;
  /** The phase that passed its deadline. */
  overdue: "waiting" | "loading" | "configuring" | undefined;
}

export type LoanEvent =
  /** The pool has chosen a process. */
  | { type: "placed" }
  /** Background work holds every process, so nothing is sure to free one. */
  | { type: "starved" }
  | { type: "claim" }
  | { type: "rest"; hasBackgroundWork: boolean }
  /** The pool has a better process for a resting session. */
  | { type: "move" }
  | { type: "release" }
  /** `isAlone`: the conversation is to be ended without its process, if it can be. */
  | { type: "discard"; isAlone: boolean };

const RELEASE_DEADLINE = 5000;
const WORK_CHECK_INTERVAL = 5000;

const discarded = [{ guard: "isAlone", target: "#loan.endingAlone" }, { target: "#loan.revoking" }] as const;
const withdrawn = {
  release: { target: "revoking", description: "A request that is under way cannot be taken back." },
  discard: "revoking",
} as const;

/**
 * A session's use of an agent process. While it is tagged `occupying` it takes one of the
 * process's turns, so that the process is neither lent to another session nor evicted.
 */
export const loanMachine = setup({
  types: {
    context: {} as LoanContext,
    events: {} as LoanEvent,
    input: {} as Omit<LoanContext, "overdue">,
    tags: {} as "occupying" | "background",
  },
  actors: {
    awaitProcess: fromPromise(async () => {}),
    openConversation: fromPromise(async () => {}),
    applySettings: fromPromise(async () => {}),
    hasBackgroundWork: fromPromise(async () => false),
    closeConversation: fromPromise(async () => {}),
    reopenConversation: fromPromise(async () => {}),
    endConversation: fromPromise(async () => {}),
    endProcess: fromPromise(async () => {}),
  },
  actions: { reviewWait: effect(), recordOverdue: assign((_, overdue: LoanContext["overdue"]) => ({ overdue })) },
  guards: {
    foundWork: (_, found: boolean) => found,
    isAlone: ({ event }) => event.type === "discard" && event.isAlone,
  },
  delays: {
    startDeadline: ({ context }) => context.startDeadline,
    poolDeadline: ({ context }) => context.poolDeadline,
    releaseDeadline: RELEASE_DEADLINE,
    workCheckInterval: WORK_CHECK_INTERVAL,
  },
}).createMachine({
  id: "loan",
  context: ({ input }) => ({ ...input, overdue: undefined }),
  initial: "waiting",
  on: { ...ignore("it is in line no longer", "starved"), ...ignore("only a resting session moves", "move") },
  states: {
    waiting: {
      description: "In line for a process, which a turn that ends or a start that finishes will free.",
      after: { poolDeadline: { target: "waiting", reenter: true, actions: "reviewWait" } },
      on: {
        placed: "opening",
        starved: { target: "closed", actions: { type: "recordOverdue", params: "waiting" } },
        release: "closed",
        discard: "closed",
        ...ignore("it has no process yet", "claim", "rest"),
      },
    },
    opening: {
      tags: "occupying",
      initial: "awaitingProcess",
      states: {
        awaitingProcess: {
          ...boundedBy("process"),
          invoke: { src: "awaitProcess", onDone: "loading", onError: "#loan.revoking" },
          on: {
            placed: { target: "awaitingProcess", reenter: true, description: "A running process has come free." },
            release: "#loan.releasing",
          },
        },
        loading: {
          invoke: { src: "openConversation", onDone: "configuring", onError: "#loan.releasing" },
          after: { startDeadline: { target: "#loan.revoking", actions: { type: "recordOverdue", params: "loading" } } },
        },
        configuring: {
          invoke: { src: "applySettings", onDone: "#loan.held", onError: "#loan.releasing" },
          after: {
            startDeadline: { target: "#loan.revoking", actions: { type: "recordOverdue", params: "configuring" } },
          },
        },
      },
      on: { ...withdrawn, ...ignore("it is opening", "placed", "claim", "rest") },
    },
    held: {
      initial: "claimed",
      states: {
        claimed: {
          tags: "occupying",
          ...boundedBy("runLoop"),
          on: {
            rest: [
              { guard: { type: "foundWork", params: ({ event }) => event.hasBackgroundWork }, target: "background" },
              { target: "resting" },
            ],
            ...ignore("it is claimed already", "claim"),
          },
        },
        background: {
          description: "A tool has left something running, which a move or an eviction would end.",
          tags: ["occupying", "background"],
          initial: "working",
          states: {
            working: { after: { workCheckInterval: "looking" } },
            looking: {
              invoke: {
                src: "hasBackgroundWork",
                onDone: [
                  { guard: { type: "foundWork", params: ({ event }) => event.output }, target: "working" },
                  { target: "#resting" },
                ],
                onError: "working",
              },
              after: { workCheckInterval: "working" },
            },
          },
        },
        resting: {
          id: "resting",
          ...rests("the session gives it up when it has been idle for long enough"),
          on: { move: "#loan.moving" },
        },
      },
      on: {
        claim: ".claimed",
        release: "releasing",
        discard: discarded,
        ...ignore("it has its process", "placed"),
        ...ignore("no turn is running", "rest"),
      },
    },
    moving: {
      description: "An idle session changes its process. If that fails, its next turn takes out a new loan.",
      initial: "leaving",
      states: {
        leaving: {
          invoke: { src: "closeConversation", onDone: "arriving", onError: "#loan.revoking" },
          after: { releaseDeadline: "#loan.revoking" },
        },
        arriving: {
          invoke: { src: "reopenConversation", onDone: "#resting", onError: "#loan.releasing" },
          after: { startDeadline: "#loan.revoking" },
        },
      },
      on: { ...withdrawn, ...ignore("a turn waits for the end of the move", "placed", "claim", "rest") },
    },
    endingAlone: {
      description: "The conversation and its commands are ended, and the process's other turns go on.",
      invoke: { src: "endConversation", onDone: "closed", onError: "revoking" },
      after: { releaseDeadline: "revoking" },
      on: ignore("it is being ended", "placed", "claim", "rest", "release", "discard"),
    },
    releasing: {
      invoke: { src: "closeConversation", onDone: "closed", onError: "revoking" },
      after: { releaseDeadline: "revoking" },
      on: { discard: "revoking", ...ignore("it is being handed back", "placed", "claim", "rest", "release") },
    },
    revoking: {
      ...boundedBy("process"),
      invoke: { src: "endProcess", onDone: "closed", onError: "closed" },
      on: ignore("its process is being ended", "placed", "claim", "rest", "release", "discard"),
    },
    closed: { type: "final" },
  },
});

/** The state, in the pool's words. `matches` would parse its argument at each of the pool's many looks. */
export function activityOf({ status, value }: SnapshotFrom<typeof loanMachine>): LoanFacts["activity"] {
  if (status !== "active") return "leaving";
  if (typeof value === "string") return value === "waiting" ? "opening" : "leaving";
  if (!("held" in value)) return "moving" in value ? "moving" : "opening";
  return value.held === "claimed" ? "turn" : value.held === "resting" ? "resting" : "background";
}
