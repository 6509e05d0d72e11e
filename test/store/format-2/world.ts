import { steps } from "holdfast/workflow";
import { assign, setup } from "xstate";
import { createWorld as formatOneWorld } from "../format-1/world.js";

const keep = (field: string, pick) => assign(({ event }) => ({ [field]: pick(event.output) }));

const ship = setup({ actors: steps }).createMachine({
  context: ({ input }) => input,
  output: ({ context }) => context,
  initial: "working",
  states: {
    working: {
      invoke: {
        src: "prompt",
        input: ({ context }) => ({ session: "author", text: context.task }),
        onDone: { target: "asking", actions: keep("work", ({ answer }) => answer) },
      },
    },
    asking: {
      after: { 3600000: "done" },
      invoke: {
        src: "question",
        input: ({ context }) => ({ message: `Ship ${context.task}?` }),
        onDone: { target: "done", actions: keep("by", ({ by }) => by.kind) },
      },
    },
    done: { type: "final" },
  },
});

/** The world of format 1, with an agent that delegates and asks, a workflow, and `[notify]`. */
export function createWorld(cwd: string, hooks = {}) {
  const world = formatOneWorld(cwd, hooks);
  const { agents, platforms } = world.options;

  async function* run(turn) {
    if (turn.prompt.startsWith("conduct")) await turn.delegate("spawn", { name: "helper", prompt: "long task" });
    if (turn.prompt === "ask") await turn.ask({ title: "Deploy", kind: "execute", command: "deploy" });
    yield { type: "usage", usage: { inputTokens: 7, outputTokens: 3 } };
    yield* agents.coder.run(turn);
  }

  const options = {
    ...world.options,
    agents: { coder: { run } },
    sessions: { boss: { cwd, delegate: true, budget: { tokens: 1000 } } },
    platforms: { phone: { ...platforms.phone, owners: ["owner"] } },
    notify: { platform: "phone", chat: "notices", after: "1h" },
    workflows: { ship: { machine: ship, budget: { tokens: 500 } } },
    schedules: { nightly: { at: "2200-01-01T00:00:00Z", workflow: "ship", prompt: "scheduled", cwd, deadline: "1d" } },
  };
  return Object.assign(world, { options });
}
