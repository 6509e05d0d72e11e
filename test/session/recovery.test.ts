import { AgentError } from "holdfast";
import { settle } from "holdfast/testing";
import { expect, test } from "vitest";
import { kinds, refusal, saboteur, startSession } from "./setup.js";

const history = async (session) =>
  (await session.turns()).map(({ prompt, outcome }) => [prompt, outcome?.kind, outcome?.text]);

test("after a crash the running turn is interrupted with its text, and the queue runs in order, once", async () => {
  const { session, begin, host, agent } = await startSession();
  await begin("hold");
  await Promise.all([session.send("a"), session.send("b", { id: "last" })]);
  host.crash();
  const again = await (await host.restart()).get("s");
  await (await again.turn("last")).outcome;
  expect(await history(again)).toEqual([
    ["hold", "interrupted", "so far"],
    ["a", "completed", "echo: a"],
    ["b", "completed", "echo: b"],
  ]);
  expect(agent.prompts).toEqual(["hold", "a", "b"]);
});

test.each([
  ["cancel", "cancelled"],
  ["close", "cancelled"],
  ["pause", undefined],
])("a %s that was applied survives a crash", async (call, kind) => {
  const { session, begin, host } = await startSession();
  await begin("stubborn");
  await session[call]();
  host.crash();
  const [{ outcome }] = await (await (await host.restart()).get(session.id)).turns();
  expect(outcome?.kind).toBe(kind);
});

test("a shutdown lets a turn finish within the drain, interrupts a longer one, and defers the queue", async () => {
  const { session, begin, host, agent, clock } = await startSession();
  agent.when("quick", { delay: "1s" });
  const quick = await (await host.system.session("other")).send("quick");
  const { turn } = await begin("stubborn");
  const queued = await session.send("queued", { id: "queued" });
  await host.stop();
  expect(await kinds(quick, turn, queued)).toEqual(["completed", "interrupted", "deferred"]);
  await expect(session.send("late")).rejects.toMatchObject(refusal("shutting_down"));
  expect(clock.pending).toEqual([]);
  const again = await (await host.start()).get("s");
  expect(await kinds(await again.turn("queued"))).toEqual(["completed"]);
});

test("a throw in a session's machine rebuilds that session alone, and its handles go on working", async () => {
  const { armed, observer } = saboteur();
  const { session, begin, host, clock, agent } = await startSession({}, {}, { observer });
  const neighbour = await (await host.system.session("other")).send("hold other");
  const { turn, received } = await begin("hold mine");
  const queued = await session.send("queued");
  armed.add("storeAndAcknowledge");
  await expect(session.send("unlucky")).rejects.toMatchObject(refusal("session_unavailable"));
  await clock.suspend("2h");
  expect((await session.status()).explanation).toMatch(/storeAndAcknowledge is broken.*in 100ms it is rebuilt/);
  await clock.advance(100);
  expect(received.askedToStop).toBe(true);
  agent.release("other");
  expect(await kinds(turn, queued, neighbour)).toEqual(["interrupted", "completed", "completed"]);
  expect(agent.prompts).not.toContain("unlucky");
});

test("an outcome that was stored is still announced after a throw", async () => {
  const { armed, observer } = saboteur();
  const { run } = await startSession({}, {}, { observer });
  armed.add("announceOutcome");
  expect(await run("a")).toEqual({ kind: "completed", text: "echo: a", answer: "echo: a" });
});

test("on a full disk nothing is acknowledged, and what was stored runs once there is room", async () => {
  const { session, begin, host, clock, agent } = await startSession();
  const { turn } = await begin("hold");
  const kept = await session.send("kept");
  host.disk.failCommits(Infinity);
  await expect(session.send("lost")).rejects.toMatchObject(refusal("store_failed", /disk is full/));
  await clock.advance("10m");
  host.disk.failCommits(0);
  await clock.advance("30s");
  expect(await kinds(turn, kept)).toEqual(["interrupted", "completed"]);
  expect(agent.prompts).toEqual(["hold", "kept"]);
});

test("a session that spends its budget is parked with its error until it is restarted", async () => {
  const { session, begin, host, clock, run } = await startSession({ supervision: { budget: 2 } });
  await begin("hold");
  host.disk.failCommits(Infinity);
  await session.pause().catch(() => {});
  await clock.advance("1h");
  host.disk.failCommits(0);
  expect(await session.status()).toMatchObject({ state: "parked", explanation: expect.stringMatching(/disk is full/) });
  await expect(session.send("x")).rejects.toMatchObject(refusal("session_unavailable", /holdfast restart s/));
  await session.restart();
  expect(await run("again")).toMatchObject({ kind: "completed" });
});

