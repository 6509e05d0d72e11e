import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { isAlive, steps } from "../fakes/faulty-agent.js";
import { begin, eventsOf, outcomeOf, subfolder, withFake } from "./harness.js";

const CLOSES = { capabilities: { sessionCapabilities: { close: {} } } };
const HOLD = steps({ tell: "pid" }, { wait: "cancel" });
const toolCall = (status: string) => ({
  update: { sessionUpdate: "tool_call", toolCallId: "t", title: "Build", status },
});
const LEAVE_WORK = steps(toolCall("completed"), { spawn: {} }, { tell: "pid" });

const pidOf = async (session) => Number((await outcomeOf(session, steps({ tell: "pid" }))).text);
const sharing = (script = CLOSES, { agent = {}, pool = {}, ...options } = {}) =>
  withFake(script, { agent: { shared: true, ...agent }, pool: { spare: false, ...pool }, ...options });

describe("sharing", () => {
  test("an unknown agent gets a process for each session, in the session's directory", async () => {
    const { folder, session, open } = await withFake();
    expect(await pidOf(session)).not.toBe(await pidOf(await open("two")));
    expect(JSON.parse((await outcomeOf(session, steps({ tell: "cwd" }))).text)).toBe(join(folder, "one"));
  });

  test("sessions that are used in turn share a process, unless their access differs", async () => {
    const { folder, fake, session, open } = await sharing();
    const pid = await pidOf(session);
    expect([await pidOf(await open("two")), await pidOf(session)]).toEqual([pid, pid]);
    expect(fake.journal("session/new").map(({ params }) => params.cwd)).toEqual([
      join(folder, "one"),
      join(folder, "two"),
    ]);
    expect(await pidOf(await open("three", { access: "full" }))).not.toBe(pid);
  });

  test("a project whose files change the whole process does not share it", async () => {
    const { folder, session, open } = await sharing(CLOSES, { agent: { preset: "gemini" } });
    writeFileSync(join(subfolder(folder, "two"), ".env"), "SECRET=of-two");
    expect(await pidOf(await open("two"))).not.toBe(await pidOf(session));
  });

  test("sessions of an agent whose MCP servers serve its whole process share only if theirs are the same", async () => {
    const { folder, session, open } = await sharing(CLOSES, { agent: { preset: "opencode" } });
    const using = (name, command) => open(name, { cwd: join(folder, "one"), mcpServers: { db: { command } } });
    const pids = [];
    for (const one of [
      session,
      await using("a", "test-db"),
      await using("b", "live-db"),
      await using("c", "test-db"),
    ]) {
      pids.push(await pidOf(one));
    }
    expect(new Set(pids).size).toBe(3);
    expect(pids[3]).toBe(pids[1]);
  });

  test.each([
    ["at the same time", 2, { exit: 1 }],
    ["at the same time", 2, { result: { stopReason: "end_turn" } }],
    ["one after the other", 1, { exit: 1 }],
    ["one after the other", 1, { result: { stopReason: "end_turn" } }],
  ])(
    "of sessions that use a process %s, none is told what it wrote for another (%i, %j)",
    async (_, turnsPerProcess, end) => {
      const logged = [];
      const logger = { debug() {}, info() {}, error() {}, warn: (fields) => logged.push(fields) };
      const { fake, session, open } = await sharing(CLOSES, { agent: { turnsPerProcess }, logger });
      const words = [{ wait: "script" }, { stderr: "private-to-one" }, { stdout: "private-to-one\n" }];
      fake.rescript({ ...CLOSES, gate: [{ wait: "script" }] });
      const first = await begin(
        session,
        steps({ say: "hi" }, { later: words }, ...(turnsPerProcess > 1 ? [{ wait: "cancel" }] : [])),
      );
      if (turnsPerProcess === 1) await first.outcome;
      const second = await (await open("two")).send(steps({ wait: "script" }, { wait: 100 }, end));
      await expect.poll(() => fake.journal("session/prompt")).toHaveLength(2);
      fake.rescript(CLOSES);
      expect(await second.outcome).toMatchObject({
        kind: "failed",
        message: expect.stringContaining("Holdfast's log"),
      });
      expect(JSON.stringify(await second.outcome)).not.toContain("private-to-one");
      expect(JSON.stringify(logged)).toContain("private-to-one");
      await first.cancel();
    },
  );

  test("a session whose process is busy moves, after that process has released it", async () => {
    const { fake, session, open } = await sharing();
    const first = await pidOf(session);
    const { conversation } = await session.status();
    const held = await begin(await open("two"), HOLD);
    const second = await pidOf(session);
    const moves = fake
      .journal()
      .filter(({ method, params }) => /close|load/.test(method) && params.sessionId === conversation);
    expect(moves).toMatchObject([
      { method: "session/close", pid: first },
      { method: "session/load", pid: second },
    ]);
    expect(second).not.toBe(first);
    await held.cancel();
  });

  test.each([
    ["cannot close conversations", {}],
    ["failed to close it", { ...CLOSES, "session/close": [{ error: { message: "no" } }] }],
  ])("a session never returns to a process that %s", async (_, script) => {
    const { session, open } = await sharing(script);
    const other = await open("two");
    const first = await pidOf(session);
    const held = await begin(other, HOLD);
    const second = await pidOf(session);
    await session.restart();
    await held.cancel();
    expect(await held.outcome).toMatchObject({ kind: "cancelled", text: String(first) });
    expect([first, second]).not.toContain(await pidOf(session));
  });

  test("a forced stop costs no other session its turn or its conversation", async () => {
    const { session, open } = await sharing(CLOSES, { timeouts: { cancelGrace: 20 } });
    const [idle, busy] = [await open("idle"), await open("busy")];
    const doomed = await pidOf(idle);
    const stuck = await begin(session, steps({ tell: "pid" }, { wait: "ever" }));
    const held = await begin(busy, HOLD);
    await stuck.cancel();
    expect(await stuck.outcome).toMatchObject({ forced: true, text: String(doomed) });
    const { conversation } = await idle.status();
    expect(await pidOf(idle)).not.toBe(doomed);
    expect(await idle.status()).toMatchObject({ conversation });
    expect(await busy.status()).toMatchObject({ state: "running" });
    await held.cancel();
  });

  test("turnsPerProcess runs that many turns at once, and a restart spares the others", async () => {
    const { fake, session, open } = await sharing(CLOSES, { agent: { turnsPerProcess: 2 } });
    const pid = await pidOf(session);
    const held = [await begin(await open("two"), HOLD), await begin(await open("three"), HOLD)];
    expect(fake.alive()).toEqual([pid]);
    await session.restart();
    expect(await pidOf(session)).not.toBe(pid);
    for (const turn of held) await turn.cancel();
    for (const turn of held) expect(await turn.outcome).toMatchObject({ kind: "cancelled", text: String(pid) });
    await expect.poll(() => isAlive(pid)).toBe(false);
  });

  test("sessions that are used in turn get no spare, however slow their turns", async () => {
    const { fake, session, open } = await sharing(CLOSES, { pool: { spare: true } });
    await pidOf(await open("two"));
    await outcomeOf(session, steps({ wait: 1500 }, { tell: "pid" }));
    expect(fake.journal("start")).toHaveLength(1);
  });

  test("once turns overlap, a spare is warmed while none is free, and the processes retire after their sessions", async () => {
    const { fake, session, open } = await sharing(CLOSES, { pool: { spare: true, retireAfter: 50 } });
    const sessions = [session, await open("two"), await open("three")];
    const held = [await begin(sessions[0], HOLD), await begin(sessions[1], HOLD)];
    await expect.poll(() => fake.journal("initialize")).toHaveLength(3);
    expect(await pidOf(sessions[2])).toBe(fake.journal("start")[2].pid);
    await Promise.all(held.map((turn) => turn.cancel()));
    await Promise.all(sessions.map((one) => one.close()));
    await expect.poll(fake.alive).toEqual([]);
  });
});

