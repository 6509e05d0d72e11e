import { createInspector } from "@statelyai/inspect";
import { createTestHost, settle } from "holdfast/testing";
import { expect, onTestFinished, test } from "vitest";
import { createMachine } from "xstate";

async function start(options = {}, surroundings = {}) {
  const host = await createTestHost(options, surroundings);
  onTestFinished(() => host.stop());
  const open = async (name: string) => {
    const session = await host.system.session(name);
    return { session, path: `root/sessions/${session.id}` };
  };
  const labels = async (options) => (await host.system.actors.tree(options)).rows.map(({ label }) => label);
  return { host, open, labels, actors: host.system.actors };
}

const failingAdapter = (message: string) => ({
  traits: { textLimit: 1000 },
  connect: async () => {
    throw new Error(message);
  },
  send: async () => ({ id: "1" }),
});

test("a double cancel is two steps, the second of which stays in cancelling", async () => {
  const { host, open, actors } = await start();
  const { session, path } = await open("review");
  host.agent.when("", { hold: true, stubborn: true });
  await session.send("work");
  await host.agent.received("work");
  await session.cancel();
  await session.cancel();

  const cancels = actors.timeline({ path }).filter(({ event }) => event === "cancel");
  expect(cancels.map(({ machine }) => machine)).toEqual(["session", "runLoop", "session"]);
  expect(cancels[0].transitions).toEqual(["session.work.running.prompting|cancel|0"]);
  expect(cancels[2]).toMatchObject({
    value: { work: "cancelling" },
    transitions: ["session.work.cancelling|cancel|0"],
  });
});

test("a session is explained in the sentence of its status, with each actor's next deadline", async () => {
  const { host, open, actors } = await start();
  const { session, path } = await open("review");
  host.agent.when("", { hold: true });
  await Promise.all([session.send("work"), session.send("more")]);
  await host.agent.received("work");
  await host.clock.advance("90s");

  const subject = await actors.subject(`${path}/runLoop`);
  expect(subject).toMatchObject({ path, label: "review", explanation: (await session.status()).explanation });
  expect(subject.explanation).toContain("1m 30s");
  expect(subject.actors.map(({ label }) => label)).toEqual(["session", "runLoop", "supervision"]);
  expect(subject.actors[1].deadlines.map(({ name }) => name)).toEqual(["silence", "restOfTurn"]);
  expect(await actors.subject("root/nothing")).toBeUndefined();
});

test("the tree finds sessions by name and by need, whether they are awake or only rows", async () => {
  const { host, open, labels } = await start();
  for (const name of ["Äpfel", "a_b", "axb", "asks"]) await open(name);
  host.agent.when("login", { fail: "login_required" });
  await (await (await open("locked")).session.send("login")).outcome;
  await host.restart();
  host.agent.when("may I", { ask: "Run it" });
  await (await open("asks")).session.send("may I");
  await settle();

  expect(await labels({ attention: true })).toEqual(["root", "sessions", "asks", "locked"]);
  expect(await labels({ attention: true, search: "LOCK" })).toEqual(["root", "sessions", "locked"]);
  expect(await labels({ search: "a_" })).toEqual(["root", "sessions", "a_b"]);
  expect(await labels({ search: "Äp" })).toEqual(["root", "sessions", "Äpfel"]);
  expect(await labels({ search: "sweep" })).toEqual(["root", "retention", "sweeper"]);
  expect(await labels({ search: "%" })).toEqual([]);
  expect((await host.system.actors.tree()).attention).toBe(2);
});

test("a long list of sessions is cut short, and keeps those in trouble", async () => {
  const { host, open, actors } = await start();
  for (let index = 0; index < 30; index++) await open(`s${index}`);
  host.agent.when("", { ask: "Run it" });
  await (await open("zebra")).session.send("go");
  await settle();

  const { rows } = await actors.tree({ limit: 20 });
  const at = rows.findIndex(({ label }) => label === "sessions");
  expect(rows[at].more).toBe(11);
  expect(rows[at + 1]).toMatchObject({ label: "zebra", state: "asking", condition: "attention" });
});

test("a child in backoff shows its restarts, its error and its countdown, also through a closed row", async () => {
  const agents = { coder: { preset: "demo" } };
  const platforms = {
    phone: { adapter: failingAdapter("no line"), allow: [], cwd: ".", backoff: { initial: "1m", jitter: 0 } },
  };
  const { host, actors } = await start({ agents, platforms });
  await expect.poll(async () => (await actors.tree()).attention).toBe(1);
  await host.clock.advance("1m");

  const { rows } = await actors.tree({ attention: true });
  expect(rows.map(({ label }) => label)).toEqual(["root", "chat", "phone", "poller"]);
  expect(rows[3]).toMatchObject({ state: "backoff", restarts: 1, error: "no line" });
  // XState stamps its timers with the real time.
  expect(rows[3].restartAt - Date.now()).toBeGreaterThan(60_000);
  expect((await actors.subject(rows[3].path)).explanation).toMatch(/^poller restarts in .+: no line$/);
  expect((await actors.tree()).rows.find(({ label }) => label === "chat")).toMatchObject({ state: "1 down" });
  expect(await actors.census()).toMatchObject({ down: { backoff: 1, parked: 0 }, restarts: { chat: 1 }, attention: 1 });
});

