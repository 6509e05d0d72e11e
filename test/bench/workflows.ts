import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { acpxFile, ECHO } from "./contenders.js";
import { runIn } from "./daemon.js";
import { childrenCpu, heapBytes, idleShare, median, timed } from "./measure.js";
import { against, apart, detail, figure, QUICK, type Section, scratch } from "./section.js";

const [MANY, LONG] = QUICK ? [1000, 1000] : [10_000, 10_000];
/** As many steps as take each contender a few seconds. */
const STEPS = { agent: { holdfast: 3000, acpx: 10 }, plain: { holdfast: 5000, acpx: 200 } };

const own = (path: string) => JSON.stringify(import.meta.resolve(path));

/** A program for each contender that takes `count` steps in a loop, and prints how many it took. */
const PROGRAMS = {
  holdfast: (kind: string, count: number) => ({
    text: `import { createSystem } from ${own("#dist/src/index.js")};
import { steps } from ${own("#dist/src/workflow.js")};
import { assign, fromPromise, setup } from ${own("xstate")};
const machine = setup({ actors: { agent: steps.prompt, plain: fromPromise(async () => 1) } }).createMachine({
  context: { n: 0 },
  output: ({ context }) => context.n,
  initial: "step",
  states: {
    step: {
      invoke: {
        src: "${kind}",
        input: { session: "main", text: "hello" },
        onDone: { target: "next", actions: assign(({ context }) => ({ n: context.n + 1 })) },
      },
    },
    next: { always: [{ guard: ({ context }) => context.n < ${count}, target: "step" }, "end"] },
    end: { type: "final" },
  },
});
const system = await createSystem({ stateDir: "state", agents: { echo: ${JSON.stringify(ECHO)} }, workflows: { loop: { machine, maxPrompts: ${count} } } });
const { output } = await system.workflows.wait((await system.workflows.start("loop")).id);
await system.close();
console.log("steps:" + output);`,
    args: (file: string) => [file],
  }),
  acpx: (kind: string, count: number) => ({
    text: `import { acp, compute, defineFlow } from ${JSON.stringify(acpxFile("flows.js"))};
let n = 0;
const next = () => ({ route: ++n < ${count} ? "step" : "end" });
export default defineFlow({
  name: "loop",
  startAt: "step",
  nodes: {
    step: ${kind === "agent" ? 'acp({ prompt: () => "hello", parse: next })' : "compute({ run: next })"},
    end: compute({ run: () => "steps:" + n }),
  },
  edges: [{ from: "step", switch: { on: "$.route", cases: { step: "step", end: "end" } } }],
});`,
    args: (file: string) => [
      acpxFile("cli.js"),
      "--agent",
      [ECHO.command, ...ECHO.args].join(" "),
      "flow",
      "run",
      file,
    ],
  }),
};

/** CPU for one step, agents included: the difference between a long flow and one of a single step. */
export async function stepCost(contender: string, kind: string) {
  async function cost(count: number) {
    const home = scratch();
    const { text, args } = PROGRAMS[contender](kind, count);
    writeFileSync(join(home, "loop.flow.mjs"), text);
    const before = childrenCpu();
    const output = await runIn(home, ...args(join(home, "loop.flow.mjs")));
    if (!output.includes(`steps:${count}`)) throw new Error(`The flow did not take ${count} steps: ${output}`);
    return childrenCpu() - before;
  }
  const count = STEPS[kind][contender];
  return ((await cost(count + 1)) - (await cost(1))) / count;
}

async function starter(config: object, actors = {}, stateDir = scratch()) {
  const [{ createSystem }, { setup }] = await Promise.all([import("#dist/src/index.js"), import("xstate")]);
  const machine = setup({ actors }).createMachine(config);
  return () => createSystem({ stateDir, workflows: { w: { machine } } });
}

export async function waiting() {
  const states = { waiting: { after: { 86400000: "end" }, on: { go: "end" } }, end: { type: "final" } };
  const start = await starter({ context: ({ input }) => input, initial: "waiting", states });
  let system = await start();
  for (let done = 0; done < MANY; done += 100)
    await Promise.all(Array.from({ length: 100 }, () => system.workflows.start("w", { input: { task: "hello" } })));
  await system.close();
  const before = heapBytes();
  const { wall: restart } = await timed(async () => (system = await start()));
  const kilobytes = (heapBytes() - before) / MANY / 1000;
  const idle = await idleShare(QUICK ? 0 : 20_000);
  await system.close();
  return { restart, kilobytes, idle };
}

/** The first run warms the process up, so that the early steps of the second are not the compiler's. */
export async function long() {
  const { fromPromise } = await import("xstate");
  let marks = [];
  const mark = fromPromise(async () => marks.push(process.cpuUsage()));
  const again = { guard: ({ event }) => event.output <= LONG + 100, target: "step", reenter: true };
  const states = { step: { invoke: { src: "mark", onDone: [again, "end"] } }, end: { type: "final" } };
  const system = await (await starter({ initial: "step", states }, { mark }))();
  for (const _ of ["warming", "measured"]) {
    marks = [];
    const { state } = await system.workflows.wait((await system.workflows.start("w")).id);
    if (state !== "done") throw new Error(`The run ended as ${state}.`);
  }
  await system.close();
  const cpu = (at: number) => (marks[at].user + marks[at].system) / 1000;
  const around = (step: number) =>
    median(Array.from({ length: 198 }, (_, at) => cpu(step - 98 + at) - cpu(step - 99 + at)));
  return { early: around(100), late: around(LONG) };
}

export const workflows: Section = {
  name: "workflows",
  title: "Workflows",
  run() {
    function compared(label: string, kind: string, target: number) {
      const [ours, theirs] = ["holdfast", "acpx"].map((contender) =>
        apart(import.meta.url, "stepCost", [contender, kind]),
      );
      return [label, ours, theirs, against(`1/${target} of acpx`, ours * target <= theirs)];
    }
    const steps = [
      compared("CPU for an agent step (ms)", "agent", 100),
      compared("CPU for a step without an agent (ms)", "plain", 5),
    ];
    const { early, late } = apart(import.meta.url, "long");
    const { restart, kilobytes, idle } = apart(import.meta.url, "waiting");
    return [
      ["Measure", "Holdfast", "acpx's flows", "Target"],
      ...steps,
      ["CPU for step 100 of a run (ms)", early, "", ""],
      [`CPU for step ${figure(LONG)} (ms)`, late, "", against("within a fifth of step 100", late <= 1.2 * early)],
      [`CPU while ${figure(MANY)} runs wait for timers (% of a core)`, idle, "", against("under 0.1", idle < 0.1)],
      detail(["Heap for each (kB)", kilobytes, "", ""]),
      detail(["A start with them stored (ms)", restart, "", ""]),
    ];
  },
};