describe("a session that is moved while idle", () => {
  const modes = { currentModeId: "default", availableModes: ["default", "plan"].map((id) => ({ id, name: id })) };
  const script = { ...CLOSES, offers: { modes } };
  const costing = (amount: number) => ({
    update: { sessionUpdate: "usage_update", used: 1, size: 9, cost: { amount, currency: "USD" } },
  });

  /** The session takes a follow-up beside another's turn, in a process that holds a third session. */
  async function contending(script: object) {
    const parts = await sharing(script, { timeouts: { handover: "1m" } });
    const { fake, session, open } = parts;
    await pidOf(await open("third"));
    const toPlan = { update: { sessionUpdate: "current_mode_update", currentModeId: "plan" } };
    await outcomeOf(session, steps({ say: "hi" }, toPlan, costing(3)));
    const held = await begin(session, HOLD);
    await begin(await open("two"), HOLD);
    await held.cancel();
    await expect.poll(() => fake.journal("session/load")).toHaveLength(1);
    return { ...parts, home: Number((await held.outcome).text) };
  }

  test("keeps the mode that was chosen inside the agent, and is charged for its next turn alone", async () => {
    const { fake, session, home } = await contending(script);
    const { text, usage } = await outcomeOf(session, steps({ tell: "pid" }, costing(4)));
    expect([Number(text) === home, usage.cost.amount]).toEqual([false, 1]);
    const there = fake.journal().filter(({ pid }) => pid === Number(text));
    expect(there.slice(-3)).toMatchObject([
      { method: "session/load" },
      { params: { modeId: "plan" } },
      { method: "session/prompt" },
    ]);
  });

  test("says so with its next turn, if the agent has lost the conversation", async () => {
    const { session } = await contending({ ...script, "session/load": [{ error: { code: -32002, message: "gone" } }] });
    const turn = await session.send("hello");
    expect(await eventsOf(turn, "notice")).toMatchObject([{ code: "conversation_lost" }]);
    expect(await turn.outcome).toMatchObject({ kind: "completed" });
  });
});

