import fc from "fast-check";
import { TestHost } from "holdfast/testing";
import { expect, test } from "vitest";
import { startPool } from "../../actors/agent/pool.js";
import { LIMITS, Reference } from "../../src/testing/histories/reference.js";
import { histories } from "../../src/testing/histories/steps.js";
import { simulateDirectories } from "../fakes/directories.js";
import { runs, STRIDE } from "../sample.js";
import { Machine } from "./surviving-agent.js";
import "./quiet.js";

simulateDirectories();

const { SEED = 1 } = process.env;
const RUNS = runs({ sample: 8, full: 40 });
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
        const firstBoundary = this.boundaries + 1;
        const { run } = this.#expected;
        const isStop = run && step.do !== "play" && !(step.do === "pause" && run.stop);
        if (step.do === "crash") this.#crash();
        else if (step.do === "reboot") await this.#handOver();
        else await this.#take(step);
        const isUnstored = this.#isDown && this.crashAt === firstBoundary;
        // A stop is noted beside the agent before it is stored, so it holds even where its prompt was lost.
        if (isUnstored && step.mode === "interrupt") this.#expected.stop("interrupt");
        const isLost = isUnstored && (step.do === "send" || (CONTROLS.includes(step.do) && !isStop));
        if (!isLost && step.do !== "crash" && step.do !== "reboot") reference.take(step);
        if (this.#isDown) {
          // The agent does not wait for its next host. What one does that will be ended is nothing to the model.
          const { retired, stalled } = this.#expected.run ?? {};
          const meanwhile = !retired && !stalled && step.meanwhile;
          if (meanwhile) await this.#take(meanwhile);
          await this.#start();
          reference.handOver();
          // Whoever got no answer asks again.
          if (isLost) await this.#take(step).then(() => reference.take(step));
          else if (["send", "approve", "deny"].includes(step.do)) await this.#take(step, "again");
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
    else if (step.do === "sleep") await host.clock.suspend(step.ms);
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

const send = (temper: string, mode = "queue") => ({ do: "send", mode, temper });
const pause = { do: "wait", ms: 100 };
const [say, ask, end] = [{ do: "say" }, { do: "ask" }, { do: "end", as: "reply" }];
const UNSTOPPED = [
  ...[send("polite"), say, say, pause, send("quick"), send("polite")],
  ...[ask, pause, { do: "approve" }, say, ask, { do: "deny" }, end],
  ...[say, { do: "end", as: "agent_error" }, send("quick")],
];
const STORIES = {
  cancels: [
    ...[send("polite"), say, send("stubborn"), send("stubborn"), { do: "cancel" }],
    ...[ask, { do: "cancel" }, say, end],
    ...[say, { do: "cancel" }, { do: "wait", ms: LIMITS.grace }, send("quick")],
  ],
  interrupts: [send("polite"), say, send("stubborn", "interrupt"), ask, send("quick", "interrupt"), say, end],
  steers: [send("polite"), say, send("polite", "steer"), say, ask, send("polite", "steer"), { do: "approve" }, end],
  pauses: [
    send("polite"),
    say,
    { do: "pause" },
    send("stubborn"),
    { do: "play" },
    end,
    say,
    { do: "pause" },
    end,
    { do: "play" },
    end,
  ],
  "a restart and a reset": [
    send("polite"),
    send("stubborn"),
    say,
    { do: "restart" },
    say,
    { do: "reset" },
    end,
    send("quick"),
  ],
  "an expired question and a stall": [
    send("polite"),
    ask,
    { do: "wait", ms: LIMITS.permission },
    say,
    pause,
    { do: "wait", ms: LIMITS.silence },
    send("quick"),
  ],
};

/** Plays the steps once for each commit boundary, with a crash there. Counts the agents of each play, by boundary. */
async function crashAtEachBoundary(steps, steers: boolean) {
  const undisturbed = new Handovers(steers);
  await undisturbed.play(steps);
  const { boundaries } = undisturbed;
  const agents = [];
  for (let crashAt = 1; crashAt <= boundaries; crashAt += STRIDE) {
    const run = Object.assign(new Handovers(steers), { crashAt });
    await run
      .play(steps)
      .catch((error) =>
        expect.fail(`At boundary ${crashAt}: ${error.message}\n${JSON.stringify([error.actual, error.expected])}`),
      );
    agents.push({ crashAt, count: run.machine.processes.length });
  }
  return { boundaries, agents };
}

test("turns and their agent do not notice a crash before or after any commit", async () => {
  const { boundaries, agents } = await crashAtEachBoundary(UNSTOPPED, false);
  expect(boundaries).toBeGreaterThan(30);
  // The first two commits accept the first prompt and store its conversation.
  expect(new Set(agents.filter(({ crashAt }) => crashAt > 4).map(({ count }) => count))).toEqual(new Set([1]));
});

test.each(Object.keys(STORIES))("%s end as they would have without a crash at any commit", async (name) => {
  expect((await crashAtEachBoundary(STORIES[name], true)).boundaries).toBeGreaterThan(10);
});

test.each(["crash", "reboot"])("a night's sleep before a %s counts against no limit", async (kind) => {
  const night = { do: "sleep", ms: 12 * 3_600_000 };
  const steps = [
    send("polite"),
    say,
    night,
    { do: kind },
    pause,
    ask,
    night,
    { do: kind },
    pause,
    { do: "approve" },
    end,
  ];
  const handovers = new Handovers(false);
  await handovers.play(steps);
  expect(handovers.reference.sessions[0].ends).toEqual({ a1: "completed" });
});

const isPlayed = ({ do: kind, as, on = "a" }) =>
  on === "a" &&
  [...CONTROLS, ...AGENTS, "send", "approve", "deny", "wait"].includes(kind) &&
  !["agent_exited", "login_required"].includes(as);
const calmHistories = (longest: number) => histories(longest).filter(({ calm }) => calm);

test("generated histories agree with the reference model after a crash at any commit", {
  timeout: 180_000,
}, async () => {
  // The model cannot say how much of a wait came before a crash.
  const holds = fc.asyncProperty(calmHistories(12), async ({ steers, steps }) => {
    await crashAtEachBoundary(
      steps.filter((step) => isPlayed(step) && step.do !== "wait"),
      steers,
    );
  });
  await fc.assert(holds, { numRuns: Math.ceil(RUNS / 8), seed: Number(SEED), includeErrorInReport: true });
});

test("generated histories with handovers agree with the reference model", { timeout: 180_000 }, async () => {
  const meanwhile = fc.constantFrom(undefined, undefined, { do: "say" }, { do: "ask" }, { do: "end", as: "reply" });
  const handover = fc.option(fc.record({ do: fc.constantFrom("crash", "reboot"), meanwhile }), { freq: 2 });
  const holds = fc.asyncProperty(
    calmHistories(40),
    fc.array(handover, { minLength: 60, maxLength: 60 }),
    ({ steers, steps }, handovers) =>
      new Handovers(steers).play(
        steps.filter(isPlayed).flatMap((step, index) => [step, handovers[index] ?? []].flat()),
      ),
  );
  await fc.assert(holds, {
    numRuns: RUNS,
    seed: Number(SEED),
    includeErrorInReport: true,
    interruptAfterTimeLimit: 40_000,
  });
});
