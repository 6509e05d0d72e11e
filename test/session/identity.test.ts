import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { TestHost } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import { kinds, refusal, startHost, startSession, temporaryDirectory } from "./setup.js";

const stored = (host) => host.disk.sql("SELECT id, name, cwd FROM sessions ORDER BY name");

async function declare(...names) {
  const cwd = temporaryDirectory();
  const host = await startHost({ sessions: Object.fromEntries(names.map((name) => [name, { cwd }])) });
  return { host, cwd, before: await stored(host) };
}

describe("finding a session", () => {
  test("many calls at once make one session, and get creates none", async () => {
    const host = await startHost();
    expect(await host.system.get("s")).toBeUndefined();
    await Promise.all([1, 2, 3].map(() => host.system.session("s")));
    expect(await host.system.list()).toMatchObject([{ name: "s", origin: "interactive" }]);
  });

  test("another agent or directory is refused, and another spelling of the same directory is not", async () => {
    const [cwd, other] = [temporaryDirectory(), temporaryDirectory()];
    symlinkSync(cwd, join(other, "link"));
    const { host, session } = await startSession({}, { cwd });
    expect((await host.system.session("s", { cwd: `${other}/link/` })).id).toBe(session.id);
    await expect(host.system.session("s", { cwd: other })).rejects.toMatchObject(refusal("identity_conflict", /^cwd/));
    await expect(host.system.session("s", { agent: "b" })).rejects.toMatchObject(
      refusal("identity_conflict", /^agent/),
    );
  });

  test("two sessions in one directory keep their conversations through a rename, a reset and a restart", async () => {
    const { host, session, agent, run } = await startSession();
    const other = await host.system.session("other");
    await run("mine");
    await (await other.send("theirs")).outcome;
    await expect(session.rename("other")).rejects.toMatchObject(refusal("name_taken"));
    await Promise.all([session.rename("renamed"), other.reset()]);
    const system = await host.restart();
    for (const name of ["renamed", "other"]) await (await (await system.get(name)).send(name)).outcome;
    expect(agent.journal.slice(2).map(({ history }) => history.map(({ prompt }) => prompt))).toEqual([["mine"], []]);
  });

  test.each([
    ["a b", {}, "invalid_argument", /session name: expected up to 128/],
    ["s", { cwd: "/no/such/place" }, "invalid_argument", /cwd: \/no\/such\/place is not a directory/],
    ["s", { agent: "constructor" }, "unknown_agent", /Choose one of scripted/],
  ])("%s with %j is refused, and nothing is created", async (name, options, code, message) => {
    const host = await startHost();
    await expect(host.system.session(name, options)).rejects.toMatchObject(refusal(code, message));
    expect(await stored(host)).toEqual([]);
  });
});