describe("a forced stop in a process that runs several turns", () => {
  const inCommand = (spawn = {}) => [toolCall("in_progress"), { spawn }, { tell: "pid" }];
  async function beside(script, ending: object, { cwd = undefined, spawn = {} } = {}) {
    const parts = await sharing(script, { agent: { turnsPerProcess: 2 }, timeouts: { cancelGrace: 20 } });
    const neighbour = await parts.open("two", cwd && { cwd: join(parts.folder, cwd) });
    const held = await begin(neighbour, steps(...inCommand(), { wait: "cancel" }));
    const stuck = await begin(parts.session, steps(...inCommand(spawn), ending));
    await stuck.cancel();
    expect(await stuck.outcome).toMatchObject({ kind: "cancelled", forced: true });
    const [theirs, own] = parts.fake.journal("spawned").map(({ params }) => params.pid);
    expect(isAlive(own)).toBe(false);
    return { ...parts, neighbour, held, theirs };
  }

  test.each([
    ["closes the conversation", CLOSES, "close"],
    ["cannot close it, but answers once the command has ended", {}, "command"],
  ])("ends only that turn and its commands, if the agent %s", async (_, script, wait) => {
    const { session, neighbour, held, theirs } = await beside(script, { wait }, { spawn: { deaf: true } });
    expect(isAlive(theirs)).toBe(true);
    const next = await pidOf(session);
    expect(await neighbour.status()).toMatchObject({ state: "running" });
    await held.cancel();
    expect(await held.outcome).toMatchObject({ kind: "cancelled", text: expect.not.stringContaining(String(next)) });
  });

  test.each([
    ["the agent refuses to close the conversation", { ...CLOSES, "session/close": [{ error: { message: "no" } }] }, {}],
    ["its command cannot be told from the other's", CLOSES, { cwd: "one" }],
  ])("ends the whole process if %s", async (_, script, options) => {
    const { held, theirs } = await beside(script, { wait: "close" }, options);
    expect(await held.outcome).toMatchObject({ kind: "failed", reason: "agent_exited" });
    expect(isAlive(theirs)).toBe(false);
  });

  test("leaves no command running that the watchdog has given up on", async () => {
    const timeouts = { cancelGrace: 20, toolSilence: 300 };
    const { fake, folder, session, open } = await sharing(CLOSES, { agent: { turnsPerProcess: 2 }, timeouts });
    const neighbour = await open("two", { cwd: join(folder, "one") });
    await begin(neighbour, steps(toolCall("completed"), { tell: "pid" }, { wait: "cancel" }));
    expect(await outcomeOf(session, steps(...inCommand(), { wait: "close" }))).toMatchObject({ kind: "failed" });
    await expect.poll(() => isAlive(fake.journal("spawned")[0].params.pid), { timeout: 4000 }).toBe(false);
  });
});

