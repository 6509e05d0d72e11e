import { fromPromise, setup } from "xstate";
import { boundedBy, effect, ignore, rests } from "../declare.js";

export type LeaderEvent =
  /** A renewal of the lease has found that this node leads. Each renewal says so again. */
  | { type: "elected" }
  /** The lease is about to go. */
  | { type: "deposed" }
  | { type: "close" };

/** Whether this node runs what a cluster needs exactly once. A term lasts as long as the lease that it began under. */
export const leaderMachine = setup({
  types: { events: {} as LeaderEvent },
  actors: { beginTerm: fromPromise(async () => {}), endTerm: fromPromise(async () => {}) },
  actions: { abortTerm: effect() },
}).createMachine({
  id: "leader",
  initial: "idle",
  states: {
    idle: {
      ...rests("another node leads"),
      on: { elected: "running", close: "closed", ...ignore("it does not lead", "deposed") },
    },
    running: {
      ...boundedBy("node"),
      initial: "beginning",
      states: { beginning: { invoke: { src: "beginTerm", onDone: "leading" } }, leading: {} },
      on: {
        deposed: { target: "cancelling", actions: "abortTerm" },
        close: "stopping",
        ...ignore("it leads already", "elected"),
      },
    },
    cancelling: {
      description: "The term ends without an orderly stop, which would go on talking to the platforms.",
      ...boundedBy("child"),
      invoke: { src: "endTerm", onDone: "idle" },
      on: { close: "stopping", ...ignore("the earlier term has to end first", "elected", "deposed") },
    },
    stopping: {
      ...boundedBy("child"),
      invoke: { src: "endTerm", onDone: "closed" },
      on: { deposed: { actions: "abortTerm" }, ...ignore("it is stopping", "elected", "close") },
    },
    closed: { type: "final" },
  },
});
