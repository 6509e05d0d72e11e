import fc from "fast-check";
import { TestHost } from "holdfast/testing";
import { expect, test, vi } from "vitest";
import { startPool } from "../../actors/agent/pool.js";
import { LIMITS, Reference } from "../../src/testing/histories/reference.js";
import { histories } from "../../src/testing/histories/steps.js";
import { Machine } from "./surviving-agent.js";
import "./quiet.js";

// Without a real file operation, whose timing no seed could replay.
vi.mock("node:fs/promises", async (original) => ({
  ...(await original()),
  stat: async () => ({ isDirectory: () => true }),
}));

const { SEED = 1, RUNS = 40 } = process.env;
const CONTROLS = ["cancel", "pause", "play", "restart", "reset"];
const AGENTS = ["say", "ask", "end"];

async function rest() {
  for (let round = 0; round < 40; round++) await new Promise(setImmediate);
}

/** One session on a machine whose host is replaced, beside the reference model. */
class Handovers {
  readonly machine: Machine;
  readonly host: TestHost;
  readonly reference: Reference;
  /** The commit boundaries so far: one before each commit, and one after. */
  boundaries = 0;
  crashAt = 0;
  #isDown = true;

  constructor(steers: boolean) {
    this.machine = new Machine(steers);
    this.reference = new Reference(["a"], steers);
    const options = {
      agents: { one: { command: "simulated" } },
      limits: { queue: LIMITS.queue },
      reconnect: { stable: 0 },
    };
    this.host = new TestHost(options, {
      startPool: (scope, deps) => startPool(scope, { ...deps, ...this.machine.dependencies() }),
    });
  }

  async play(steps) {
    const { host, machine, reference } = this;
    try {
      await this.#start();
      await host.system.session("a");
      const boundary = () => ++this.boundaries === this.crashAt && this.#crash();
      host.disk.hooks = { before: boundary, after: boundary };
      for (const step of steps) {
        if (step.do === "crash") this.#crash();
        else if (step.do === "reboot") await this.#handOver();
        else await this.#take(step);
        if (step.do !== "crash" && step.do !== "reboot") reference.take(step);
        if (this.#isDown) {
          // The agent does not wait for its next host. What one does that will be ended is nothing to the model.
          const { retired, stalled } = this.#expected.run ?? {};
          const meanwhile = !retired && !stalled && step.meanwhile;
          if (meanwhile) await this.#take(meanwhile);
          await this.#start();
          // Whoever got no answer asks again.
          if (["send", "approve", "deny"].includes(step.do)) await this.#take(step, "again");
          reference.handOver();
          if (meanwhile) reference.take(meanwhile);
        }
        await this.#compare();
      }
      this.crashAt = 0;
      await host.stop();
      expect(machine.living, "a shutdown ends every agent").toEqual([]);
    } finally {
      this.#crash();
      await rest();
      await host.disk.close();
    }
  }

