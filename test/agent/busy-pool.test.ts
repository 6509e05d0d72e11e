import { settle } from "holdfast/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { simulateDirectories } from "../fakes/directories.js";
import { greeting, SimulatedTransport, simulatedPool } from "./simulated-transport.js";

simulateDirectories();

const [SECOND, MINUTE, MB] = [1000, 60_000, 1_000_000];
const [START, LOAD] = [1500, 100];
const [PROCESS_SIZE, CONVERSATION_SIZE] = [200 * MB, 20 * MB];

/** The real pool on a simulated clock. Its agents take time to start and to load, and memory for each conversation. */
async function busyPool({ pool: caps = {}, closes = true, startsFail = (_agent) => false, isNoted = false } = {}) {
  const live = new Set<SizedAgent>();
  const seen = { started: 0, mostMemory: 0, mostTurns: 0, waits: [] };
  const pause = (ms: number) => new Promise((resolve) => clock.setTimeout(resolve, ms));
  let conversations = 0;

  class SizedAgent extends SimulatedTransport {
    readonly held = new Set<string>();
    readonly notes = new Set<string>();
    readonly recording = isNoted
      ? { write: (note) => this.notes.add(note), remove: (note) => this.notes.delete(note), append() {}, leave() {} }
      : undefined;
    turns = 0;

    constructor(readonly agent: string) {
      super();
    }

    get size() {
      return live.has(this) ? PROCESS_SIZE + this.held.size * CONVERSATION_SIZE : 0;
    }

    serve = async (method: string, { sessionId = `conversation-${conversations++}`, prompt }) => {
      if (method === "initialize") {
        seen.started++;
        if (startsFail(this.agent)) throw new Error("It has been uninstalled.");
        live.add(this);
        return pause(START).then(() => greeting(closes ? { close: {} } : {}));
      }
      if (method === "session/close") return void this.held.delete(sessionId);
      if (method !== "session/prompt") {
        this.held.add(sessionId);
        seen.mostMemory = Math.max(seen.mostMemory, memory());
        return pause(LOAD).then(() => ({ sessionId }));
      }
      expect(this.held).toContain(sessionId);
      seen.mostTurns = Math.max(seen.mostTurns, ++this.turns);
      await pause(Number(prompt[0].text));
      this.turns--;
      return { stopReason: "end_turn" };
    };

    die() {
      live.delete(this);
      super.die();
    }
  }

  const agents = new Map<object, SizedAgent>();
  const memory = () => [...live].reduce((sum, { size }) => sum + size, 0);
  function transport({ name }) {
    const agent = new SizedAgent(name);
    agents.set(agent.tree, agent);
    return agent;
  }
  const measure = async (trees) => trees.map((tree) => agents.get(tree).size);
  const options = { pool: { memory: "100GB", ...caps } };
  const { scope, clock, pool } = await simulatedPool(transport, { options, measure });
  onTestFinished(() => scope.close());

  /** Uses the pool as a session does. A turn resolves to how long its prompt was kept from the agent. */
  function session(name: string, agent = "coder") {
    const listener = { offered() {}, changed() {}, output() {} };
    const waiting = (wait) => wait && seen.waits.push(wait.cause);
    const request = { session: name, agentName: agent, agent: { command: agent, shared: true }, cwd: "/", listener };
    let loan;
    const turn = async (lasts: number) => {
      const began = clock.now();
      if ((await loan?.check())?.state !== "ready") {
        const terms = { conversation: loan?.conversation, settings: { access: "ask" }, waiting };
        loan = await pool.acquire({ ...request, ...terms }, new AbortController().signal);
      }
      const delay = clock.now() - began;
      await loan.prompt(String(lasts));
      loan.rest();
      return delay;
    };
    return Object.assign(turn, { loan: () => loan });
  }

  /** Lets time pass until the work is done. */
  async function run<Result>(work: Promise<Result>): Promise<Result> {
    let isDone = false;
    const done = work.finally(() => (isDone = true));
    for (await settle(); !isDone; await settle()) expect(clock.fireNext(), "something is due").toBeTruthy();
    return done;
  }

  /** Sessions that have had a turn each, one after another. */
  async function sessions(count: number) {
    const all = Array.from({ length: count }, (_, index) => session(`s${index}`));
    for (const turn of all) await run(turn(10));
    return all;
  }

  /** Turns of 1 to 3 s and rests of 2 to 8 s. Resolves to the delays of the turns. */
  async function busyFor(duration: number, all) {
    const [end, delays] = [clock.now() + duration, []];
    const work = async (turn, index: number) => {
      for (let round = index; clock.now() < end; round += 7) {
        await pause(2 * SECOND + ((round * 1237) % (6 * SECOND)));
        delays.push(await turn(SECOND + ((round * 733) % (2 * SECOND))));
      }
    };
    await run(Promise.all(all.map(work)));
    return delays;
  }
  return { live, seen, session, sessions, run, busyFor, pause, pass: (ms: number) => run(pause(ms)) };
}

