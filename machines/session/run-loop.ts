import { assign, fromPromise, setup } from "xstate";
import { boundedBy, effect, ignore, rests } from "../declare.js";
import type { Timeouts } from "../options.js";
import { formatDuration } from "../values.js";
import type { RunFailure } from "./context.js";
import type { WatchdogLimit } from "./outcome.js";

export interface RunLoopContext {
  timeouts: Timeouts;
  /** Time charged to the agent before its latest question. Waiting for a person is never charged. */
  worked: number;
  /** Why the loop itself is stopping the run. */
  failure: RunFailure | undefined;
}

export type RunLoopEvent =
  /** `worked` is the time that the run has taken under earlier hosts. */
  | { type: "start"; timeouts: Timeouts; worked?: number | undefined }
  /** Something real happened: text, a thought, a plan, or a change in a tool call. Usage figures are not progress. */
  | { type: "progress"; usingTool: boolean }
  | { type: "asked"; worked: number }
  /** The run's last open question was settled. */
  | { type: "answered"; usingTool: boolean }
  | { type: "overflow"; limit: number | "memory" }
  | { type: "cancel" }
  | { type: "ended" }
  | { type: "close" };

const STALLS: Record<WatchdogLimit, string> = {
  silence: "The agent was silent for",
  toolSilence: "A tool call showed no progress for",
  turn: "The turn had not ended after",
};

const stall = (params: WatchdogLimit) =>
  ({ target: "#runLoop.cancelling", actions: { type: "recordStall", params } }) as const;

/** Decides how one run ends: by the agent's answer, by a cancel, by the watchdog, or by force. */
export const runLoopMachine = setup({
  types: { context: {} as RunLoopContext, events: {} as RunLoopEvent, input: {} as Timeouts },
  actors: { discardLoan: fromPromise(async () => {}) },
  actions: {
    sendPrompt: effect(),
    askAgentToStop: effect(),
    withdrawQuestions: effect(),
    report: effect<{ forced: boolean }>(),
    abandonLoan: effect(),
    storeActivity: effect(),
    noteAlreadyStopping: effect(),
    reset: assign(({ event }) =>
      event.type === "start" ? { timeouts: event.timeouts, worked: event.worked ?? 0, failure: undefined } : {},
    ),
    recordWork: assign(({ event }) => (event.type === "asked" ? { worked: event.worked } : {})),
    recordStall: assign({
      failure: ({ context }, limit: WatchdogLimit) => ({
        reason: "stalled" as const,
        limit,
        message: `${STALLS[limit]} ${formatDuration(context.timeouts[limit])} (timeouts.${limit}), so the turn was stopped.`,
      }),
    }),
    recordOverflow: assign({
      failure: (_, limit: number | "memory") => ({
        reason: "reply_too_large" as const,
        message:
          limit === "memory"
            ? "The output took more than its share of the heap, so the turn was stopped. Node.js's --max-old-space-size allows more."
            : `The output passed ${limit} characters (limits.replySize), so the turn was stopped.`,
      }),
    }),
  },
  guards: { isUsingTool: ({ event }) => "usingTool" in event && event.usingTool },
  delays: {
    silence: ({ context }) => context.timeouts.silence,
    toolSilence: ({ context }) => context.timeouts.toolSilence,
    restOfTurn: ({ context }) => Math.max(0, context.timeouts.turn - context.worked),
    cancelGrace: ({ context }) => context.timeouts.cancelGrace,
    killDeadline: ({ context }) => context.timeouts.control,
    lull: 2000,
    longestActivity: 60_000,
  },
}).createMachine({
  id: "runLoop",
  context: ({ input }) => ({ timeouts: input, worked: 0, failure: undefined }),
  initial: "idle",
  states: {
    idle: {
      initial: "quiet",
      states: {
        quiet: { ...rests("no prompt is with the agent"), on: { progress: "background" } },
        background: {
          description: "The agent speaks unprompted. That is activity of its own, and part of no turn.",
          exit: "storeActivity",
          after: { longestActivity: "quiet" },
          initial: "speaking",
          states: {
            speaking: {
              after: { lull: "#runLoop.idle.quiet" },
              on: { progress: { target: "speaking", reenter: true } },
            },
          },
        },
      },
      on: {
        start: { target: "running", actions: "reset" },
        overflow: ".quiet",
        close: "closed",
        ...ignore("nothing is running", "cancel", "ended"),
        ...ignore("a question between runs keeps its own deadline", "asked", "answered"),
      },
    },

    running: {
      entry: "sendPrompt",
      exit: "withdrawQuestions",
      initial: "working",
      states: {
        working: {
          after: { restOfTurn: stall("turn") },
          initial: "thinking",
          states: {
            thinking: { after: { silence: stall("silence") } },
            tool: { after: { toolSilence: stall("toolSilence") } },
          },
          on: {
            progress: [{ guard: "isUsingTool", target: ".tool" }, { target: ".thinking" }],
            asked: { target: "permission", actions: "recordWork" },
            ...ignore("no question is open", "answered"),
          },
        },
        permission: {
          ...boundedBy("question"),
          on: {
            answered: [{ guard: "isUsingTool", target: "working.tool" }, { target: "working.thinking" }],
            ...ignore("a person is being waited for, not the agent", "progress", "asked"),
          },
        },
      },
      on: {
        ended: { target: "idle", actions: { type: "report", params: { forced: false } } },
        cancel: "cancelling",
        overflow: { target: "cancelling", actions: { type: "recordOverflow", params: ({ event }) => event.limit } },
        close: { target: "closed", actions: "abandonLoan" },
        ...ignore("one run at a time", "start"),
      },
    },

    cancelling: {
      initial: "asked",
      states: {
        asked: {
          entry: "askAgentToStop",
          after: { cancelGrace: "forcing" },
          on: { ended: { target: "#runLoop.idle", actions: { type: "report", params: { forced: false } } } },
        },
        forcing: {
          invoke: {
            src: "discardLoan",
            onDone: { target: "#runLoop.idle", actions: { type: "report", params: { forced: true } } },
          },
          after: { killDeadline: { target: "#runLoop.idle", actions: { type: "report", params: { forced: true } } } },
          on: ignore("the process is being ended all the same", "ended"),
        },
      },
      on: {
        cancel: { actions: "noteAlreadyStopping" },
        close: { target: "closed", actions: "abandonLoan" },
        ...ignore("nothing extends the grace", "progress", "asked", "answered", "overflow"),
        ...ignore("one run at a time", "start"),
      },
    },

    closed: { type: "final" },
  },
});