describe("a declared session", () => {
  test("exists once after any number of restarts, also beside another in its directory", async () => {
    const { host, before } = await declare("dev", "ops");
    await host.restart();
    host.crash();
    await host.restart();
    expect(before).toHaveLength(2);
    expect(await stored(host)).toEqual(before);
  });

  test("gets its name back when that drifts in the store, even while running", async () => {
    const { host, before } = await declare("dev", "ops");
    await host.restart();
    await host.disk.sql("UPDATE sessions SET name = 'drifted' WHERE name = 'ops'");
    expect((await host.system.session("ops")).id).toBe(before[1].id);
    expect(await stored(host)).toEqual(before);
  });

  test("follows a new name in the configuration, however its directory is spelled", async () => {
    const { host, cwd, before } = await declare("ops");
    const link = join(temporaryDirectory(), "link");
    symlinkSync(cwd, link);
    await host.restart({ sessions: { renamed: { cwd: `${link}/` } } });
    expect(await stored(host)).toEqual([{ ...before[0], name: "renamed" }]);
  });

  test("is not guessed among several, and the others run", async () => {
    const { host, cwd, before } = await declare("a", "b");
    const system = await host.restart({ sessions: { c: { cwd }, fine: { cwd: temporaryDirectory() } } });
    const candidates = new RegExp(`(?=.*${before[0].id})(?=.*${before[1].id})`);
    await expect(system.session("c")).rejects.toMatchObject(refusal("identity_ambiguous", candidates));
    expect((await stored(host)).map(({ name }) => name)).toEqual(["a", "b", "fine"]);
    expect(await system.list()).toContainEqual(expect.objectContaining({ name: "c", state: "parked" }));
    expect(await kinds(await (await system.get("fine")).send("x"))).toEqual(["completed"]);
    await (await system.get("a")).close();
    expect((await system.session("c")).id).toBe(before[1].id);
  });

  test("is not given to one of two declarations that both fit", async () => {
    const { host, cwd, before } = await declare("old");
    const system = await host.restart({ sessions: { a: { cwd }, b: { cwd } } });
    await expect(system.get("a")).rejects.toMatchObject(refusal("identity_ambiguous", /a and b/));
    expect(await stored(host)).toEqual(before);
  });

  test("is refused when its name and its directory point at different sessions", async () => {
    const [here, there] = [temporaryDirectory(), temporaryDirectory()];
    const host = await startHost({ sessions: { a: { cwd: here }, b: { cwd: there } } });
    const before = await stored(host);
    const system = await host.restart({ sessions: { a: { cwd: there } } });
    await expect(system.session("a")).rejects.toMatchObject(refusal("identity_conflict", /different sessions/));
    expect(await stored(host)).toEqual(before);
  });

  test("is not created while the listing is malformed or unavailable", async () => {
    const { host, cwd } = await declare("old");
    await host.stop();
    await host.disk.sql("UPDATE sessions SET details = '{'");
    const system = await host.start({ sessions: { ops: { cwd } } });
    await expect(system.session("ops")).rejects.toMatchObject(refusal("identity_ambiguous", /damaged/));
    host.disk.unreadable = true;
    await system.configure({ sessions: { dev: { cwd } } });
    await expect(system.session("dev")).rejects.toMatchObject(refusal("store_failed"));
    expect(await stored(host)).toHaveLength(1);
    await host.disk.sql("DELETE FROM sessions");
    host.disk.unreadable = false;
    await host.clock.advance("1s");
    expect(await stored(host)).toMatchObject([{ name: "dev" }]);
  });

  test("cannot be renamed or closed, and no other session can take its name", async () => {
    const { host } = await declare("ops");
    const ops = await host.system.get("ops");
    await expect(ops.rename("x")).rejects.toMatchObject(refusal("declared_session"));
    await expect(ops.close()).rejects.toMatchObject(refusal("declared_session"));
    await expect((await host.system.session("s")).rename("ops")).rejects.toMatchObject(refusal("name_taken"));
  });

  test("waits for a reset, with its queue, when its directory is changed", async () => {
    const { host } = await declare("ops");
    const ops = await host.system.get("ops");
    const running = await ops.send("hold");
    const queued = await ops.send("queued");
    const cwd = temporaryDirectory();
    await host.system.configure({ sessions: { ops: { cwd } } });
    (await host.agent.received("hold")).release();
    expect(await kinds(running)).toEqual(["completed"]);
    await expect(ops.send("x")).rejects.toMatchObject(refusal("needs_reset"));
    expect(await ops.status()).toMatchObject({
      state: "blocked",
      explanation: expect.stringContaining("holdfast reset ops"),
    });
    await ops.reset();
    await queued.outcome;
    expect(host.agent.journal[1]).toMatchObject({ history: [], input: { cwd } });
  });

  test("keeps its history and its access when it is no longer declared, and `set` cannot widen that", async () => {
    const host = await startHost({ sessions: { ops: { cwd: temporaryDirectory(), access: "read-only" } } });
    const ops = await host.system.get("ops");
    await (await ops.send("a")).outcome;
    await ops.set({ access: "full" });
    await host.system.configure({ sessions: {} });
    expect(await ops.status()).toMatchObject({ access: "read-only" });
    expect(await ops.turns()).toHaveLength(1);
    await ops.close();
  });
});

