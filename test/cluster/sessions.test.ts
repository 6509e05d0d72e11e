import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { sql } from "./postgres.js";
import { startProxy } from "./proxy.js";
import { SHORT_LEASE, startNode, startPair, temporaryFolder, textOf, usePostgres } from "./systems.js";

const SHELL_AGENT = fileURLToPath(new URL("../fakes/shell-agent.mjs", import.meta.url));
const postgres = usePostgres();
const kindOf = async (turn) => (await turn.outcome).kind;

/** The session `work` lives on `b`, and is used through `a`. */
async function remote(options = {}) {
  const pair = await startPair(postgres, options);
  return { ...pair, session: await pair.a.system.session("work", { node: "b" }) };
}

test("a prompt given to any node runs on the session's home, and streams back", async () => {
  const { a, b, session } = await remote();
  const heard = [];
  a.system.events.subscribe((event) => heard.push(event.type));
  b.agent.when("slow", { say: "first ", hold: true });
  const turn = await session.send("slow", { id: "one" });
  const events = turn[Symbol.asyncIterator]();
  expect((await events.next()).value).toMatchObject({ type: "text", text: "first ", session: "work", turn: "one" });
  expect(await a.system.list()).toMatchObject([{ name: "work", node: "b", state: "running" }]);
  expect(await session.status()).toMatchObject({ node: "b", turn: "one" });
  (await b.agent.received("slow")).release("last");
  expect(await turn.outcome).toMatchObject({ kind: "completed", text: "first last" });
  expect(await textOf(await session.send("again", { id: "one" }))).toBe("first last");
  expect([a.agent.prompts, b.agent.prompts]).toEqual([[], ["slow"]]);
  await expect.poll(() => heard).toEqual(expect.arrayContaining(["state", "text", "outcome"]));
});

test("prompts keep the order in which they were acknowledged, whichever nodes took them", async () => {
  const { b, session } = await remote();
  const ways = [session, await b.system.get("work")];
  const prompts = Array.from({ length: 30 }, (_, at) => `p${at}`);
  const turns = [];
  for (const [at, prompt] of prompts.entries()) turns.push(await ways[at % 3 === 2 ? 1 : 0].send(prompt));
  await Promise.all(turns.map(kindOf));
  expect(b.agent.prompts).toEqual(prompts);
});

test("one id sent to two nodes at once is one turn", async () => {
  const { b, session } = await remote();
  const ways = [session, await b.system.get("work")];
  const ids = Array.from({ length: 200 }, (_, at) => `p${at}`);
  for (const id of ids) await Promise.all(ways.map(async (way) => kindOf(await way.send(id, { id }))));
  expect(b.agent.prompts).toEqual(ids);
});

test("a prompt and a reply of several megabytes cross between nodes whole", async () => {
  const { session } = await remote({ store: { lease: "60s" } });
  const prompt = "é'\\😀\0".repeat(500_000);
  expect((await textOf(await session.send(prompt))) === `echo: ${prompt}`).toBe(true);
});

test("every control signal works from another node", async () => {
  const { a, b, session } = await remote();
  b.agent.when("hold", { hold: true });
  const [running, queued] = [await session.send("hold 1"), await session.send("never")];
  await queued.cancel();
  await session.cancel();
  expect([await kindOf(running), await kindOf(queued)]).toEqual(["cancelled", "cancelled"]);

  const held = await session.send("hold 2");
  await b.agent.received("hold 2");
  await session.pause();
  await expect.poll(async () => (await a.system.list())[0].state).toBe("paused");
  await session.play();
  const resumed = await b.agent.received("hold 2", 2);
  const answer = resumed.ask("Delete it?");
  await expect.poll(async () => (await session.status()).questions).toHaveLength(1);
  expect(await session.approve((await session.status()).questions[0].id)).toBe(true);
  await answer;
  resumed.release();
  expect(await kindOf(held)).toBe("completed");

  await session.set({ access: "read-only" });
  await Promise.all([session.set({ access: "full" }), session.set({ access: "read-only" })]);
  await session.rename("other");
  await session.restart();
  await session.reset();
  expect(await session.status()).toMatchObject({ name: "other", access: "read-only" });
  expect((await session.status()).conversation).toBeUndefined();
  await session.close();
  await expect(session.send("late")).rejects.toMatchObject({ code: "session_closed" });
  expect(b.agent.prompts).not.toContain("never");
});

