import { assign, fromPromise, setup } from "xstate";
import { effect, ignore } from "../declare.js";
import { messageOf } from "../errors.js";
import { hookFailed, overdue } from "./commands.js";
import type { RunChange, RunRecord } from "./records.js";
import { type StopCause, stoppedBy } from "./rules.js";

export interface RunContext {
  run: RunRecord;
  hasGate: boolean;
  hasPromptHook: boolean;
  hasResultHook: boolean;
  hookDeadline: number;
  deadline: number;
  /** What a restart has left of the deadline. */
  timeLeft: number;
  stopDeadline: number;
}

export type RunEvent =
  | { type: "cancel" }
  /** Wall time has jumped, and the deadline now counts from another moment. */
  | { type: "wake"; countsFrom: number }
  | { type: "close" };

/** Each step reads the run as it stands, and returns what it adds to it. */
const step = () => fromPromise<RunChange, RunRecord>(async () => ({}));

const current = ({ context }: { context: RunContext }) => context.run;
const record = { type: "record", params: ({ event }: { event: { output: RunChange } }) => event.output } as const;
const recordError = { type: "recordError", params: ({ event }: { event: { error: unknown } }) => event.error } as const;

const TIDYING = "#scheduledRun.tidying";
const unlessOver = { guard: { type: "concludes", params: record.params }, target: TIDYING, actions: record } as const;
const goTo = (target: string) => ({ target, actions: record }) as const;

/** A step that fails ends the run. */
const perform = <const Source extends string, const Next>(src: Source, onDone: Next) =>
  ({ src, input: current, onDone, onError: { target: TIDYING, actions: recordError } }) as const;

/**
 * One run of a schedule, under one deadline. Whatever it is about to make is named on disk first,
 * so that a later actor can find the turn again, or clear away a start that was cut short.
 */