describe("options", () => {
  test.each([
    [{ timeouts: { silence: "5" } }, /timeouts\.silence: expected a duration such as "5s"/],
    [{ timeout: {} }, /"timeout"/],
    [{ agents: { a: { command: undefined } } }, /agents\.a: expected `preset` or `command`/],
    [{ agents: { a: { preset: "copilt" } } }, /agents\.a\.preset: .*"copilot"/],
    [{ defaultAgent: "nobody" }, /defaultAgent: there is no agent named nobody/],
    [{ sessions: { ops: { cwd: "/no/such/place" } } }, /sessions\.ops\.cwd: .* is not a directory/],
  ])("%j is refused at a start, and changes nothing in a running system", async (options, message) => {
    await expect(new TestHost(options).start()).rejects.toMatchObject(refusal("invalid_options", message));
    const { host, session } = await startSession();
    const change = { limits: { promptSize: 1 }, ...options };
    await expect(host.system.configure(change)).rejects.toMatchObject(refusal("invalid_options", message));
    expect(await kinds(await session.send("longer than one"))).toEqual(["completed"]);
  });

  test("a changed agent takes over after the running turn has finished", async () => {
    const { host, begin, agent, run } = await startSession();
    const { turn, received } = await begin("hold");
    await host.system.configure({ agents: { scripted: { run: agent.run, model: "large" } } });
    received.release();
    expect(await kinds(turn)).toEqual(["completed"]);
    await run("next");
    expect(agent.journal.map(({ input }) => input.model)).toEqual([undefined, "large"]);
  });
});

describe("a conversation", () => {
  test("is given to a declaration by renaming its session, and one that a person renamed is left alone", async () => {
    const { host, cwd, before } = await declare("a", "b");
    const system = await host.restart({ sessions: { c: { cwd } } });
    await (await system.get("a")).rename("c");
    expect((await system.session("c")).id).toBe(before[0].id);
    await (await system.get("b")).rename("archive");
    await system.configure({ sessions: { c: { cwd }, fresh: { cwd } } });
    expect((await stored(host)).map(({ name }) => name)).toEqual(["archive", "c", "fresh"]);
  });

  test("is not adopted while its closed session is still stopping", async () => {
    const { host, session, begin, clock } = await startSession();
    const { conversation } = (await begin("stubborn")).received;
    await session.close();
    await expect(host.system.adopt("t", { conversation })).rejects.toMatchObject(refusal("identity_conflict"));
    await clock.advance("5s");
    expect(await (await host.system.adopt("t", { conversation })).status()).toMatchObject({ conversation });
  });

  test("is never offered to another preset", async () => {
    const { host, run } = await startSession();
    await run("a");
    await host.stop();
    await host.disk.sql("UPDATE sessions SET details = json_set(details, '$.preset', 'claude')");
    const session = await (await host.start({ agents: { scripted: { preset: "demo" } } })).get("s");
    expect((await session.status()).state).toBe("blocked");
    await expect(session.send("b")).rejects.toMatchObject(refusal("needs_reset"));
    await session.reset();
    expect((await session.status()).state).toBe("idle");
  });
});

describe("a reload", () => {
  test("that names an unset secret is refused, and one that removes the agent keeps the queue", async () => {
    const { host, session, agent, clock } = await startSession();
    const agents = { scripted: { command: "x", env: { KEY: { env: "HOLDFAST_NOT_SET" } } } };
    await expect(host.system.configure({ agents })).rejects.toMatchObject(
      refusal("invalid_options", /agents\.scripted\.env\.KEY/),
    );
    await session.pause();
    const turns = [await session.send("a"), await session.send("b")];
    await host.system.configure({ agents: { other: { run: agent.run } } });
    await session.play();
    await clock.advance(0);
    expect(await session.status()).toMatchObject({ state: "blocked", queued: 2, error: { code: "agent_unavailable" } });
    await host.system.configure({ agents: { scripted: { run: agent.run } } });
    await session.play();
    expect(await kinds(...turns)).toEqual(["completed", "completed"]);
  });

  test("can lengthen the drain, and leaves alone what it does not give", async () => {
    const { host, agent, begin } = await startSession();
    await host.system.configure({ agents: undefined, timeouts: { drain: "1m" } });
    agent.when("", { delay: "50s" });
    const { turn } = await begin("slow");
    await host.stop();
    expect(await kinds(turn)).toEqual(["completed"]);
  });
});