test("a busy session does not push out the history of a quiet one, and its own is bounded", async () => {
  const { open, actors } = await start();
  const [quiet, busy] = [await open("quiet"), await open("busy")];
  await (await quiet.session.send("once")).outcome;
  await settle();
  const before = actors.timeline({ path: quiet.path });
  for (let turn = 0; turn < 100; turn++) await (await busy.session.send("again")).outcome;

  expect(actors.timeline({ path: quiet.path })).toEqual(before);
  expect(actors.timeline({ path: `${busy.path}/session`, limit: 1000 }).length).toBeLessThanOrEqual(250);
  const all = actors.timeline({ limit: 10_000 });
  expect(actors.timeline({ limit: 7 })).toEqual(all.slice(-7));
  expect(actors.timeline({ after: all.at(-4).seq })).toEqual(all.slice(-3));
});

test("the history of a closed session stays", async () => {
  const { open, actors } = await start();
  const { session, path } = await open("done");
  await session.close();
  await settle();

  expect(actors.timeline({ path }).at(-1)).toMatchObject({ machine: "child", value: "closed" });
  expect((await actors.tree()).rows.find(({ label }) => label === "done")).toMatchObject({ state: "closed" });
});

test("an observer of the host's still hears every step", async () => {
  const heard = [];
  const observer = { stepped: (path) => heard.push(path), ended() {} };
  const { open, actors } = await start({}, { observer });
  await open("review");

  expect(heard).toHaveLength(actors.timeline({ limit: 1000 }).reduce((sum, { count }) => sum + count, 0));
});

test("no prompt, reply, question or error reaches a timeline, a trace or Stately's inspector", async () => {
  const { host, open, actors } = await start();
  const sent = [];
  actors.attach(createInspector({ send: (event) => sent.push(event) }));
  const { session, path } = await open("review");
  host.agent.when("first", { say: "PLANTED reply", ask: "PLANTED question" });
  host.agent.when("second", { fail: new Error("PLANTED error") });
  await session.send("first PLANTED", { id: "PLANTED-id" });
  await settle();
  await session.approve((await session.status()).questions[0].id);
  await (await session.send("second PLANTED")).outcome;
  host.disk.failCommits(1);
  await session.send("third PLANTED").catch(() => {});
  await settle();

  expect(JSON.stringify(host.events)).toContain("PLANTED error");
  for (const feed of [actors.timeline({ limit: 1000 }), await actors.trace(), sent]) {
    expect(JSON.stringify(feed)).toContain(`${path}/runLoop`);
    expect(JSON.stringify(feed)).not.toContain("PLANTED");
  }
  expect((await actors.trace(path)).names).toEqual({ [session.id]: "review" });
});

test("Stately's inspector gets the actors that were there before it, each with its parent and its chart", async () => {
  const { open, actors } = await start();
  const { session, path } = await open("review");
  const sent = [];
  const detach = actors.attach(createInspector({ send: (event) => sent.push(event) }));

  const introduced = sent.filter(({ type }) => type === "@xstate.actor");
  const known = introduced.map(({ sessionId }) => sessionId);
  for (const [index, { parentId }] of introduced.slice(1).entries())
    expect(known.indexOf(parentId)).toBeOneOf([...Array(index + 1).keys()]);
  const loop = introduced.find(({ sessionId }) => sessionId === `${path}/runLoop`);
  expect(loop).toMatchObject({
    name: "runLoop",
    parentId: path,
    rootId: "root",
    snapshot: { value: { idle: "quiet" } },
  });
  expect(createMachine(JSON.parse(loop.definition)).getStateNodeById("runLoop.cancelling.asked").after).toHaveLength(1);

  await session.pause();
  expect(sent).toContainEqual(expect.objectContaining({ type: "@xstate.snapshot", event: { type: "pause" } }));
  detach();
  sent.length = 0;
  await session.play();
  expect(sent).toEqual([]);
});

test("an inspector that throws is detached, and costs no turn", async () => {
  const { host, open, actors } = await start();
  const { session } = await open("review");
  const fail = () => {
    throw new Error("broken");
  };
  actors.attach({ adapter: { send() {} }, event: fail, snapshot: fail });

  expect(await (await session.send("hello")).outcome).toMatchObject({ kind: "completed" });
  expect(host.logs.filter(({ cause }) => cause === "broken")).toHaveLength(1);
});