describe("pool.memory", () => {
  test("a turn that does not fit beside a running one waits, is told why, and then takes the idle agent's place", async () => {
    const { session, open } = await withFake({ start: [{ take: 150_000_000 }] }, { pool: { memory: "200MB" } });
    const held = await begin(session, HOLD);
    const waiter = await open("waiter");
    const turn = await waiter.send("hello");
    await expect
      .poll(async () => (await waiter.status()).explanation)
      .toMatch(/for memory \(busy agents hold it, and pool\.memory is 200 MB\).*held by one \(a turn\)/);
    expect(await session.status()).toMatchObject({ state: "running" });
    await held.cancel();
    expect(await turn.outcome).toMatchObject({ kind: "completed" });
    expect(isAlive(Number((await held.outcome).text))).toBe(false);
  });
});

describe("caps", () => {
  test("many sessions at once stay under both caps, and all are served", async () => {
    const script = { "session/prompt": [{ tell: "pid" }] };
    const { fake, open } = await withFake(script, { pool: { maxProcesses: 3, maxStarting: 1 } });
    const sessions = await Promise.all(Array.from({ length: 8 }, (_, index) => open(`s${index}`)));
    let most = 0;
    for (const session of sessions) session.events.subscribe(() => (most = Math.max(most, fake.alive().length)));
    const outcomes = await Promise.all(sessions.map((session) => outcomeOf(session, "hello")));
    expect(outcomes.map(({ kind }) => kind)).toEqual(Array(8).fill("completed"));
    expect(most).toBe(3);
    const starting = fake.journal().filter(({ method }) => method === "start" || method === "initialize");
    expect(starting.map(({ method }) => method)).toEqual(Array(8).fill(["start", "initialize"]).flat());
  });

  test("the process of a keepAlive session is the last to make room", async () => {
    const { fake, session, open } = await withFake({}, { pool: { maxProcesses: 2 }, session: { keepAlive: true } });
    const kept = await pidOf(session);
    await pidOf(await open("two"));
    const newest = await pidOf(await open("three"));
    expect(fake.alive()).toEqual([kept, newest]);
  });

  test("waiting is explained, can be cancelled, and is served in order before a busy session's next turn", async () => {
    const { fake, session, open } = await sharing(CLOSES, { pool: { maxProcesses: 1 } });
    const held = await begin(session, HOLD);
    const turns = [await session.send("own")];
    for (const name of ["a", "gives-up", "b"]) {
      const waiter = await open(name);
      turns.push(await waiter.send(name));
      await expect.poll(async () => (await waiter.status()).explanation).toContain("pool.maxProcesses is 1");
    }
    await turns[2].cancel();
    await held.cancel();
    await Promise.all(turns.map(({ outcome }) => outcome));
    expect(fake.journal("session/prompt").map(({ params }) => params.prompt[0].text)).toEqual([HOLD, "a", "b", "own"]);
  });

  test.each([true, false])(
    "a queue of turns that use tools does not get ahead of the line (shared: %s)",
    async (shared) => {
      const { fake, session, open } = await sharing(CLOSES, { agent: { shared }, pool: { maxProcesses: 1 } });
      const working = steps(toolCall("completed"), { tell: "pid" }, { wait: "cancel" });
      const held = await begin(session, working);
      const waiter = await open("waiter");
      const turns = [await session.send("own"), await waiter.send("waited")];
      await expect.poll(async () => (await waiter.status()).explanation).toContain("pool.maxProcesses is 1");
      await held.cancel();
      await Promise.all(turns.map(({ outcome }) => outcome));
      const prompts = fake.journal("session/prompt").map(({ params }) => params.prompt[0].text);
      expect(prompts).toEqual([working, "waited", "own"]);
    },
  );
});