test("a cancel reaches the prompt sent just before it, and never one sent after it", async () => {
  const { b, session } = await remote();
  b.agent.when("hold", { hold: true });
  for (let round = 0; round < 10; round++) {
    const before = await session.send("hold");
    await session.cancel();
    expect(await kindOf(before)).toBe("cancelled");
    await expect.poll(async () => (await session.status()).state).toBe("idle");
    const [, after] = await Promise.all([session.cancel(), session.send("after")]);
    expect(await kindOf(after)).toBe("completed");
    await expect.poll(async () => (await session.status()).state).toBe("idle");
  }
});

test.each(["a", "b"])("a prompt waits for an earlier reset that is slow to reach the home %s", async (node) => {
  const url = await postgres.createDatabase();
  const proxy = await startProxy(url);
  onTestFinished(proxy.close);
  const nodes = { a: await startNode(proxy.url, "a"), b: await startNode(url, "b") };
  const session = await nodes.a.system.session("work", { node });
  await kindOf(await session.send("before"));
  proxy.traps.push({ words: "first_deposit", lose: "request" });
  const [, after] = await Promise.all([session.reset(), session.send("after")]);
  expect([await kindOf(after), proxy.traps]).toEqual(["completed", []]);
  expect((await nodes[node].agent.received("after")).history).toEqual([]);
});

test("a call to a node that has started again is not taken for one to its earlier self", async () => {
  const url = await postgres.createDatabase();
  const proxy = await startProxy(url);
  onTestFinished(proxy.close);
  const timeouts = { drain: "1m" };
  const b = await startNode(proxy.url, "b", { timeouts });
  const a = await startNode(url, "a", { timeouts, store: { lease: "1h" } });
  await a.system.session("work", { node: "b" });
  // `a` misses the news of the restart, and learns of it only when `c` joins, in the middle of its call.
  await b.system.close();
  proxy.traps.push({ words: "pg_notify", lose: "request" });
  await b.restart();
  b.agent.when("hold", { hold: true });
  await (await b.system.get("work")).send("hold");
  const turn = await b.agent.received("hold");
  const moved = a.system.move("work", { node: "a" }).catch((error) => error);
  await startNode(url, "c");
  turn.release();
  expect(await moved).toMatchObject({ from: "b", to: "a" });
});

test("a new session goes to the least loaded node that has its agent", async () => {
  const { url, a } = await startPair(postgres);
  await startNode(url, "c", { agents: { special: { preset: "demo" } } });
  for (const name of ["s1", "s2", "s3", "s4"]) await a.system.session(name);
  expect((await a.system.list()).map(({ node }) => node)).toEqual(["a", "b", "a", "b"]);
  await expect(a.system.session("s5", { node: "c" })).rejects.toMatchObject({
    code: "no_node",
    message: expect.stringMatching(/scripted/),
  });
  await expect(a.system.session("s5", { node: "d" })).rejects.toThrow("no node named d. These are up: a, b, c.");
  await expect(a.system.session("s5", { cwd: "/nowhere" })).rejects.toThrow("/nowhere is not a directory");
  await expect(a.system.session("s1", { node: "b" })).rejects.toMatchObject({ code: "identity_conflict" });
});

test("a burst of new sessions is spread over the nodes", async () => {
  const { a } = await startPair(postgres);
  await Promise.all(Array.from({ length: 20 }, (_, at) => a.system.session(`s${at}`)));
  for (const { sessions } of await a.system.nodes()) expect(sessions).toBeGreaterThan(5);
});

test("nodes that start or ask together make one session of a name", async () => {
  const url = await postgres.createDatabase();
  const sessions = { ops: { cwd: "/", access: "read-only" }, far: { cwd: "/", node: "c" } };
  const nodes = await Promise.all(["a", "b", "c"].map((name) => startNode(url, name, { sessions })));
  const made = await Promise.all(nodes.map(({ system }) => system.session("work")));
  expect(new Set(made.map(({ id }) => id)).size).toBe(1);
  const idle = ["far", "ops", "work"].map((name) => ({ name, state: "idle" }));
  for (const { system } of nodes) await expect.poll(() => system.list()).toMatchObject(idle);
  expect(nodes.flatMap(({ logs }) => logs.filter(({ code }) => code))).toEqual([]);
  expect(await (await nodes[0].system.get("ops")).status()).toMatchObject({ access: "read-only" });
  expect(await (await nodes[0].system.get("far")).status()).toMatchObject({ node: "c" });
});

