import { copyFileSync, existsSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import fc from "fast-check";
import { expect } from "vitest";
import { Database } from "../../actors/store/database.js";
import { createHome } from "../cli/home.js";
import { fakeAgent, steps } from "../fakes/faulty-agent.js";

const SHARING = ["first", "second", "third"];
const SESSIONS = {
  own: "own",
  messy: "own",
  streaming: "own",
  ...Object.fromEntries(SHARING.map((name) => [name, "shared"])),
};
/** A sender waits while a session has `window` prompts unanswered. */
const SENDERS = [
  { groups: [["own"]], window: 6 },
  { groups: [["messy"]], window: 6 },
  { groups: [["streaming"]], window: 2 },
  // Three sessions that work in pairs have two processes between them, and so must move.
  { groups: SHARING.map((resting) => SHARING.filter((name) => name !== resting)), window: 1 },
];

const PIECES = [..." streams its reply"];
const replyOf = (name, number) => `${name} ${number}${name === "streaming" ? PIECES.join("") : ""}`;

/** Some prompts take a moment, so that kills land inside turns; those of `messy` leave a process behind. */
const promptOf = (name, number) =>
  steps(
    { say: `${name} ${number}` },
    ...(name === "streaming" ? PIECES.flatMap((say) => [{ wait: 10 }, { say }]) : []),
    ...(name === "messy" && number % 8 === 1 ? [{ spawn: {} }] : []),
    ...(SHARING.includes(name) ? [{ wait: 20 }] : number % 3 === 0 ? [{ wait: 5 }] : []),
  );

/**
 * A kill comes after some acknowledgements and some more milliseconds, or else while the daemon is starting.
 * Some take the agent of `messy` along, whose commands the next start has to end.
 */
const moments = fc.oneof(
  {
    weight: 5,
    arbitrary: fc.record({
      acks: fc.integer({ min: 1, max: 60 }),
      ms: fc.nat(20),
      withAgent: fc.nat(4).map((n) => n === 0),
    }),
  },
  { weight: 1, arbitrary: fc.record({ partOfStart: fc.integer({ min: 60, max: 110 }) }) },
);

/** The turns that a dead daemon left with their agents, read from a copy so that its successor finds the store as it was. */
function runningTurns({ root, stateDir }): string[] {
  const folder = mkdtempSync(join(root, "copy-"));
  for (const file of ["holdfast.db", "holdfast.db-wal"])
    if (existsSync(join(stateDir, file))) copyFileSync(join(stateDir, file), join(folder, file));
  const store = new Database(join(folder, "holdfast.db"));
  const sql = "SELECT name, turns.id FROM turns JOIN sessions ON sessions.id = session_id WHERE state = 'dispatched'";
  const rows = store.prepare(sql).all();
  store.close();
  rmSync(folder, { recursive: true });
  return rows.map(({ name, id }) => `${name} ${id}`);
}

/** Kills a real daemon under load, again and again, and reconciles what it acknowledged with the agent's journal. */
export async function killAndReconcile(kills, seed) {
  const home = createHome();
  const agent = fakeAgent(home.root, { capabilities: { sessionCapabilities: { close: {} } } });
  const launch = `command = ${JSON.stringify(agent.options.command)}\nargs = ${JSON.stringify(agent.options.args)}`;
  home.configure(
    `[agents.own]\n${launch}\n[agents.shared]\n${launch}\nshared = true\n[pool]\nspare = false\n[timeouts]\nhandover = "1m"\n`,
  );
  const acknowledged = Object.fromEntries(Object.keys(SESSIONS).map((name) => [name, 0]));
  const backlog = async (name) => {
    const { body } = await home.http.get(`/v1/sessions/${name}`);
    return (body.queued ?? 0) + (body.turn ? 1 : 0);
  };

  /** A prompt whose acknowledgement was lost is sent again under its id, as a careful client would. */
  async function send(name) {
    const number = acknowledged[name] + 1;
    const session = { agent: SESSIONS[name], cwd: home.cwd };
    const body = { id: String(number), prompt: promptOf(name, number), session };
    const response = await home.http.post(`/v1/sessions/${name}/turns`, body);
    expect(response).toMatchObject({ status: 202 });
    acknowledged[name] = number;
  }

  /** How often a conversation was closed in one process and loaded in another. */
  function moves() {
    const closedIn = new Map();
    return agent.journal().filter(({ pid, method, params: { sessionId } }) => {
      const hasMoved = method === "session/load" && (closedIn.get(sessionId) ?? pid) !== pid;
      closedIn.set(sessionId, method === "session/close" ? pid : undefined);
      return hasMoved;
    }).length;
  }

  /** Sends to one group of sessions after another, and to those of a group at once. */
  async function keepSending(groups, window, daemon, onAck) {
    try {
      for (let round = 0; ; round++) {
        const names = groups[round % groups.length];
        await Promise.all(names.map((name) => send(name).then(onAck)));
        for (const name of names) while ((await backlog(name)) >= window) await pause(5);
      }
    } catch (error) {
      if (!daemon.child.killed || error.name === "AssertionError") throw error;
    }
  }

  let startTook = 0;
  let orphans = 0;
  let hasMoved = false;
  const orphaned: number[] = [];
  /** The turns that a kill met: those whose agents lived on, and those whose agents it took along. */
  const [met, doomed] = [new Set<string>(), new Set<string>()];

  function killMessyAgent() {
    const { pid } = agent.journal("spawned").at(-1) ?? {};
    if (!agent.alive().includes(pid)) return false;
    process.kill(pid, "SIGKILL");
    const commands = agent.journal("spawned").filter((entry) => entry.pid === pid);
    orphaned.push(...commands.map(({ params }) => params.pid));
    return true;
  }

  async function serve() {
    const left = orphaned.splice(0);
    const began = performance.now();
    const daemon = await home.serve();
    startTook = performance.now() - began;
    orphans += left.length;
    await expect
      .poll(() => agent.alive().filter((pid) => left.includes(pid)), { message: "what a dead agent left is ended" })
      .toEqual([]);
    return daemon;
  }

  for (const { acks, ms, withAgent, partOfStart } of fc.sample(fc.noBias(moments), { seed, numRuns: kills })) {
    const daemon = partOfStart ? home.start("serve") : await serve();
    const kill = () => daemon.child.kill("SIGKILL");
    let count = 0;
    function onAck() {
      // No kill under load comes before the first move, however slow the machine is.
      hasMoved ||= moves() > 0;
      if (hasMoved && ++count === acks) void pause(ms).then(kill);
    }
    if (partOfStart) await pause((startTook * partOfStart) / 100).then(kill);
    else await Promise.all(SENDERS.map(({ groups, window }) => keepSending(groups, window, daemon, onAck)));
    await daemon.done;
    const tookAgent = withAgent && killMessyAgent();
    // A kill that comes very early finds no store.
    for (const turn of startTook ? runningTurns(home) : [])
      (tookAgent && turn.startsWith("messy") ? doomed : met).add(turn);
  }

  const daemon = await serve();
  const totals = { kills, orphans, moves: moves(), completed: 0, running: 0, survived: 0, withoutAgent: doomed.size };
  const lost = new Set<string>();
  for (const name of Object.keys(SESSIONS)) {
    await send(name);
    await expect.poll(() => backlog(name)).toBe(0);
    const turns = [];
    for (let page = [{}]; page.length > 0; turns.push(...page)) {
      page = (await home.http.get(`/v1/sessions/${name}/turns${turns.length ? `?after=${turns.at(-1).id}` : ""}`)).body;
    }
    const numbers = Array.from({ length: acknowledged[name] }, (_, index) => index + 1);
    expect(
      turns.map(({ id }) => Number(id)),
      `${name} has every acknowledged prompt, once`,
    ).toEqual(numbers);

    const prompts = agent.journal("session/prompt").filter(({ params }) => params.prompt[0].text.includes(`"${name} `));
    const heard = prompts.map(({ params }) => Number(params.prompt[0].text.match(/\d+/)));
    const mayBeUnheard = (number) => turns[number - 1].outcome.kind === "interrupted" && !heard.includes(number);
    expect(heard, `the agent heard ${name}'s prompts once and in order`).toEqual(
      numbers.filter((one) => !mayBeUnheard(one)),
    );
    expect(new Set(prompts.map(({ params }) => params.sessionId)).size, `${name} kept its conversation`).toBe(1);

    const interrupted = turns.filter(({ outcome }) => outcome.kind === "interrupted");
    for (const { id } of interrupted) lost.add(`${name} ${id}`);
    for (const { id, outcome } of turns) {
      const text = replyOf(name, id);
      if (outcome.kind === "interrupted") expect(text.slice(0, outcome.text.length)).toBe(outcome.text);
      else expect(outcome).toEqual({ kind: "completed", text, answer: text });
    }
    totals.completed += turns.length - interrupted.length;
  }
  expect(
    [...lost].filter((turn) => !met.has(turn) && !doomed.has(turn)),
    "only a running turn is interrupted",
  ).toEqual([]);
  const running = [...met].filter((turn) => !doomed.has(turn));
  totals.running = running.length;
  totals.survived = running.filter((turn) => !lost.has(turn)).length;
  daemon.child.kill("SIGTERM");
  expect((await daemon.done).code).toBe(0);
  expect(agent.alive(), "no process is left").toEqual([]);
  return totals;
}
