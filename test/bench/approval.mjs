// A workflow that waits. After `reject` its step fails, and after a retry it waits again.
import { randomUUID } from "node:crypto";
import { fromPromise, setup } from "xstate";

const tried = new Set();

const undo = fromPromise(async ({ input }) => {
  if (tried.has(input)) return;
  tried.add(input);
  throw new Error("The first try fails.");
});

export default setup({ actors: { undo } }).createMachine({
  context: () => ({ key: randomUUID() }),
  initial: "waiting",
  states: {
    waiting: { on: { reject: "undoing" } },
    undoing: { invoke: { src: "undo", input: ({ context }) => context.key, onDone: "waiting" } },
  },
});