test("while its home is down a session says so, keeps its queue and stays where it is", async () => {
  const { a, b, session } = await remote({ limits: { queue: 3 } });
  await kindOf(await session.send("0", { id: "0" }));
  await b.system.close();
  const turns = [];
  for (const id of ["1", "2", "3"]) turns.push(await session.send(id, { id }));
  await expect(session.send("4")).rejects.toMatchObject({ code: "queue_full" });
  await expect(session.pause()).rejects.toMatchObject({ code: "node_down" });
  expect(await session.status()).toMatchObject({
    queue: ["1", "2", "3"],
    explanation: expect.stringMatching(/node b, which is down/),
  });
  expect(await a.system.list()).toMatchObject([{ node: "b", state: "parked", queued: 3 }]);
  const page = async (options) => (await session.turns(options)).map(({ id }) => id).join("");
  const pages = [{}, { after: "0", limit: 2 }, { after: "2" }, { before: "3", limit: 1 }, { before: "1" }];
  expect(await Promise.all(pages.map(page))).toEqual(["0123", "12", "3", "2", "0"]);

  await b.restart();
  expect(await Promise.all(turns.map(kindOf))).toEqual(["completed", "completed", "completed"]);
  expect([a.agent.prompts, b.agent.prompts]).toEqual([[], ["0", "1", "2", "3"]]);
});

test("a prompt that no agent has seen can be cancelled while its home is down", async () => {
  const { b, session } = await remote();
  await session.pause();
  const queued = await session.send("queued");
  await expect.poll(async () => (await session.status()).queued).toBe(1);
  await b.system.close();
  const [deposited, kept] = [await session.send("deposited"), await session.send("kept")];
  await Promise.all([queued.cancel(), deposited.cancel()]);
  expect([await kindOf(queued), await kindOf(deposited)]).toEqual(["cancelled", "cancelled"]);
  await b.restart();
  await session.play();
  expect(await kindOf(kept)).toBe("completed");
  expect(b.agent.prompts).toEqual(["kept"]);
});

test("a declared session takes prompts before the node that it names has ever started", async () => {
  const url = await postgres.createDatabase();
  const sessions = { ops: { cwd: "/", node: "b" } };
  const a = await startNode(url, "a", { sessions });
  const turn = await (await a.system.get("ops")).send("early");
  const b = await startNode(url, "b", { sessions });
  expect(await kindOf(turn)).toBe("completed");
  expect(b.agent.prompts).toEqual(["early"]);
});

test("a move interrupts the running turn, and takes the queue and the conversation along", async () => {
  const { a, b } = await remote();
  const session = await b.system.get("work");
  b.agent.when("hold", { say: "so far", hold: true });
  const [running, queued] = [await session.send("hold"), await session.send("next")];
  await b.agent.received("hold");
  const cwd = temporaryFolder();
  await expect(a.system.move("work", { node: "a", cwd: "/nowhere" })).rejects.toMatchObject({ code: "no_node" });
  expect(await a.system.move("work", { node: "b" })).toMatchObject({ from: "b", to: "b" });
  expect(b.agent.running).toHaveLength(1);
  expect(await a.system.move("work", { node: "a", cwd })).toEqual({ from: "b", to: "a", conversation: "kept" });
  expect([await kindOf(running), await textOf(queued)]).toEqual(["interrupted", "echo: next"]);
  expect((await a.agent.received("next")).history).toMatchObject([{ prompt: "hold" }]);
  expect(await session.status()).toMatchObject({ node: "a", cwd });
});

test("an agent that would stay in the old directory begins a fresh conversation after a move", async () => {
  const opencode = { preset: "opencode", command: process.execPath, args: [SHELL_AGENT], access: "full" };
  const { a } = await startPair(postgres, { agents: { opencode } });
  const session = await a.system.session("work", { node: "a", cwd: temporaryFolder() });
  async function conversationAfterTurn() {
    const notices = [];
    const turn = await session.send("true");
    for await (const event of turn) if (event.type === "notice") notices.push(event.code);
    expect(await turn.outcome).toMatchObject({ kind: "completed" });
    return { notices, id: (await session.status()).conversation };
  }
  const first = await conversationAfterTurn();
  await a.system.move("work", { node: "b" });
  expect(await conversationAfterTurn()).toEqual(first);
  expect(await a.system.move("work", { node: "a", cwd: temporaryFolder() })).toMatchObject({ conversation: "lost" });
  const fresh = await conversationAfterTurn();
  expect(fresh).toEqual({ notices: ["conversation_lost"], id: expect.not.stringContaining(first.id) });
  await session.restart();
  expect(await conversationAfterTurn()).toEqual({ notices: [], id: fresh.id });
});