  get #expected() {
    return this.reference.sessions[0];
  }

  async #start() {
    this.#isDown = false;
    await this.host.start();
    await rest();
  }

  #crash() {
    this.#isDown = true;
    this.machine.loseHost();
    this.host.crash();
  }

  async #handOver() {
    await this.host.clock.until(this.host.system.close({ handOver: true }));
    this.#crash();
  }

  async #take(step, again?: "again") {
    const { host, machine } = this;
    const agent = machine.living.find(({ run }) => run);
    if (AGENTS.includes(step.do)) agent?.[step.do](step.as);
    else if (step.do === "wait") await host.clock.advance(step.ms);
    else {
      const session = await host.system.get("a");
      const id = `a${this.#expected.prompts.length + (again ? 0 : 1)}`;
      const [question] = (await session.status()).questions;
      if (step.do === "send") machine.tempers.set(id, step.temper);
      if (step.do === "send") session.send(`<${id}>`, { id, mode: step.mode }).catch(() => {});
      else if (CONTROLS.includes(step.do)) session[step.do]().catch(() => {});
      else if (question) session[step.do](question.id).catch(() => {});
    }
    await rest();
  }

  async #compare() {
    const { machine } = this;
    const session = await this.host.system.get("a");
    const { state, queue, questions } = await session.status();
    const turns = (await session.turns()).filter(({ outcome }) => outcome);
    const ends = turns.map(({ id, outcome: { kind, reason } }) => [id, reason ? `${kind}:${reason}` : kind]);
    const expected = this.#expected;
    expect({ state, queue, heard: machine.heard, asking: questions.length, ends: Object.fromEntries(ends) }).toEqual({
      state: expected.state,
      queue: expected.queue.map(({ id }) => id),
      heard: expected.heard,
      asking: expected.run?.asking ? 1 : 0,
      ends: Object.fromEntries(Object.entries(expected.ends).filter(([, end]) => !end.startsWith("refused"))),
    });
    expect(this.host.logs.filter(({ level }) => level === "error")).toEqual([]);
    for (const { id, outcome } of turns.filter(({ outcome }) => outcome.kind === "completed" && !outcome.joined)) {
      let events = [];
      for await (const event of await session.turn(id)) events = event.code === "resumed" ? [] : [...events, event];
      const words = (text: string) => text.replaceAll("\n", "");
      const ids = (type: string) => events.filter((event) => event.type === type).map((event) => event.id);
      expect(words(outcome.text)).toBe(machine.said.get(id));
      expect(events.flatMap((event) => (event.type === "text" ? event.text : [])).join("")).toBe(outcome.text);
      expect(ids("answer")).toEqual([...new Set(ids("permission"))]);
      expect(ids("permission")).toEqual(ids("answer"));
    }
  }
}

const send = (temper: string) => ({ do: "send", mode: "queue", temper });
const pause = { do: "wait", ms: 100 };
const STORY = [
  ...[send("polite"), { do: "say" }, { do: "say" }, pause, send("quick"), send("polite")],
  ...[
    { do: "ask" },
    pause,
    { do: "approve" },
    { do: "say" },
    { do: "ask" },
    { do: "deny" },
    { do: "end", as: "reply" },
  ],
  ...[{ do: "say" }, { do: "end", as: "agent_error" }, send("quick")],
];

test("turns do not notice a crash before or after any commit", { timeout: 180_000 }, async () => {
  const undisturbed = new Handovers(false);
  await undisturbed.play(STORY);
  expect(undisturbed.boundaries).toBeGreaterThan(30);
  const replacedAt = [];
  for (let crashAt = 1; crashAt <= undisturbed.boundaries; crashAt++) {
    const run = Object.assign(new Handovers(false), { crashAt });
    await run
      .play(STORY)
      .catch((error) =>
        expect.fail(`At boundary ${crashAt}: ${error.message}\n${JSON.stringify([error.actual, error.expected])}`),
      );
    if (run.machine.processes.length > 1) replacedAt.push(crashAt);
  }
  // The first two commits accept the first prompt and store its conversation.
  expect(
    replacedAt.filter((boundary) => boundary > 4),
    "the agent is kept",
  ).toEqual([]);
});

test("generated histories with handovers agree with the reference model", { timeout: 180_000 }, async () => {
  const isPlayed = ({ do: kind, as, on = "a" }) =>
    on === "a" &&
    [...CONTROLS, ...AGENTS, "send", "approve", "deny", "wait"].includes(kind) &&
    !["agent_exited", "login_required"].includes(as);
  const meanwhile = fc.constantFrom(undefined, undefined, { do: "say" }, { do: "ask" }, { do: "end", as: "reply" });
  const handover = fc.option(fc.record({ do: fc.constantFrom("crash", "reboot"), meanwhile }), { freq: 2 });
  const calm = histories(40).filter(({ calm }) => calm);
  const holds = fc.asyncProperty(
    calm,
    fc.array(handover, { minLength: 60, maxLength: 60 }),
    ({ steers, steps }, handovers) =>
      new Handovers(steers).play(
        steps.filter(isPlayed).flatMap((step, index) => [step, handovers[index] ?? []].flat()),
      ),
  );
  await fc.assert(holds, {
    numRuns: Number(RUNS),
    seed: Number(SEED),
    includeErrorInReport: true,
    interruptAfterTimeLimit: 40_000,
  });
});
