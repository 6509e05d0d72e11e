import { expect, test } from "vitest";
import { kinds, startSession } from "./setup.js";

test("a dead connection is logged and replaced once before the prompt is sent, even if disposing of it throws", async () => {
  const { host, run, agent } = await startSession();
  await run("first");
  host.pool.connections[0].die();
  host.pool.hooks.end = () => Promise.reject(new Error("already gone"));
  expect(await run("second")).toEqual({ kind: "completed", text: "echo: second", answer: "echo: second" });
  expect([host.pool.attempts, agent.prompts]).toEqual([2, ["first", "second"]]);
  expect(host.logs.filter(({ level }) => level === "warn").map(({ message }) => message)).toEqual([
    expect.stringContaining("dead"),
    expect.stringContaining("Disposing"),
  ]);
});

test("reconnects back off with their jitter, and say so", async () => {
  const { host, session, clock } = await startSession({ reconnect: { initial: "4s", jitter: 1 } });
  host.pool.refuse("start_timeout", 2);
  const turn = await session.send("a");
  await clock.advance("2s");
  expect((await session.status()).explanation).toMatch(/another try after a failure.*in 4s it reconnects/);
  await clock.advance("4s");
  expect(await kinds(turn)).toEqual(["completed"]);
});

test("logged out, a lone prompt fails with the cause and the next send tries again", async () => {
  const { host, run } = await startSession();
  host.pool.refuse("login_required", 1);
  expect(await run("a")).toMatchObject({ kind: "failed", reason: "login_required" });
  expect(await run("b")).toMatchObject({ kind: "completed" });
});

test("logged out, a queue is kept whole however often that is tried", async () => {
  const { host, session, clock, agent } = await startSession();
  host.pool.refuse("login_required");
  await session.pause();
  const turns = [await session.send("a"), await session.send("b")];
  await session.play();
  await clock.advance("1m");
  turns.push(await session.send("c"));
  await clock.advance("1m");
  expect(await session.status()).toMatchObject({ state: "blocked", queued: 3 });
  host.pool.accept();
  await session.play();
  expect(await kinds(...turns)).toEqual(["completed", "completed", "completed"]);
  expect(agent.prompts).toEqual(["a", "b", "c"]);
});

test("a forgotten conversation is replaced once, with a notice, and stays on record", async () => {
  const { host, session, run, agent } = await startSession();
  await run("a");
  host.pool.forgotten.add(agent.journal[0].conversation);
  await session.restart();
  await run("b");
  await session.restart();
  await run("c");
  expect(host.events.filter(({ code }) => code === "conversation_lost")).toHaveLength(1);
  expect(await host.disk.sql("SELECT conversation FROM conversations")).toHaveLength(2);
});

test("a steer shares the outcome of the turn that it joined", async () => {
  const { host, session, begin, clock } = await startSession();
  host.pool.canSteer = true;
  const { turn, received } = await begin("hold");
  const steer = await session.send("also this", { mode: "steer" });
  await clock.advance(0);
  received.release("!");
  expect(await steer.outcome).toEqual({ kind: "completed", text: "so far!", answer: "so far!", joined: turn.id });
  expect([host.pool.connections[0].steers, host.agent.prompts]).toEqual([["also this"], ["hold"]]);
});

test("what the agent says between turns is activity of its own, and delays only the next prompt", async () => {
  const { host, session, run, clock, agent } = await startSession();
  await run("a");
  host.pool.connections[0].say("the build is done");
  const turn = await session.send("b");
  await clock.advance(249);
  expect(agent.prompts).toEqual(["a"]);
  await clock.advance(1);
  expect(await turn.outcome).toEqual({ kind: "completed", text: "echo: b", answer: "echo: b" });
  expect(host.events.filter(({ type }) => type === "activity")).toMatchObject([{ text: "the build is done" }]);
  expect([(await session.turns()).length, (await session.turns({ activity: true })).length]).toEqual([2, 3]);
});

test("a title that the agent reports is shown, and changes no name", async () => {
  const { host, run } = await startSession();
  await run("a");
  host.pool.connections[0].request.listener.changed({ title: "Fixing the build" });
  await host.restart();
  expect(await (await host.system.get("s")).status()).toMatchObject({ name: "s", title: "Fixing the build" });
});

test("on waking, a running turn whose connection has died ends at once", async () => {
  const { host, begin, clock } = await startSession();
  await begin("hold");
  host.pool.connections[0].health = { state: "dead", cause: "It shut the conversation down." };
  await clock.suspend("2h");
  await clock.advance(0);
  expect(host.events.filter(({ type }) => type === "outcome")).toMatchObject([{ outcome: { reason: "agent_exited" } }]);
});
