import { describe, expect, onTestFinished, test } from "vitest";
import { Failure } from "../../actors/supervisor/child.js";
import { createApp } from "../../src/server/app.js";
import { kinds, refusal, startSession, temporaryDirectory } from "../session/setup.js";
import { startScope } from "./setup.js";

const BEHIND_SESSIONS = ["store", "pool", "sessions"];
const CHILDREN = [...BEHIND_SESSIONS, "listeners", "chat", "retention", "pollers", "notify", "schedules", "workflows"];

async function health(system) {
  const response = await createApp(system, { stateDir: system.stateDir, scope: startScope().scope }).request("/health");
  return [response.status, await response.json()];
}

describe.each(CHILDREN)("a failure of %s", (child) => {
  test("leaves handles, subscriptions and accepted work whole", async () => {
    const schedules = { job: { every: "100d", cwd: temporaryDirectory(), prompt: "work" } };
    const { host, session, begin, clock, agent } = await startSession({ schedules });
    const { system } = host;
    const { platforms, schedules: jobs } = system;
    const heard = [];
    session.events.subscribe((event) => event.type === "outcome" && heard.push(event.outcome.kind));
    const { turn } = await begin("hold");
    const queued = await session.send("queued");
    await clock.advance("1s");

    host.fail(child);
    const meanwhile = ["first", "second"].map((prompt) => session.send(prompt));
    const calls = Promise.all([system.list(), platforms.list(), jobs.list(), system.configure({ schedules })]);
    expect(await health(system)).toMatchObject([503, { error: refusal("restarting", new RegExp(child)) }]);
    await clock.advance("1s");
    agent.release();

    const expected = [BEHIND_SESSIONS.includes(child) ? "interrupted" : "completed", ...Array(3).fill("completed")];
    expect(await kinds(turn, queued, ...(await Promise.all(meanwhile)))).toEqual(expected);
    expect([heard, agent.prompts]).toEqual([expected, ["hold", "queued", "first", "second"]]);
    expect((await turn.outcome).text).toMatch(/^so far/);
    expect(await calls).toMatchObject([[{ name: "s" }], [], [{ name: "job" }], undefined]);
    expect(await clock.until(jobs.wait("job", (await jobs.run("job")).id))).toMatchObject({ outcome: "completed" });
    expect(await health(system)).toEqual([200, { status: "ok", attention: 0 }]);
    await host.stop();
    expect([await system.closed, clock.pending]).toEqual([undefined, []]);
  });

  test("past the budget closes the system with the cause, and the queue runs at the next start", async () => {
    const { host, session, clock, agent } = await startSession({ supervision: { budget: 1 } });
    const { system } = host;
    await session.pause();
    const turn = await session.send("kept");
    for (const cause of ["once", "twice"]) {
      host.fail(child, new Error(cause));
      await clock.advance("1s");
    }
    expect((await system.closed).message).toBe(`Holdfast gave up restarting its ${child}: twice`);
    expect([await kinds(turn), clock.pending]).toEqual([["deferred"], []]);
    await expect(session.send("late")).rejects.toMatchObject(refusal("shutting_down"));
    await (await (await host.restart()).get("s")).play();
    await agent.received("kept");
  });
});

test("a final error closes the system at once", async () => {
  const { host, clock } = await startSession();
  host.fail("pool", new Failure("beyond repair", { final: true }));
  expect([(await host.system.closed).message, clock.awake]).toEqual([expect.stringContaining("beyond repair"), 0]);
});

test("a call that has waited five seconds says what is restarting, and a dependent spends no budget", async () => {
  const { host, session, clock, run } = await startSession();
  host.disk.unreadable = true;
  host.fail("store");
  for (const call of [() => session.send("refused"), () => host.system.get("s")]) {
    await expect(clock.until(call())).rejects.toMatchObject(refusal("restarting", /restarting its sessions/));
  }
  expect(await health(host.system)).toMatchObject([503, { error: refusal("restarting", /store/) }]);
  host.disk.unreadable = false;
  await clock.advance("5s");
  expect(await run("back")).toMatchObject({ kind: "completed" });
});

test("a declared session keeps its access, and a handle its name, through a restart of the sessions", async () => {
  const ops = { cwd: temporaryDirectory(), access: "read-only" };
  const { host, session, clock } = await startSession({ sessions: { ops } });
  const declared = await host.system.get("ops");
  await session.rename("renamed");
  host.fail("sessions");
  await clock.until((await clock.until(declared.send("hello"))).outcome);
  expect([host.pool.connections.at(-1).request.settings.access, session.name]).toEqual(["read-only", "renamed"]);
});

test("an outcome that was stored as the sessions failed still reaches its turn", async () => {
  const { host, begin, clock, agent } = await startSession();
  const { turn } = await begin("hold");
  await clock.advance("1s");
  host.disk.hooks.after = () => {
    host.disk.hooks.after = undefined;
    host.fail("sessions");
  };
  agent.release();
  expect(await clock.until(turn.outcome)).toMatchObject({ kind: "completed" });
});

test("a wait for a scheduled run outlasts a restart of the schedules", async () => {
  const schedules = { job: { every: "100d", cwd: temporaryDirectory(), prompt: "hold" } };
  const { host, clock, agent } = await startSession({ schedules });
  const ended = host.system.schedules.wait("job", (await host.system.schedules.run("job")).id);
  await agent.received("hold");
  host.fail("schedules");
  await clock.advance("1s");
  agent.release();
  expect(await clock.until(ended)).toMatchObject({ outcome: "completed" });
});

test.each(["listeners", "store"])("the socket and the inspector keep their addresses when %s fails", async (child) => {
  const { host, clock } = await startSession({ stateDir: temporaryDirectory() });
  const { system } = host;
  const addresses = async () => [(await system.listen()).socket, await system.inspect()];
  const before = await addresses();
  onTestFinished(() => host.stop());
  host.fail(child);
  await expect.poll(() => clock.advance(100).then(() => host.isRestarting), { interval: 1 }).toBe(false);
  expect(await addresses()).toEqual(before);
  const url = new URL(before[1].url);
  const headers = { authorization: `Bearer ${url.searchParams.get("token")}` };
  expect((await fetch(new URL("/v1/sessions", url), { headers })).status).toBe(200);
});
