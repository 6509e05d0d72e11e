import { SimulatedClock, settle } from "holdfast/testing";
import { expect, test } from "vitest";
import { silentLogger } from "../../actors/observe/log.js";
import { AgentError } from "../../machines/agent/port.js";
import { simulateDirectories } from "../fakes/directories.js";
import { runs } from "../sample.js";
import { greeting, SimulatedTransport, simulatedPool } from "./simulated-transport.js";

simulateDirectories();

const SEEDS = runs({ sample: 5, full: 15 });
const SESSIONS = 6;
const TURNS = 8;
const MB = 1_000_000;

function seeded(seed: number) {
  let state = seed * 2654435761;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

/** What the processes of one run share. `lengths` has how many prompts each conversation has had, as on disk. */
let machine;

const delay = (most: number) => new Promise((resolve) => machine.clock.setTimeout(resolve, machine.random() * most));
const happens = (chance: number) => machine.random() < chance;
const never = () => new Promise(() => {});

/** It is slow, fails, hangs and crashes at random. */
class UnreliableAgent extends SimulatedTransport {
  /** Its own copy of each conversation that it has open. */
  readonly held = new Map<string, number>();
  readonly prompting = new Set<string>();

  open(onExit) {
    machine.live.add(this);
    return super.open(onExit);
  }

  serve = async (method: string, { sessionId = `conversation-${machine.lengths.size}`, prompt }) => {
    if (!machine.live.has(this)) await never();
    if (method === "session/new") machine.lengths.set(sessionId, 0);
    if (method === "session/prompt") return this.#prompt(sessionId, prompt[0].text);
    await delay(500);
    if (happens(0.02)) this.crash();
    if (happens(0.02)) await never();
    if (happens(0.02)) throw new Error("Busy");
    if (method === "initialize") return greeting(machine.closes ? { close: {} } : {});
    if (method === "session/close") this.held.delete(sessionId);
    else if (!this.held.has(sessionId)) this.held.set(sessionId, machine.lengths.get(sessionId));
    return { sessionId };
  };

  async #prompt(sessionId: string, text: string) {
    const length = machine.lengths.get(sessionId);
    if (this.held.get(sessionId) !== length) machine.violations.push("A prompt went to an outdated copy.");
    if ([...machine.live].some(({ prompting }) => prompting.has(sessionId))) {
      machine.violations.push("A conversation ran two prompts at once.");
    }
    for (const copy of [machine.lengths, this.held]) copy.set(sessionId, length + 1);
    this.prompting.add(sessionId);
    await (text === "stubborn" ? never() : delay(3000));
    this.prompting.delete(sessionId);
    return { stopReason: "end_turn" };
  }

  crash() {
    this.errors.push("crashed");
    this.die();
  }

  endOfInput() {
    if (!happens(0.1)) void delay(200).then(() => this.die());
  }

  async signal(name: string) {
    if (name === "SIGTERM" && machine.live.has(this) && happens(0.2)) await never();
    await delay(50);
    this.die();
  }

  die() {
    if (machine.live.delete(this)) super.die();
  }
}

/** Uses the pool as a session does, with cancels at any moment. */
async function behaveAsSession(pool, request, turnLimit: number) {
  const { random, violations } = machine;
  let loan;
  for (let turn = 0; turn < TURNS; turn++) {
    await delay(random() < 0.1 ? 60_000 : 2000);
    const { state } = (await loan?.check()) ?? {};
    if (state !== "ready") {
      await (state === "dead" ? loan.discard() : loan?.release());
      const cancel = new AbortController();
      if (random() < 0.15) void delay(1500).then(() => cancel.abort());
      loan = await pool.acquire(request, cancel.signal).catch((error) => {
        if (!(error instanceof AgentError) && error !== cancel.signal.reason) throw error;
      });
      if (!loan) continue;
      request.conversation = loan.conversation;
    }
    const isStubborn = random() < 0.1;
    const result = loan.prompt(isStubborn ? "stubborn" : "work").catch((error) => error);
    if (isStubborn) await delay(2000).then(() => loan.discard());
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
  const [random, clock] = [seeded(seed), new SimulatedClock()];
  const upTo = (most: number) => 1 + Math.floor(random() * most);
  const violations = [];
  machine = { clock, random, closes: random() < 0.7, live: new Set(), lengths: new Map(), violations };
  const caps = { maxProcesses: upTo(5), maxStarting: upTo(2), turnsPerProcess: random() < 0.7 ? 1 : 2 };
  // Too little memory makes turns share processes.
  const memory = random() < 0.3 ? upTo(6) * 100 * MB : undefined;
  const turnLimit = memory ? SESSIONS : caps.turnsPerProcess;
  const measure = async (trees) => (happens(0.05) ? Promise.reject(new Error("Unreadable")) : trees.map(() => 90 * MB));
  const options = { pool: { ...caps, memory: memory ?? "100GB" }, timeouts: { start: "5s" } };
  const log = { ...silentLogger, error: (fields, message) => violations.push(`${message}: ${fields.cause}`) };
  const onFailure = (error) => violations.push(`The pool failed: ${error?.cause}`);
  const { scope, pool } = await simulatedPool(() => new UnreliableAgent(), {
    options,
    clock,
    random,
    log,
    onFailure,
    measure,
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
      listener: { offered() {} },
    };
    void behaveAsSession(pool, request, turnLimit)
      .catch((error) => violations.push(error.stack))
      .then(() => working--);
  }
  const giveUp = clock.now() + 3_600_000;
  while ((working > 0 || machine.live.size > 0) && clock.now() < giveUp && clock.fireNext()) {
    await settle();
    const live = [...machine.live];
    if (live.length > caps.maxProcesses) violations.push("Too many processes lived.");
    if (live.some(({ prompting }) => prompting.size > turnLimit)) violations.push("A process ran too many turns.");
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
