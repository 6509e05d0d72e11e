import { describe, expect, test } from "vitest";
import { deferred } from "../../actors/deferred.js";
import { AgentError } from "../../machines/agent/port.js";
import "../model/quiet.js";
import { kinds, refusal, startHost, startSession, temporaryDirectory } from "./setup.js";

const never = () => new Promise(() => {});
const cancelled = (reason) => ({ kind: "cancelled", reason });
const logged = (host, words) => host.logs.filter(({ message }) => message.includes(words));
const notices = (host) => host.events.filter(({ type }) => type === "notice").map(({ code }) => code);
const connections = (host) => host.pool.connections.map(({ state }) => state);
const stateOf = async (session) => (await session.status()).state;
const waitOf = async (session) => (await session.status()).wait?.on;
const stored = async (host) => (await host.disk.sql("SELECT queue FROM sessions"))[0].queue;

/** Each way to stop a turn. */
const stop = (session, reason) =>
  reason === "interrupt" ? session.send("urgent", { mode: reason }) : session[reason]();

describe.each(["cancel", "interrupt", "restart", "reset", "close"])("%s", (reason) => {
  test("drops a run that is still connecting", async () => {
    const { host, session, agent, clock } = await startSession();
    const gate = deferred();
    host.pool.hooks.connect = () => gate.promise;
    const turn = await session.send("first");
    await stop(session, reason);
    expect(await turn.outcome).toMatchObject(cancelled(reason));
    gate.resolve();
    await clock.advance(0);
    expect(agent.prompts).not.toContain("first");
  });

  test("asks the agent to stop, and is remembered through a crash", async () => {
    const { host, session, begin, clock } = await startSession();
    const { turn, received } = await begin("stubborn");
    void stop(session, reason);
    await clock.advance(0);
    expect([received.askedToStop, await stateOf(session)]).toEqual([true, "cancelling"]);
    host.crash();
    const again = await (await host.start()).get(session.id);
    expect(await (await again.turn(turn.id)).outcome).toMatchObject(cancelled(reason));
  });
});

describe("a run", () => {
  test("is not stopped by a queued prompt, or by the cancel of another turn", async () => {
    const { host, session, begin } = await startSession();
    const { received } = await begin("hold");
    const [second, third] = [await session.send("second"), await session.send("third")];
    await second.cancel();
    expect(await second.outcome).toMatchObject(cancelled("cancel"));
    expect(await session.status()).toMatchObject({ state: "running", queue: [third.id] });
    expect(received.askedToStop).toBe(false);
    expect(logged(host, "Nothing to stop")).toHaveLength(1);
  });

  test("that is stopping for a pause ends after all if it is cancelled, even across a crash", async () => {
    const { host, session, begin } = await startSession();
    const { turn } = await begin("stubborn");
    await session.pause();
    await session.cancel();
    expect(logged(host, "Already stopping")).toHaveLength(1);
    host.crash();
    const again = await (await host.start()).get("s");
    expect(await (await again.turn(turn.id)).outcome).toMatchObject(cancelled("cancel"));
  });

  test("that is still connecting at a shutdown runs at the next start", async () => {
    const { host, session, agent, clock } = await startSession();
    host.pool.hooks.connect = never;
    const turn = await session.send("first");
    await host.stop();
    expect([await kinds(turn), clock.awake]).toEqual([["deferred"], 0]);
    host.pool.hooks = {};
    await host.start();
    expect(agent.prompts).toEqual(["first"]);
  });

  test.each(["dispatch", "outcome"])("waits for its %s to be stored, until timeouts.control", async (what) => {
    const { host, session, begin, clock, agent } = await startSession({ timeouts: { control: "7s" } });
    if (what === "outcome") await begin("hold");
    host.disk.hold();
    if (what === "outcome") agent.release();
    else session.send("first").catch(() => {});
    await clock.advance(6999);
    expect([await waitOf(session), logged(host, "Failed")]).toEqual(["store", []]);
    await clock.advance(1);
    expect(logged(host, "Failed")).toMatchObject([{ cause: expect.stringContaining("timeouts.control") }]);
  });
});