describe("sessions whose turns overlap", () => {
  test.each([true, false])("settle in a process each, and then no follow-up waits (closes: %s)", async (closes) => {
    const { live, seen, sessions, busyFor } = await busyPool({ closes });
    const all = await sessions(6);
    expect(live.size).toBe(1);
    await busyFor(20 * SECOND, all);
    const { started } = seen;
    expect(new Set(await busyFor(MINUTE, all))).toEqual(new Set([0]));
    expect([live.size, seen.started, seen.mostTurns]).toEqual([6, started, 1]);
  });

  test("keep their processes through rests of minutes, and are not displaced by a new session", async () => {
    const { session, sessions, run, busyFor, pass } = await busyPool();
    const all = await sessions(3);
    await busyFor(20 * SECOND, all);
    await pass(8 * MINUTE);
    const newcomer = session("new")(MINUTE);
    await pass(5 * SECOND);
    expect(await run(Promise.all(all.map((turn) => turn(SECOND))))).toEqual([0, 0, 0]);
    await run(newcomer);
  });

  test("come together again, while idle, once they have long been used in turn", async () => {
    const { live, sessions, run, busyFor, pass } = await busyPool();
    const all = await sessions(3);
    await busyFor(20 * SECOND, all);
    await pass(12 * MINUTE);
    expect(live.size).toBe(1);
    for (const turn of all) expect(await run(turn(SECOND))).toBe(0);
  });

  test("leave the sessions that are used in turn together in one process", async () => {
    const { live, sessions, run, busyFor, pass } = await busyPool();
    const all = await sessions(10);
    await busyFor(30 * SECOND, all.slice(0, 2));
    await pass(MINUTE);
    expect(live.size).toBe(3);
    for (const turn of all) expect(await run(turn(SECOND))).toBe(0);
  });

  test("take a process that comes free, rather than wait for the one that starts", async () => {
    const { sessions, run } = await busyPool();
    const all = await sessions(4);
    const delays = await run(Promise.all(all.map((turn) => turn(200))));
    expect(delays).toEqual([0, 200 + LOAD, 2 * (200 + LOAD), 3 * (200 + LOAD)]);
  });

  test("take it in order of arrival", async () => {
    const { sessions, run, pause } = await busyPool();
    const order = [];
    const turns = (await sessions(8)).map(async (turn, index) => {
      await pause(index < 3 ? index : index * 110 - 100);
      await turn(50);
      order.push(index);
    });
    await run(Promise.all(turns));
    expect(order).toEqual([0, 1, 2, 3, 4, 5, 6, 7]);
  });

  test("take it also behind new sessions that wait for starts", async () => {
    const { session, sessions, run, pause } = await busyPool();
    const [one, two] = await sessions(2);
    const children = () => Promise.all(Array.from({ length: 12 }, (_, index) => session(`child${index}`)(MINUTE)));
    const [, , delay] = await run(Promise.all([one(300), pause(10).then(children), pause(20).then(() => two(100))]));
    expect(delay).toBe(300 - 20 + LOAD);
  });

  test("are not failed by the start that they no longer wait for", async () => {
    const { live, sessions, run, pass } = await busyPool();
    const [one, two] = await sessions(2);
    const turns = Promise.all([one(200), two(5 * SECOND)]);
    await pass(500);
    [...live][1].die();
    expect(await run(turns)).toEqual([0, 200 + LOAD]);
  });

  test("reuse processes if each has only one turn", async () => {
    const { seen, session, run } = await busyPool();
    const names = Array.from({ length: 40 }, (_, index) => `child${index}`);
    async function work() {
      for (let name = names.pop(); name; name = names.pop()) await session(name)(3 * SECOND);
    }
    await run(Promise.all([work(), work(), work()]));
    expect(seen.started).toBeLessThanOrEqual(4);
  });

  test("do not start and retire a process over and over, while the one that is to move runs a long turn", async () => {
    const { seen, sessions, run, pass } = await busyPool({ pool: { spare: false } });
    const [one, two] = await sessions(2);
    const long = one(9 * MINUTE);
    await run(two(SECOND));
    await pass(10 * SECOND);
    const { started } = seen;
    await pass(8 * MINUTE);
    expect(seen.started).toBe(started);
    await run(long);
  });

  test("settle although those of another agent cannot", async () => {
    let fails = false;
    const { session, run, pass } = await busyPool({
      pool: { spare: false },
      startsFail: (agent) => fails && agent === "broken",
    });
    const [stuck, all] = ["broken", "coder"].map((agent) => [1, 2, 3].map((n) => session(`${agent}${n}`, agent)));
    for (const turn of [...stuck, ...all]) await run(turn(10));
    const overlap = Promise.all([stuck[0](10), stuck[1](10)]);
    await pass(1);
    fails = true;
    await run(overlap);
    await run(Promise.all([all[0](10), all[1](10)]));
    await pass(5 * SECOND);
    expect(await run(Promise.all(all.map((turn) => turn(SECOND))))).toEqual([0, 0, 0]);
  });

  test("are not moved once they have been left to the next host", async () => {
    const { live, sessions, run, pass } = await busyPool({ isNoted: true });
    const [one, two] = await sessions(2);
    const [home] = live;
    const turn = one(5 * SECOND);
    await run(Promise.all([turn, two(SECOND)]));
    expect(one.loan().handover.leave()).toBe(true);
    await pass(5 * SECOND);
    expect([home.held.has(one.loan().conversation), home.notes.has("s0")]).toEqual([true, true]);
  });

  test("go on in turn if no further process can start, which is not tried every second", async () => {
    let fails = false;
    const { seen, sessions, run, pass } = await busyPool({ startsFail: () => fails });
    const [one, two, three] = await sessions(3);
    await run(Promise.all([one(SECOND / 2), two(SECOND / 2)]));
    fails = true;
    const { started } = seen;
    const long = two(MINUTE);
    await pass(30 * SECOND);
    expect(seen.started - started).toBeLessThanOrEqual(4);
    for (const turn of [one, three]) expect(await run(turn(SECOND / 2))).toBeLessThanOrEqual(LOAD);
    await run(long);
  });
});

