import { fromPromise, setup } from "xstate";
import { effect, ignore, rests } from "../declare.js";

export type PoolReviewEvent =
  /** A turn has begun or ended, or a process has changed. */
  | { type: "changed" }
  /** A session waits for a measurement. */
  | { type: "needed" }
  | { type: "close" };

/** Turns must not wait for a measurement that cannot be had. */
const unmeasured = { target: "reviewed", actions: ["keepLatestSizes", "rearrange"] } as const;

/** Measures the agents, closes what passes the budget and moves idle sessions, for as long as the pool is in use. */
export const poolReviewMachine = setup({
  types: { events: {} as PoolReviewEvent },
  actors: { measure: fromPromise(async () => {}) },
  actions: { keepLatestSizes: effect(), rearrange: effect() },
  delays: { interval: 1000, measureDeadline: 10_000 },
}).createMachine({
  id: "poolReview",
  initial: "reviewed",
  on: { close: ".closed" },
  states: {
    reviewed: {
      ...rests("nothing has changed since the latest review"),
      on: { changed: "due", needed: "measuring" },
    },
    due: {
      after: { interval: "measuring" },
      on: { needed: "measuring", ...ignore("a review is due already", "changed") },
    },
    measuring: {
      invoke: { src: "measure", onDone: { target: "reviewed", actions: "rearrange" }, onError: unmeasured },
      after: { measureDeadline: unmeasured },
      on: ignore("the review that follows asks again, if it has to", "changed", "needed"),
    },
    closed: { type: "final" },
  },
});