test("a paused turn that moves is heard once from each of its runs", async () => {
  const { a, b } = await remote();
  const session = await b.system.get("work");
  b.agent.when("hold", { say: "on b, ", hold: true });
  const turn = await session.send("hold");
  await turn[Symbol.asyncIterator]().next();
  await session.pause();
  await b.system.move("work", { node: "a" });
  await session.play();
  expect(await textOf(turn)).toBe("on b, echo: hold");
  expect(a.agent.prompts).toEqual(["hold"]);
});

test("moving from a home that is down needs force, and that home then leaves the session alone", async () => {
  const { a, b, session } = await remote();
  await b.system.close();
  const turn = await session.send("waiting");
  await expect(a.system.move("work", { node: "a" })).rejects.toMatchObject({
    code: "node_down",
    message: expect.stringMatching(/--force/),
  });
  expect(await a.system.move("work", { node: "a", force: true })).toMatchObject({ from: "b", to: "a" });
  expect(await kindOf(turn)).toBe("completed");
  await b.restart();
  await kindOf(await (await b.system.get("work")).send("later"));
  expect([a.agent.prompts, b.agent.prompts]).toEqual([["waiting", "later"], []]);
});

test("what is asked of a node that has only just vanished waits out its lease", async () => {
  const url = await postgres.createDatabase();
  const proxy = await startProxy(url);
  onTestFinished(proxy.close);
  const [a, b] = await Promise.all([startNode(url, "a"), startNode(proxy.url, "b", SHORT_LEASE)]);
  const [stays] = await Promise.all(["stays", "moves"].map((name) => a.system.session(name, { node: "b" })));
  proxy.swallow();
  const [paused, moved] = await Promise.allSettled([stays.pause(), a.system.move("moves", { node: "a", force: true })]);
  expect([paused.reason.code, moved.value]).toEqual(["node_down", { from: "b", to: "a", conversation: "none" }]);
  await b.system.close();
});

test("a new machine takes over the name and the sessions of one that has only just vanished", async () => {
  const url = await postgres.createDatabase();
  const proxy = await startProxy(url);
  onTestFinished(proxy.close);
  await (await startNode(proxy.url, "a", SHORT_LEASE)).system.session("work");
  proxy.refuse();
  const { system } = await startNode(url, "a");
  expect(await kindOf(await (await system.get("work")).send("hello"))).toBe("completed");
});

test("a node whose epoch has been ended commits nothing, stops its agents, and joins again", async () => {
  // With so long a lease it is the commit that finds out, and no renewal.
  const { url, b } = await remote({ store: { lease: "1h" } });
  const session = await b.system.get("work");
  b.agent.when("hold", { hold: true });
  const running = await session.send("hold");
  await b.agent.received("hold");
  await sql(url, "UPDATE nodes SET epoch = epoch + 1 WHERE id = 'b'");
  await expect(session.send("stale")).rejects.toMatchObject({ code: "store_failed" });
  expect(await kindOf(running)).toBe("interrupted");
  expect((await b.agent.received("hold")).askedToStop).toBe(true);
  await kindOf(await session.send("fresh"));
  expect((await session.turns()).map(({ prompt }) => prompt)).toEqual(["hold", "fresh"]);
});

test("any node inspects any other", async () => {
  const { a, b, session } = await remote();
  b.agent.when("hold", { hold: true });
  await session.send("hold");
  await b.agent.received("hold");
  const [path, actors] = [`root/sessions/${session.id}`, a.system.actorsOn("b")];
  expect((await actors.tree()).rows).toContainEqual(expect.objectContaining({ label: "work", condition: "busy" }));
  expect((await a.system.actors.tree()).rows.map(({ label }) => label)).not.toContain("work");
  expect((await actors.subject(path)).actors.map(({ machine }) => machine)).toContain("session");
  // A step may fall between the two readings.
  await vi.waitFor(
    async () => expect(await actors.timeline({ path })).toEqual(b.system.actors.timeline({ path })),
    30_000,
  );
  expect((await actors.trace()).names).toEqual({ [session.id]: "work" });
  expect((await actors.census()).sessions).toMatchObject({ running: 1 });
  await b.system.close();
  await expect(actors.tree()).rejects.toMatchObject({ code: "node_down" });
});