test("a record without an origin is reported and never resumed, and closing it frees its name", async () => {
  const { session, host, agent } = await startSession();
  await session.pause();
  await session.send("queued");
  await host.stop();
  await host.disk.sql("UPDATE sessions SET origin = NULL, queue = 'open'");
  const system = await host.start();
  await expect(system.session("s")).rejects.toMatchObject(refusal("record_damaged", /origin/));
  const damaged = await system.get("s");
  expect(await damaged.status()).toMatchObject({ state: "parked", error: { code: "record_damaged" } });
  await expect(damaged.send("x")).rejects.toMatchObject(refusal("record_damaged"));
  expect(agent.prompts).toEqual([]);
  await damaged.close();
  expect((await system.session("s")).id).not.toBe(session.id);
});

test("a damaged turn is set aside as failed, and those behind it run", async () => {
  const { session, host } = await startSession();
  await session.pause();
  await Promise.all([session.send("a", { id: "a" }), session.send("b", { id: "b" })]);
  await host.stop();
  await host.disk.sql(`UPDATE turns SET prompt = '"torn' WHERE id = 'a'`);
  const again = await (await host.start()).get("s");
  await again.play();
  expect(await (await again.turn("a")).outcome).toMatchObject({ kind: "failed", reason: "record_damaged" });
  expect(await kinds(await again.turn("b"))).toEqual(["completed"]);
});

test("an idle session is unloaded, and a prompt at that very instant is not lost", async () => {
  const { session, host, clock, agent, run } = await startSession();
  await run("first");
  const sent = [];
  for (const offset of [-1, 0, 1]) {
    clock.setTimeout(() => sent.push(session.send(`at ${offset}`)), 15 * 60_000 + offset);
    await clock.advance(15 * 60_000 + 1);
    await (await sent.at(-1)).outcome;
    await clock.advance("15m");
    expect(session.actor.getSnapshot().value).toEqual({ queue: "open", work: "idle" });
    await session.cancel();
  }
  expect(agent.journal.map(({ history }) => history.length)).toEqual([0, 1, 2, 3]);
  expect(await host.system.list()).toMatchObject([{ name: "s", state: "idle" }]);
});

test("a start wakes only the sessions that have work, and keepAlive prevents unloading", async () => {
  const alive = new Set();
  const track = (change) => (path) => path.endsWith("/session") && alive[change](path);
  const observer = { stepped: track("add"), ended: track("delete") };
  const { host, clock, run } = await startSession({}, {}, { observer });
  await run("a");
  await host.restart();
  expect(alive.size).toBe(0);
  await Promise.all([host.system.session("kept", { keepAlive: true }), host.system.session("plain")]);
  await clock.advance("1h");
  expect(alive.size).toBe(1);
});

test("with resumeAfterQuota the queue continues at the reset time, even across a restart", async () => {
  const { host, agent, clock } = await startSession();
  await host.restart({ agents: { scripted: { run: agent.run, resumeAfterQuota: true } } });
  agent.when("first", { fail: new AgentError("quota_exhausted", "Out of quota.", 3_600_000) });
  const session = await host.system.get("s");
  await Promise.all([session.send("first"), session.send("second")]);
  await clock.advance("40m");
  await host.restart();
  await clock.advance("19m");
  expect(agent.prompts).toEqual(["first"]);
  await clock.advance("1m");
  expect(agent.prompts).toEqual(["first", "second"]);
});

test("retention clears ended turns and closed sessions, spares unfinished work, and keeps ids 30 days more", async () => {
  const { session, host, clock, agent } = await startSession({ retention: "1d" });
  await (await session.send("old", { id: "old" })).outcome;
  await session.pause();
  await session.send("waiting");
  await (await host.system.session("gone")).close();
  const skip = async (time) => {
    await clock.suspend(time);
    await clock.advance("1h");
    await settle();
  };
  await skip("2d");
  expect(await history(session)).toEqual([["waiting", undefined, undefined]]);
  expect(await host.disk.sql("SELECT * FROM output")).toEqual([]);
  expect(await host.system.list({ all: true })).toHaveLength(1);
  await skip("29d");
  expect(await kinds(await session.send("old", { id: "old" }))).toEqual(["completed"]);
  await skip("2d");
  expect(await session.turn("old")).toBeUndefined();
  expect(agent.prompts).toEqual(["old"]);
});
