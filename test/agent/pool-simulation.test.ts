import { setImmediate as settle } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { startPool } from "../../actors/agent/pool.js";
import { silentLogger } from "../../actors/observe/log.js";
import { Secrets } from "../../actors/secrets.js";
import { Scope } from "../../actors/supervisor/scope.js";
import { AgentError } from "../../machines/agent/port.js";
import { CoreOptions } from "../../machines/options.js";
import { machine } from "./simulated-connection.js";

vi.mock("../../actors/agent/connection.js", () => import("./simulated-connection.js"));
vi.mock("../../actors/agent/process-table.js", () => ({ readProcessTable: () => [] }));
vi.mock("node:fs/promises", () => ({ stat: async () => ({ isDirectory: () => true }) }));

const SEEDS = Number(process.env.POOL_SEEDS ?? 15);
const SESSIONS = 6;
const TURNS = 8;

function seeded(seed: number) {
  let state = seed * 2654435761;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

function steppedClock() {
  const timers = new Set<{ due: number; callback(): void }>();
  let now = 0;
  return {
    timers,
    now: () => now,
    onWake: () => () => {},
    setTimeout(callback, ms) {
      const timer = { due: now + ms, callback };
      timers.add(timer);
      return timer;
    },
    clearTimeout: (timer) => void timers.delete(timer),
    async step() {
      const [next] = [...timers].sort((a, b) => a.due - b.due);
      if (next) {
        timers.delete(next);
        now = next.due;
        next.callback();
      }
      await settle();
    },
  };
}

/** Uses the pool as a session does, with cancels at any moment. */
async function behaveAsSession(pool, request, turnLimit: number) {
  const { clock, random, violations } = machine;
  const wait = (most: number) => new Promise((resolve) => clock.setTimeout(resolve, random() * most));
  let loan;
  for (let turn = 0; turn < TURNS; turn++) {
    await wait(random() < 0.1 ? 60_000 : 2000);
    const { state } = (await loan?.check()) ?? {};
    if (state !== "ready") {
      await (state === "dead" ? loan.discard() : loan?.release());
      const cancel = new AbortController();
      if (random() < 0.15) void wait(1500).then(() => cancel.abort());
      loan = await pool.acquire(request, cancel.signal).catch((error) => {
        if (!(error instanceof AgentError) && error !== cancel.signal.reason) throw error;
      });
      if (!loan) continue;
      request.conversation = loan.conversation;
    }
    const isStubborn = random() < 0.1;
    const result = loan.prompt(isStubborn ? "stubborn" : "work").catch((error) => error);
    if (isStubborn) await wait(2000).then(() => loan.discard());
    const { reason, message } = await result;
    if (reason && !isStubborn && turnLimit === 1 && !message.includes("It wrote"))
      violations.push(`A turn was lost: ${message}`);
    loan.rest();
    if (isStubborn || random() < 0.1) {
      await (random() < 0.5 ? loan.discard() : loan.release());
      loan = undefined;
    }
  }
  await loan?.release();
}

async function simulate(seed: number) {
  const [random, clock] = [seeded(seed), steppedClock()];
  const upTo = (most: number) => 1 + Math.floor(random() * most);
  const violations = [];
  Object.assign(machine, { clock, random, closes: random() < 0.7, live: new Set(), lengths: new Map(), violations });
  const caps = { maxProcesses: upTo(5), maxStarting: upTo(2), turnsPerProcess: random() < 0.7 ? 1 : 2 };
  const options = CoreOptions.parse({ pool: caps, timeouts: { start: "5s" } });
  const log = { ...silentLogger, error: (fields, message) => violations.push(`${message}: ${fields.cause}`) };
  const scope = new Scope({ clock, random, log }, "pool", (error) =>
    violations.push(`The pool failed: ${error?.cause}`),
  );
  const pool = await startPool(scope, {
    options: () => options,
    secrets: new Secrets(),
    stateDir: "/state",
    owner: "test",
    epoch: 1,
  });

  let working = SESSIONS;
  for (let index = 0; index < SESSIONS; index++) {
    const agent = { command: `agent-${upTo(2)}`, shared: random() < 0.8 };
    const request = {
      session: `s${index}`,
      agentName: "a",
      agent,
      cwd: "/",
      settings: { access: "ask" },
      waiting() {},
    };
    void behaveAsSession(pool, { ...request, listener: {} }, caps.turnsPerProcess)
      .catch((error) => violations.push(error.stack))
      .then(() => working--);
  }
  while ((working > 0 || machine.live.size > 0) && clock.now() < 3_600_000 && clock.timers.size > 0) {
    await clock.step();
    const live = [...machine.live];
    if (live.length > caps.maxProcesses) violations.push("Too many processes lived.");
    if (live.some(({ prompting }) => prompting.size > caps.turnsPerProcess))
      violations.push("A process ran too many turns.");
    if (random() < 0.005) live[upTo(live.length) - 1]?.crash();
  }
  await scope.close();
  return { seed, violations, stuck: working, left: machine.live.size, served: machine.lengths.size > 0 };
}

test("under crashes, hangs and cancels the pool keeps its caps, isolates turns, serves everyone and empties", async () => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    expect(await simulate(seed)).toEqual({ seed, violations: [], stuck: 0, left: 0, served: true });
  }
});