describe("a steer", () => {
  const steer = (session, prompt) => session.send(prompt, { mode: "steer" });
  async function steerable() {
    const started = await startSession();
    started.host.pool.canSteer = true;
    return started;
  }

  test.each([0, 1])("joins the running turn, and a queued prompt does not (%i turns before)", async (before) => {
    const { host, session, begin, run, agent, clock } = await steerable();
    if (before) await run("warm");
    const { turn } = await begin("hold");
    await session.send("queued");
    const steers = [await steer(session, "left"), await steer(session, "right")];
    await clock.advance(0);
    expect([host.pool.open[0].steers, (await session.status()).queued]).toEqual([["left", "right"], 1]);
    agent.release();
    for (const { outcome } of steers) expect(await outcome).toMatchObject({ kind: "completed", joined: turn.id });
  });

  test("waits for its own turn where the agent takes none", async () => {
    const { session, begin } = await startSession();
    await begin("hold");
    const turn = await steer(session, "left");
    expect((await session.status()).queue).toEqual([turn.id]);
  });

  test("that is refused runs by itself, also after a crash, and the others stay joined", async () => {
    const { host, session, begin, agent, clock } = await steerable();
    host.pool.hooks.steer = (_, prompt) => prompt !== "right";
    await begin("hold");
    const [left, right] = [await steer(session, "left"), await steer(session, "right")];
    await clock.advance(0);
    expect((await session.status()).queue).toEqual([right.id]);
    expect(session.actor.getSnapshot().context.run.joined).toMatchObject([{ id: left.id }]);
    host.crash();
    await host.start();
    await clock.advance(0);
    expect(agent.prompts).toEqual(["hold", "right"]);
  });

  test.each([
    ["steer", ["stubborn"]],
    ["turn", ["stubborn", "left"]],
  ])("that is refused after the %s was cancelled leaves the prompts %j", async (which, prompts) => {
    const { host, session, begin, agent, clock } = await steerable();
    const answer = deferred();
    host.pool.hooks.steer = () => answer.promise;
    const { turn } = await begin("stubborn");
    const left = await steer(session, "left");
    await { turn, steer: left }[which].cancel();
    answer.resolve(false);
    await clock.until(left.outcome);
    expect([await kinds(turn), agent.prompts]).toEqual([["cancelled"], prompts]);
  });
});

