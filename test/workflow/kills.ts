import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import fc from "fast-check";
import { expect } from "vitest";
import { createHome, ECHO_AGENT } from "../cli/home.js";

/** Each round has two prompts side by side, and then a timer. A prompt that was cut off is asked anew. */
const WORKFLOW = `import { steps } from "holdfast/workflow";
import { assign, setup } from "xstate";

const branch = (session) => ({
  initial: "asking",
  states: {
    asking: {
      invoke: {
        src: "prompt",
        input: ({ context }) => ({ session, text: session + " " + context.round + " try " + context.cutOff }),
        onDone: {
          target: "answered",
          actions: assign(({ context, event }) => ({ [session]: [...context[session], event.output.answer.split(" try")[0]] })),
        },
        onError: {
          guard: ({ event }) => event.error.kind === "interrupted",
          target: "asking",
          reenter: true,
          actions: assign(({ context }) => ({ cutOff: context.cutOff + 1 })),
        },
      },
    },
    answered: { type: "final" },
  },
});

export default setup({ actors: steps }).createMachine({
  context: ({ input }) => ({ ...input, round: 0, cutOff: 0, left: [], right: [] }),
  output: ({ context }) => context,
  initial: "working",
  states: {
    working: { type: "parallel", states: { left: branch("left"), right: branch("right") }, onDone: "resting" },
    resting: { after: { 20: { target: "deciding", actions: assign(({ context }) => ({ round: context.round + 1 })) } } },
    deciding: { always: [{ guard: ({ context }) => context.round < context.rounds, target: "working" }, "released"] },
    released: { on: { end: "done" } },
    done: { type: "final" },
  },
});
`;

/** Kills a real daemon again and again during one run, and compares the run's output with its agent's journal. */
export async function killDuringRun(steps: number, kills: number, seed: number) {
  const home = createHome();
  const journal = join(home.root, "journal");
  const args = JSON.stringify([ECHO_AGENT, "--journal", journal]);
  writeFileSync(join(home.stateDir, "rounds.mjs"), WORKFLOW);
  home.configure(
    `[agents.echo]\ncommand = ${JSON.stringify(process.execPath)}\nargs = ${args}\n[workflows.rounds]\nfile = "rounds.mjs"\n`,
  );
  const run = "/v1/workflow-runs/r";
  const status = async () => (await home.http.get(run)).body;
  const rounds = steps / 2;
  let daemon = await home.serve();
  await home.http.post("/v1/workflows/rounds/runs", { id: "r", input: { rounds }, cwd: home.cwd });

  /** Resolves as soon as the run has stored a move beyond where it stands. */
  async function moved(now) {
    const { state, value, error, seq } = now;
    expect({ state, error }).toEqual({ state: "running" });
    if (value !== "released") await home.http.get(`${run}/history?after=${seq}&wait=30000`);
  }

  const met = { working: 0, resting: 0, released: 0 };
  for (const [index, ms] of fc.sample(fc.nat(8), { seed, numRuns: kills, unbiased: true }).entries()) {
    // Spread over the first four fifths, since the run also goes on while a daemon starts.
    let now = await status();
    for (; now.context.round < Math.floor((0.8 * index * rounds) / kills); now = await status()) await moved(now);
    await pause(ms);
    daemon.child.kill("SIGKILL");
    met[now.value.working ? "working" : now.value]++;
    await daemon.done;
    daemon = await home.serve();
  }
  for (let now = await status(); now.value !== "released"; now = await status()) await moved(now);
  await home.http.post(`${run}/events`, { type: "end" });

  const { state, output } = (await home.http.get(`${run}?wait=30000`)).body;
  const answers = (session) => Array.from({ length: rounds }, (_, round) => `${session} ${round}`);
  expect({ state, ...output }).toMatchObject({ state: "done", left: answers("left"), right: answers("right") });
  const requests = readFileSync(journal, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const prompts = requests.filter(({ method }) => method === "session/prompt").map(({ text }) => text);
  expect(prompts, "no prompt reached an agent twice").toEqual([...new Set(prompts)]);
  expect(prompts.length).toBeLessThanOrEqual(steps + output.cutOff);
  expect((await home.http.get("/v1/sessions")).body).toEqual([]);
  return { steps, kills, ...met, prompts: prompts.length, cutOff: output.cutOff };
}
