import { assign, fromPromise, setup } from "xstate";
import { boundedBy, effect, ignore } from "../declare.js";

export interface DelegationContext {
  /** A child works on a task, or a task is being given. */
  hasWork: boolean;
  /** A result waits to be reported. */
  hasResults: boolean;
  /** The parent is idle, or has just ended a turn. */
  isParentFree: boolean;
}

/** What the store says was under way. */
export type Unfinished = "closing" | "stopping" | "reading" | undefined;

export type DelegationInput = DelegationContext & { unfinished: Unfinished };

export type DelegationEvent =
  | ({ type: "changed" } & DelegationContext)
  /** The parent was cancelled or reset. */
  | { type: "cancel" }
  | { type: "parent.closed" }
  | { type: "close" };

const step = () => fromPromise<void>(async () => {});
const overdue = { deadline: { target: "closed", actions: "failOverdue" } } as const;

/**
 * One session's dealings with its children. A task is stored before its prompt is sent, and a report's id before the
 * report is, so that the next actor can ask the sessions what has happened, and repeats nothing.
 */
export const delegationMachine = setup({
  types: { context: {} as DelegationInput, events: {} as DelegationEvent, input: {} as DelegationInput },
  actors: { report: step(), awaitReading: step(), stopChildren: step(), closeDescendants: step() },
  actions: {
    failOverdue: effect(),
    unload: effect(),
    record: assign(({ event }) =>
      event.type === "changed"
        ? { hasWork: event.hasWork, hasResults: event.hasResults, isParentFree: event.isParentFree }
        : {},
    ),
    forgetUnfinished: assign({ unfinished: undefined }),
  },
  guards: {
    was: ({ context }, state: Unfinished) => context.unfinished === state,
    isOwed: ({ context }) => context.hasWork || context.hasResults,
    isSettled: ({ context }) => !context.hasWork && !context.hasResults,
    mayReport: ({ context }) => context.hasResults && context.isParentFree,
  },
  delays: { deadline: 120_000, linger: 60_000 },
}).createMachine({
  id: "delegation",
  context: ({ input }) => input,
  initial: "restoring",
  on: {
    changed: { actions: "record" },
    cancel: ".stopping",
    "parent.closed": ".closing",
    close: { description: "the next start takes it up again", target: ".closed" },
  },
  states: {
    restoring: {
      exit: "forgetUnfinished",
      always: [
        { guard: { type: "was", params: "closing" }, target: "closing" },
        { guard: { type: "was", params: "stopping" }, target: "stopping" },
        { guard: { type: "was", params: "reading" }, target: "reading" },
        { target: "idle" },
      ],
    },
    idle: {
      always: { guard: "isOwed", target: "waiting" },
      after: { linger: { target: "closed", actions: "unload" } },
    },
    waiting: {
      description: "Results gather while the parent is busy, so they never interrupt it, and they go together.",
      ...boundedBy("runLoop"),
      always: [
        { guard: "mayReport", target: "reporting" },
        { guard: "isSettled", target: "idle" },
      ],
    },
    reporting: { invoke: { src: "report", onDone: "reading" }, after: overdue },
    reading: {
      description: "A task lasts until the parent has read its result, since the parent has not finished before.",
      ...boundedBy("runLoop"),
      invoke: { src: "awaitReading", onDone: "idle" },
    },
    stopping: {
      invoke: { src: "stopChildren", onDone: "idle" },
      after: overdue,
      on: { cancel: { target: "stopping", reenter: true } },
    },
    closing: {
      invoke: { src: "closeDescendants", onDone: { target: "closed", actions: "unload" } },
      after: overdue,
      on: ignore("everything below is being closed", "cancel", "parent.closed"),
    },
    closed: { type: "final" },
  },
});
