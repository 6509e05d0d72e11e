import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import fc from "fast-check";
import { expect } from "vitest";
import { createHome, ECHO_AGENT } from "../cli/home.js";

/**
 * Each round has two prompts side by side, and then a timer. A prompt that was cut off is asked anew.
 * The run takes only the rounds that it is allowed, or it would outrun the kills while daemons start.
 */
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
  context: ({ input }) => ({ ...input, round: 0, allowed: 0, cutOff: 0, left: [], right: [] }),
  output: ({ context }) => context,
  initial: "held",
  states: {
    working: { type: "parallel", states: { left: branch("left"), right: branch("right") }, onDone: "resting" },
    resting: { after: { 20: { target: "held", actions: assign(({ context }) => ({ round: context.round + 1 })) } } },
    held: {
      on: { allow: { actions: assign({ allowed: ({ event }) => event.rounds }) } },
      always: [
        { guard: ({ context }) => context.round === context.rounds, target: "done" },
        { guard: ({ context }) => context.round < context.allowed, target: "working" },
      ],
    },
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

  const history = async (after, wait = 0) => (await home.http.get(`${run}/history?after=${after}&wait=${wait}`)).body;
  const met = { working: 0, resting: 0, held: 0, done: 0 };
  const moments = fc.sample(fc.record({ moves: fc.constantFrom(0, 0, 1, 2), ms: fc.nat(2) }), {
    seed,
    numRuns: kills,
    unbiased: true,
  });
  for (const [index, { moves, ms }] of moments.entries()) {
    let now = await status();
    for (; now.value !== "held"; now = await status()) {
      expect({ state: now.state, error: now.error }).toEqual({ state: "running" });
      await history(now.seq, 30_000);
    }
    await home.http.post(`${run}/events`, { type: "allow", rounds: Math.ceil(((index + 1) * rounds) / kills) });
    await history(now.seq + moves, 30_000);
    await pause(ms);
    daemon.child.kill("SIGKILL");
    await daemon.done;
    const killedBy = Date.now();
    daemon = await home.serve();
    const { value } = (await history(now.seq)).findLast(({ at }) => at <= killedBy);
    met[value.working ? "working" : value]++;
  }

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