test("sessions in line run in order of arrival, and each hears once why it waits", async () => {
  const { seen, session, run } = await busyPool({ pool: { maxProcesses: 1 } });
  const names = Array.from({ length: 50 }, (_, index) => `s${index}`);
  const delays = await run(Promise.all(names.map((name) => session(name)(SECOND))));
  expect(delays).toEqual(names.map((_, ahead) => START + LOAD + ahead * (SECOND + LOAD)));
  expect(seen.waits).toEqual(names.slice(1).map(() => expect.stringContaining("pool.maxProcesses is 1")));
});

describe("near pool.memory", () => {
  test("sessions stay where they are and share, so that no follow-up waits", async () => {
    const { seen, sessions, busyFor } = await busyPool({ pool: { memory: "660MB" } });
    expect(new Set(await busyFor(MINUTE, await sessions(6)))).toEqual(new Set([0]));
    expect(seen.mostMemory).toBeLessThanOrEqual(660 * MB);
    expect(seen.mostTurns).toBeGreaterThan(1);
  });

  test("an idle agent goes before turns share", async () => {
    const { live, seen, session, run } = await busyPool({ pool: { memory: "700MB" } });
    await run(session("idle", "other")(SECOND));
    const [idle] = live;
    await run(Promise.all([session("one")(10 * SECOND), session("two")(10 * SECOND)]));
    expect([live.has(idle), live.size, seen.mostTurns]).toEqual([false, 2, 1]);
  });

  test("two agents that fit together stop displacing each other", async () => {
    const { seen, session, run, pass } = await busyPool({ pool: { memory: "700MB" } });
    const both = [session("a", "one"), session("b", "two")];
    for (const turn of [...both, ...both, ...both]) await run(turn(2 * SECOND)).then(() => pass(3 * SECOND));
    expect(seen.started).toBe(3);
  });

  test("no session is displaced from a process that would give nothing back", async () => {
    const { session, sessions, run, pass } = await busyPool({ closes: false, pool: { memory: "400MB" } });
    const [busy, resting] = await sessions(8);
    await pass(3 * SECOND);
    const long = busy(5 * MINUTE);
    await pass(2 * SECOND);
    const newcomers = ["a", "b", "c"].map((name) => session(name)(10));
    await pass(5 * SECOND);
    expect(await run(resting(10))).toBe(0);
    await run(Promise.all([long, ...newcomers]));
  });

  test("the conversations that have been idle longest are closed", async () => {
    const { seen, sessions, run } = await busyPool({ pool: { memory: "400MB" } });
    const all = await sessions(30);
    expect(seen.mostMemory).toBeLessThanOrEqual(400 * MB);
    expect([await run(all.at(-2)(10)), await run(all[0](10)), seen.started]).toEqual([0, LOAD, 1]);
  });

  test.each([true, false])("100 sessions, 20 at a time, all finish within it (closes: %s)", async (closes) => {
    const { seen, session, run } = await busyPool({ pool: { memory: "1GB" }, closes });
    const all = Array.from({ length: 100 }, (_, index) => session(`s${index}`));
    const line = [...all, ...all];
    async function work() {
      for (let turn = line.shift(); turn; turn = line.shift()) await turn(2 * SECOND + line.length);
    }
    await run(Promise.all(Array.from({ length: 20 }, work)));
    expect(seen.mostMemory).toBeLessThanOrEqual(1000 * MB);
  });

  test("a budget that is too small for any agent still serves every turn, one at a time, and ends none", async () => {
    const { seen, session, run } = await busyPool({ pool: { memory: "100MB" } });
    await run(Promise.all(["a", "b", "c"].map((name) => session(name)(MINUTE))));
    expect([seen.mostMemory, seen.mostTurns]).toEqual([PROCESS_SIZE + CONVERSATION_SIZE, 1]);
    expect(seen.waits).toContain("memory (busy agents hold it, and pool.memory is 100 MB)");
  });

  test("the default is three quarters of the control group's limit", async () => {
    const limit = vi.spyOn(process, "constrainedMemory").mockReturnValue(120 * MB);
    onTestFinished(() => limit.mockRestore());
    const { seen, session, run } = await busyPool({ pool: { memory: undefined } });
    await run(Promise.all(["a", "b"].map((name) => session(name)(MINUTE))));
    expect(seen.waits).toContain("memory (busy agents hold it, and pool.memory is 90 MB)");
  });
});
