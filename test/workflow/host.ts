import { createTestHost, settle } from "holdfast/testing";
import { steps } from "holdfast/workflow";
import { onTestFinished } from "vitest";
import { assign, setup } from "xstate";

/** A chart over the built-in steps, whose context begins as its input and is its output. */
export const chart = (config, { actors = {}, ...implementations } = {}) =>
  setup({ actors: { ...steps, ...actors }, ...implementations }).createMachine({
    id: "w",
    context: ({ input }) => ({ ...input }),
    output: ({ context }) => context,
    initial: config.type === "parallel" ? undefined : Object.keys(config.states)[0],
    ...config,
  });

export const END = { end: { type: "final" } };

/** Keeps a step's output, or its error, in the context. */
export const keep = (field, pick = (result) => result) =>
  assign(({ event }) => ({ [field]: pick("error" in event ? event.error : event.output) }));

/** A state that prompts the session `a`, and keeps the answer under the prompt's text. */
export const prompting = (text, target, { onError = undefined, ...input } = {}) => ({
  invoke: {
    id: text,
    src: "prompt",
    input: { session: "a", text, ...input },
    onDone: { target, actions: keep(text, ({ answer }) => answer) },
    onError,
  },
});

/** One step, whose output or error ends the run. */
export const single = (src, input, implementations = {}) =>
  chart(
    {
      states: {
        working: {
          invoke: {
            src,
            input,
            onDone: { target: "end", actions: keep("output") },
            onError: { target: "end", actions: keep("error") },
          },
        },
        ...END,
      },
    },
    implementations,
  );

/** A host with the workflow `w`. `begin` starts the run `r`, and `end` lets time pass until that has ended. */
export async function hostWith(machine, workflow = {}, options = {}) {
  const host = await createTestHost({ workflows: { w: { machine, ...workflow } }, ...options });
  onTestFinished(() => host.stop());
  return Object.assign(host, {
    async begin(input = {}, more = {}) {
      const run = await host.system.workflows.start("w", { id: "r", input, ...more });
      await settle();
      return run;
    },
    status: async (id = "r") => {
      await settle();
      return host.system.workflows.status(id);
    },
    end: (id = "r") => host.clock.until(host.system.workflows.wait(id)),
    recode: (machine) => host.restart({ workflows: { w: { machine, ...workflow } } }),
  });
}