describe("a connection", () => {
  async function warm(options = {}) {
    const started = await startSession(options);
    await started.run("warm");
    return started;
  }

  test("that is alive serves the next turn, and none of that is news", async () => {
    const { host, run } = await warm();
    await run("next");
    expect([connections(host), notices(host), logged(host, "dead")]).toEqual([["open"], [], []]);
  });

  test.each([
    ["throws", () => Promise.reject(new Error("no")), 0],
    ["hangs", never, 60_000],
  ])("whose check %s is replaced", async (_, check, ms) => {
    const { host, run, clock } = await warm();
    host.pool.hooks.check = check;
    expect(await run("next")).toMatchObject({ kind: "completed" });
    expect([connections(host), clock.awake]).toEqual([["released", "open"], ms]);
  });

  test("that ignores a cancel and cannot be ended holds its turn only for the grace and timeouts.control", async () => {
    const { host, session, begin, clock } = await startSession({ timeouts: { cancelGrace: "3s", control: "4s" } });
    const { turn } = await begin("stubborn");
    host.pool.hooks.end = never;
    await session.cancel();
    expect(await clock.until(turn.outcome)).toMatchObject({ kind: "cancelled", forced: true });
    expect(clock.awake).toBe(7000);
  });

  test("that is dead is ended and logged, and not waited for beyond timeouts.start", async () => {
    const { host, run, clock } = await warm();
    host.pool.open[0].die("gone");
    host.pool.hooks.end = never;
    expect(await run("next")).toMatchObject({ kind: "completed" });
    expect([connections(host), clock.awake, notices(host)]).toEqual([["discarded", "open"], 60_000, []]);
    expect(logged(host, "dead")).toMatchObject([{ reason: "agent_exited", cause: "gone" }]);
  });

  test("that keeps dying is replaced at once, then after a wait, then no more", async () => {
    const { host, session, run, clock } = await warm({ reconnect: { budget: 2 } });
    const ends = [];
    for (const _ of [1, 2, 3]) {
      host.pool.open[0].die("gone");
      ends.push([(await run("next")).kind, clock.awake]);
    }
    expect(ends).toEqual([
      ["completed", 0],
      ["completed", 500],
      ["failed", 500],
    ]);
    expect(await session.status()).toMatchObject({ state: "blocked", error: { message: "gone" } });
  });

  test.each([
    ["start_timeout", 3, 750],
    ["login_required", 1, 0],
  ])("that fails with %s is tried %i times in %i ms", async (reason, tries, ms) => {
    const { host, run, clock } = await startSession({ reconnect: { budget: 2 } });
    host.pool.refuse(reason);
    expect(await run("first")).toMatchObject({ kind: "failed", reason });
    expect([host.pool.attempts, logged(host, "dead").length, clock.awake]).toEqual([tries, tries, ms]);
  });

  test("spends no budget on a fault that no retry can cure", async () => {
    const { host, run } = await startSession({ reconnect: { budget: 0 } });
    host.pool.refuse("agent_unavailable", 1);
    expect([(await run("first")).kind, (await run("second")).kind]).toEqual(["failed", "completed"]);
  });

  test.each([
    ["restart", "discarded", expect.any(String)],
    ["reset", "released", undefined],
  ])("is given up at once by a %s, and is %s", async (call, state, conversation) => {
    const { host, session } = await warm();
    await session[call]();
    expect(connections(host)).toEqual([state]);
    expect((await (await (await host.restart()).get("s")).status()).conversation).toEqual(conversation);
  });

  test("is released at the first idle limit without background work, and the queue is kept", async () => {
    const { host, session, clock } = await warm({ timeouts: { idle: "1m" } });
    await session.pause();
    const { id } = await session.send("held");
    host.pool.open[0].backgroundWork = true;
    await clock.advance("1m");
    host.pool.open[0].backgroundWork = false;
    await clock.advance("59s");
    expect(connections(host)).toEqual(["open"]);
    await clock.advance("1s");
    expect([connections(host), (await session.status()).queue]).toEqual([["released"], [id]]);
  });
});