describe("background work", () => {
  test("its process is lent to nobody else, and the work ends with its session", async () => {
    const { fake, session, open } = await sharing();
    const pid = Number((await outcomeOf(session, LEAVE_WORK)).text);
    const work = fake.journal("spawned")[0].params.pid;
    expect(await pidOf(await open("two"))).not.toBe(pid);
    expect(await pidOf(session)).toBe(pid);
    expect(await pidOf(await open("three"))).not.toBe(pid);
    await session.close();
    await expect.poll(() => isAlive(work)).toBe(false);
  });

  test("when it fills the pool, status says who holds that, and the wait ends at its deadline", async () => {
    const { session, open } = await withFake({}, { pool: { maxProcesses: 2 }, timeouts: { pool: 300 } });
    await outcomeOf(session, LEAVE_WORK);
    await expect
      .poll(() => session.status())
      .toMatchObject({
        backgroundWork: true,
        explanation: "one is idle. Its background work keeps an agent process; `holdfast restart one` ends it.",
      });
    const [busy, waiter] = [await open("busy"), await open("waiter")];
    const held = await begin(busy, steps(toolCall("completed"), { spawn: {} }, { say: "hi" }, { wait: "cancel" }));
    const turn = await waiter.send("hello");
    await expect
      .poll(async () => (await waiter.status()).explanation)
      .toMatch(/; in \w+ it gives up.* The pool is held by one \(background work\), busy \(a turn\)\.$/);
    // A running turn may still free its process.
    const deadline = async () => (await waiter.status()).wait.deadline.at;
    await expect.poll(deadline).toBeGreaterThan(await deadline());
    await held.cancel();
    expect(await turn.outcome).toMatchObject({
      reason: "agent_unavailable",
      message: expect.stringMatching(/background work.*timeouts\.pool.*holdfast restart/),
    });
    await session.restart();
    expect(await outcomeOf(waiter, "again")).toMatchObject({ kind: "completed" });
  });

  test("a tool that left nothing behind keeps nobody out", async () => {
    const { session, open } = await sharing();
    const { text } = await outcomeOf(session, steps(toolCall("completed"), { tell: "pid" }));
    expect(await pidOf(await open("two"))).toBe(Number(text));
  });

  test("an idle session gives up its agent, but not while that has work", async () => {
    const { fake, session, open } = await withFake({}, { timeouts: { idle: 30 } });
    const working = Number((await outcomeOf(session, LEAVE_WORK)).text);
    const idle = await pidOf(await open("two"));
    await expect.poll(() => isAlive(idle)).toBe(false);
    expect(isAlive(working)).toBe(true);
    process.kill(fake.journal("spawned")[0].params.pid, "SIGKILL");
    await expect.poll(fake.alive).toEqual([]);
  });
});