export const scheduledRunMachine = setup({
  types: { context: {} as RunContext, events: {} as RunEvent, input: {} as RunContext },
  actors: {
    findTurn: step(),
    plan: step(),
    commit: step(),
    runPromptHook: step(),
    prepare: step(),
    send: step(),
    awaitTurn: step(),
    runGate: step(),
    stop: step(),
    tidy: step(),
    runResultHook: step(),
  },
  actions: {
    storeRun: effect(),
    storeOpenRun: effect<RunRecord>(),
    report: effect(),
    record: assign(({ context }, change: RunChange) => ({ run: { ...context.run, ...change } })),
    recordError: assign(({ context }, error: unknown) => ({
      run: { ...context.run, outcome: "failed" as const, reason: codeOf(error), message: messageOf(error) },
    })),
    recordOverduePromptHook: assign(({ context }) => ({
      run: { ...context.run, ...hookFailed(overdue("prompt hook", context.hookDeadline)) },
    })),
    recordOverdueResultHook: assign(({ context }) => ({
      run: { ...context.run, hookError: overdue("result hook", context.hookDeadline) },
    })),
    recordResultHookError: assign(({ context }, error: unknown) => ({
      run: { ...context.run, hookError: `The result hook could not be run: ${messageOf(error)}` },
    })),
    recordStop: assign(({ context }, cause: StopCause) => ({
      run: { ...context.run, ...stoppedBy(cause, context.deadline) },
    })),
  },
  guards: {
    isConcluded: ({ context }) => context.run.outcome !== undefined,
    wasBegun: ({ context }) => context.run.state === "running",
    concludes: (_, change: RunChange) => change.outcome !== undefined,
    foundTurn: (_, change: RunChange) => change.turn !== undefined,
    hasPromptHook: ({ context }) => context.hasPromptHook,
    awaitsResultHook: ({ context }) => context.hasResultHook && context.run.outcome !== "skipped",
    awaitsGate: ({ context }, change: RunChange) => context.hasGate && change.outcome === "completed",
  },
  delays: {
    deadline: ({ context }) => context.timeLeft,
    stopDeadline: ({ context }) => context.stopDeadline,
    hookDeadline: ({ context }) => context.hookDeadline,
    tidyDeadline: 300_000,
  },
}).createMachine({
  id: "scheduledRun",
  context: ({ input }) => input,
  initial: "restoring",
  on: {
    close: { description: "the next start takes it up again", target: ".closed" },
    ...ignore("the run's deadline no longer counts", "wake"),
  },
  states: {
    restoring: {
      always: [
        { guard: "isConcluded", target: "cancelling" },
        { guard: "wasBegun", target: "running.finding" },
        { target: "running" },
      ],
    },
    running: {
      initial: "planning",
      after: { deadline: { target: "cancelling", actions: { type: "recordStop", params: "deadline" } } },
      on: {
        cancel: { target: "cancelling", actions: { type: "recordStop", params: "cancel" } },
        wake: {
          description: "this timer skips the sleep by itself, but the next actor's has to be told",
          actions: [
            { type: "record", params: ({ event: { countsFrom } }) => ({ countsFrom }) },
            // A stored outcome is final, and a gate may still overturn the turn's.
            { type: "storeOpenRun", params: ({ context }) => ({ ...context.run, outcome: undefined }) },
          ],
        },
      },
      states: {
        finding: {
          description: "A prompt that was accepted is never sent again. A start that sent none is undone and repeated.",
          invoke: perform("findTurn", [
            unlessOver,
            { guard: { type: "foundTurn", params: record.params }, target: "prompting" },
            goTo("planning"),
          ]),
        },
        planning: { invoke: perform("plan", [unlessOver, goTo("recording")]) },
        recording: {
          entry: "storeRun",
          invoke: perform("commit", [{ guard: "hasPromptHook", target: "screening" }, { target: "preparing" }]),
        },
        screening: {
          description: "Before anything is made, so that a veto costs no worktree and no agent.",
          invoke: perform("runPromptHook", [unlessOver, { target: "preparing" }]),
          after: { hookDeadline: { target: TIDYING, actions: "recordOverduePromptHook" } },
        },
        preparing: { invoke: perform("prepare", goTo("binding")) },
        binding: { entry: "storeRun", invoke: perform("commit", goTo("sending")) },
        sending: { invoke: perform("send", goTo("prompting")) },
        prompting: {
          invoke: perform("awaitTurn", [
            { guard: { type: "awaitsGate", params: record.params }, ...goTo("checking") },
            goTo(TIDYING),
          ]),
        },
        checking: { invoke: perform("runGate", goTo(TIDYING)) },
      },
    },
    cancelling: {
      entry: "storeRun",
      invoke: { src: "stop", input: current, onDone: { target: "tidying", actions: record }, onError: "tidying" },
      after: { stopDeadline: "tidying" },
      on: ignore("it is being stopped", "cancel"),
    },
    tidying: {
      description: "The verdict is on disk before what it rests on is removed.",
      entry: "storeRun",
      invoke: { src: "tidy", input: current, onDone: goTo("tidied"), onError: "tidied" },
      after: { tidyDeadline: "tidied" },
      on: ignore("it is over", "cancel"),
    },
    tidied: { always: [{ guard: "awaitsResultHook", target: "telling" }, { target: "ended" }] },
    telling: {
      description: "The result hook only observes: whatever becomes of it, the outcome stands.",
      entry: "storeRun",
      invoke: {
        src: "runResultHook",
        input: current,
        onDone: goTo("ended"),
        onError: { target: "ended", actions: { type: "recordResultHookError", params: recordError.params } },
      },
      after: { hookDeadline: { target: "ended", actions: "recordOverdueResultHook" } },
      on: {
        cancel: {
          target: "ended",
          actions: { type: "record", params: { hookError: "The result hook was cancelled." } },
        },
      },
    },
    ended: { entry: "report", always: "closed" },
    closed: { type: "final" },
  },
});

function codeOf(error: unknown): string {
  const { name, code } = (error ?? {}) as { name?: string; code?: string };
  return name === "HoldfastError" && code ? code : "start_failed";
}