describe("the queue", () => {
  /** Blocked, with a prompt waiting. */
  async function blocked(fail = "login_required", options = {}) {
    const started = await startSession(options);
    const { session, agent, clock } = started;
    agent.when("first", { hold: true, fail });
    await session.send("first");
    await session.send("waiting");
    await agent.received("first");
    agent.release();
    await clock.advance(0);
    return started;
  }

  test("stores and announces a block once, and keeps it through time, prompts and a restart of the host", async () => {
    const { host, session, agent, clock } = await blocked(new AgentError("quota_exhausted", "No quota.", 1000));
    await session.send("urgent", { mode: "interrupt" });
    await clock.advance("5s");
    expect([await stored(host), notices(host)]).toEqual(["blocked", ["blocked"]]);
    const again = await (await host.restart()).get("s");
    expect(await again.status()).toMatchObject({ state: "blocked", queued: 2, wait: { on: "unblock" } });
    expect([agent.prompts, logged(host, "The queue is kept").length]).toEqual([["first"], 1]);
  });

  test.each(["play", "restart", "reset"])("is unblocked by %s", async (call) => {
    const { host, session, agent, clock } = await blocked();
    await session[call]();
    await clock.advance(0);
    expect([agent.prompts, await stored(host)]).toEqual([["first", "waiting"], "open"]);
  });

  test("can be paused while blocked, and play lifts both", async () => {
    const { host, session, agent, clock } = await blocked();
    await session.pause();
    expect([await stateOf(session), await stored(host)]).toEqual(["paused", "paused"]);
    await session.play();
    await clock.advance(0);
    expect([agent.prompts, await stored(host)]).toEqual([["first", "waiting"], "open"]);
  });

  test("tries again for a new prompt if it was blocked with nothing waiting, but not for a refused one", async () => {
    const { session, agent, run } = await startSession({ limits: { promptSize: 9 } });
    agent.when("first", { fail: "login_required" });
    await run("first");
    await expect(session.send("far too long")).rejects.toMatchObject(refusal("too_large"));
    expect(await stateOf(session)).toBe("blocked");
    expect(await run("second")).toMatchObject({ kind: "completed" });
  });

  test("tries again for a new prompt if it was blocked while connecting", async () => {
    const { host, session, run, agent, clock } = await startSession();
    await session.pause();
    await Promise.all([session.send("a"), session.send("b")]);
    host.pool.refuse("login_required", 1);
    await session.play();
    await clock.advance(0);
    expect(await stateOf(session)).toBe("blocked");
    await run("c");
    expect(agent.prompts).toEqual(["a", "b", "c"]);
  });

  test("of a poisoned conversation is opened only by a prompt that goes to the front", async () => {
    const { session, agent, clock } = await startSession();
    agent.when("bad", { fail: "agent_error" });
    await session.pause();
    for (const prompt of ["bad", "bad", "bad", "waiting"]) await session.send(prompt);
    await session.play();
    await clock.advance(0);
    await session.send("behind");
    expect(await session.status()).toMatchObject({ error: { code: "poisoned" }, queued: 2 });
    await session.send("/compact", { mode: "interrupt" });
    await clock.advance(0);
    expect(agent.prompts.slice(3)).toEqual(["/compact", "waiting", "behind"]);
  });

  test.each([
    [5000, "idle"],
    [undefined, "blocked"],
  ])("with resumeAfterQuota and a reset in %s ms is %s by then", async (retryAfter, state) => {
    const { host, session, agent, run, clock } = await startSession();
    await host.system.configure({ agents: { scripted: { run: agent.run, resumeAfterQuota: true } } });
    agent.when("first", { fail: new AgentError("quota_exhausted", "No quota.", retryAfter) });
    await run("first");
    await clock.advance(4999);
    expect(await stateOf(session)).toBe("blocked");
    await clock.advance(1);
    expect(await stateOf(session)).toBe(state);
  });

  test("of a declaration that has moved waits for a reset, and can be paused meanwhile", async () => {
    const [from, to] = [temporaryDirectory(), temporaryDirectory()];
    const { host, session, agent, begin, clock } = await startSession({ sessions: { s: { cwd: from } } });
    await begin("hold");
    await session.send("waiting");
    await host.system.configure({ sessions: { s: { cwd: to } } });
    agent.release();
    await clock.advance(0);
    expect([await waitOf(session), agent.prompts]).toEqual(["reset", ["hold"]]);
    await session.pause();
    expect([await stateOf(session), await stored(host)]).toEqual(["paused", "paused"]);
    await session.play();
    await session.reset();
    await clock.advance(0);
    expect(await session.status()).toMatchObject({ state: "idle", cwd: to, queued: 0, wait: undefined });
  });
});

test("a declared session that is working is not shown as parked after a failed read", async () => {
  const sessions = { ops: { cwd: temporaryDirectory() } };
  const { system, disk, clock, agent } = await startHost({ sessions });
  const session = await system.session("ops");
  const turn = await session.send("hold");
  await agent.received("hold");
  disk.unreadable = true;
  await system.configure({ sessions });
  disk.unreadable = false;
  expect(await session.status()).toMatchObject({ state: "running", error: undefined });
  agent.release();
  await turn.outcome;
  await clock.advance("1s");
  expect(await session.status()).toMatchObject({ state: "idle", error: undefined });
});

describe("with resumeAfterQuota, a block is lifted by a reset that comes", () => {
  test.each([
    ["after the idle limit", (clock, resume) => resume().then(() => clock.advance("61m"))],
    ["while the host sleeps", (clock, resume) => resume().then(() => clock.suspend("61m"))],
    ["before the option is set", (clock, resume) => clock.advance("61m").then(resume), true],
  ])("%s", async (_, wait, keepAlive = false) => {
    const { host, session, agent, clock, run } = await startSession({}, { keepAlive });
    agent.when("first", { fail: new AgentError("quota_exhausted", "No quota.", 3_600_000) });
    await run("first");
    await wait(clock, () =>
      host.system.configure({ agents: { scripted: { run: agent.run, resumeAfterQuota: true } } }),
    );
    expect((await session.status()).state).toBe("idle");
  });
});
