import { settle } from "holdfast/testing";
import { expect, test } from "vitest";
import { startHost, temporaryDirectory } from "../session/setup.js";
import { hostWith, single } from "../workflow/host.js";
import { REPORT, startTree } from "./setup.js";

/** `boss` and `boss.middle` are idle, and wait for `boss.middle.leaf`, which works. */
async function waitingTree(...options) {
  const tree = await startTree(...options);
  await tree.call("spawn", { name: "middle", prompt: "hold the middle" });
  const middle = await tree.agent.received("middle");
  await middle.input.delegate("spawn", { name: "leaf", prompt: "hold the leaf" });
  const leaf = await tree.agent.received("the leaf");
  for (const turn of [middle, tree.conductor]) turn.release();
  await settle();
  return { ...tree, middle, leaf, get: (name) => tree.host.system.get(name) };
}

const all = (state) => ({ boss: state, "boss.middle": state, "boss.middle.leaf": state });
const using = (totalTokens) => ({ type: "usage", usage: { totalTokens } }) as const;

test.each(["cancel", "reset"])("a %s of a waiting parent stops all below it, and nothing wakes it", async (verb) => {
  const { host, boss, leaf, call, reports, states } = await waitingTree();
  await boss[verb]();
  expect(leaf.askedToStop).toBe(true);
  await expect(call("spawn", { prompt: "too late" })).rejects.toThrow("Your turn has ended");
  await host.restart();
  expect([await reports(), await states()]).toEqual([[], all("idle")]);
});

test("closing a parent closes its descendants before it is acknowledged", async () => {
  const { host, boss, reports } = await waitingTree();
  await boss.close();
  expect((await host.system.list()).map(({ name }) => name)).toEqual([]);
  expect(await reports()).toEqual([]);
});

test.each([
  ["cancel", "was cancelled"],
  ["close", "was closed|was cancelled"],
])("a parent hears of a person's %s of a child that waits", async (verb, words) => {
  const { get, leaf, reports } = await waitingTree();
  await (await get("boss.middle"))[verb]();
  expect(await reports()).toEqual([expect.stringMatching(`The child middle (${words})`)]);
  expect(leaf.askedToStop).toBe(true);
});

test("the tools cancel and close bring no result, and reach only descendants", async () => {
  const { host, call, middle, leaf, reports, states } = await waitingTree();
  await host.system.session("other");
  for (const tool of ["status", "result", "cancel", "close"]) {
    await expect(call(tool, { name: "other" })).rejects.toThrow("You have no child named");
    await expect(middle.input.delegate(tool, { name: "boss" })).rejects.toThrow("You have no child named");
  }
  expect(JSON.parse(await call("list", {})).children).toMatchObject([
    { name: "middle", state: "idle", waitsFor: ["boss.middle.leaf"] },
    { name: "boss.middle.leaf", state: "running", parent: "boss.middle" },
  ]);
  await call("cancel", { name: "middle" });
  expect(leaf.askedToStop).toBe(true);
  await call("close", { name: "middle" });
  expect([await reports(), await states()]).toEqual([[], { ...all("closed"), boss: "idle", other: "idle" }]);
});

test("a descendant never has more than its parent, also after the parent is narrowed", async () => {
  const { host, boss, leaf, get } = await waitingTree({ access: "edit", allowCommands: ["npm test", "ls"] });
  const run = (command) => leaf.ask({ title: command, kind: "execute", command });
  await (await get("boss.middle.leaf")).set({ access: "full", allowCommands: ["npm test", "ls", "rm"] });
  expect(await run("npm test")).toBe(true);
  const removing = run("rm x");
  await settle();
  expect(await (await get("boss.middle.leaf")).status()).toMatchObject({ access: "edit", needs: "permission" });

  await boss.set({ access: "read-only", allowCommands: ["ls"], sandbox: { hide: ["/secret"] } });
  expect([await removing, await run("npm test")]).toEqual([false, false]);
  await host.restart();
  const narrowed = { access: "read-only", sandbox: { write: [], hide: ["/secret"] } };
  expect(await (await get("boss.middle.leaf")).status()).toMatchObject(narrowed);
});

test("a descendant's question reaches whoever follows the root, who answers it there", async () => {
  const { boss, leaf } = await waitingTree();
  const heard = [];
  const asked = leaf.ask("Deploy?");
  for await (const event of boss.follow()) {
    if (event.type === "permission") {
      await expect(boss.approve(event.id, { remember: true })).rejects.toThrow(/parent allows/);
      await boss.approve(event.id);
    }
    if (["permission", "answer"].includes(event.type) && heard.push(event) === 2) break;
  }
  expect(await asked).toBe(true);
  expect(heard).toMatchObject([
    { session: "boss.middle.leaf", title: "Deploy?" },
    { session: "boss.middle.leaf", answer: "allowed" },
  ]);
});

test("onPermission answers for the children of the sessions that it answers for", async () => {
  const { leaf } = await waitingTree({}, { onPermission: ({ session }) => session === "boss.middle.leaf" });
  expect(await leaf.ask("Deploy?")).toBe(true);
});

test("a budget covers the descendants: turns stop, queues and results are kept, and the root says so", async () => {
  const { host, agent, boss, conductor, call, reports, states } = await startTree({ budget: { tokens: 100 } });
  agent.when("spend", { say: using(60), hold: true });
  await call("spawn", { name: "a", prompt: "spend a" });
  await call("send", { name: "a", prompt: "kept" });
  await call("spawn", { name: "b", prompt: "spend b" });
  await settle();
  await expect(call("spawn", { prompt: "more" })).rejects.toThrow("The budget of boss is spent");
  await host.clock.advance("1s");
  expect([conductor.state, agent.running]).toEqual(["cancelled", []]);
  await host.restart();
  expect(await states()).toEqual({ boss: "blocked", "boss.a": "blocked", "boss.b": "idle" });
  const again = await host.system.get(boss.id);
  expect(await again.status()).toMatchObject({ needs: "blocked", spent: { tokens: 120 } });

  await again.set({ budget: { tokens: 500 } });
  const told = (await reports()).join();
  expect(told.match(/because the budget is spent/g)).toHaveLength(2);
  expect(told).toContain("> echo: kept");
});

test("a budget of cost alone admits no descendant's work that it could not count", async () => {
  const { host, agent, boss, call } = await startTree({ budget: { cost: 5 } });
  await host.system.configure({ agents: { scripted: { run: agent.run }, free: { preset: "gemini" } } });
  await expect(call("spawn", { agent: "free", prompt: "go" })).rejects.toThrow(/free reports no cost.*budget of boss/);

  agent.when("spend", { say: using(60) });
  await call("spawn", { name: "a", prompt: "spend once" });
  await settle();
  const child = await host.system.get("boss.a");
  const message = expect.stringMatching(/scripted reports no cost.*budget of boss/);
  expect(await (await child.send("spend again")).outcome).toMatchObject({ reason: "settings_refused", message });
  await boss.set({ budget: { cost: 5, tokens: 1000 } });
  expect(await (await child.send("spend again")).outcome).toMatchObject({ kind: "completed" });
});

async function startRun(schedule = {}, options = {}) {
  const host = await startHost(options);
  const definition = { every: "1d", cwd: temporaryDirectory(), prompt: "hold the night", delegate: true, ...schedule };
  await host.system.schedules.add("nightly", definition);
  const { id } = await host.system.schedules.run("nightly");
  const worker = await host.agent.received("night");
  await worker.input.delegate("spawn", { name: "a", prompt: "hold the child" });
  worker.release("I wait.");
  const child = await host.agent.received("the child");
  await settle();
  const ended = async () => {
    const run = await host.clock.until(host.system.schedules.wait("nightly", id));
    await host.restart();
    expect(await host.system.list()).toEqual([]);
    return run;
  };
  return { host, child, ended };
}

test("a worker's run includes its children, across a restart, and none of them comes back", async () => {
  const { host, ended } = await startRun();
  host.agent.when(REPORT, { reply: "The night's summary." });
  host.crash();
  await host.restart();
  expect(await ended()).toMatchObject({ outcome: "completed", output: "The night's summary." });
});

test("a worker's child is read-only, is not answered by onPermission, and ends at the run's deadline", async () => {
  const { child, ended } = await startRun({ deadline: "2m" }, { onPermission: () => true });
  expect(await child.ask({ title: "Write", kind: "edit", paths: ["a"] })).toBe(false);
  expect(await child.ask({ title: "Fetch", kind: "fetch" })).toBe(false);
  expect(await ended()).toMatchObject({ outcome: "timed_out" });
  expect(child.askedToStop).toBe(true);
});

test("a run whose children a person stops is cancelled, not completed", async () => {
  const { host, ended } = await startRun();
  const worker = (await host.system.list()).find(({ waitsFor }) => waitsFor);
  await (await host.system.get(worker.id)).cancel();
  expect(await ended()).toMatchObject({ outcome: "cancelled" });
});

test("a step is cancelled, not completed, if the cancel of another turn stops its children", async () => {
  const host = await hostWith(single("prompt", { session: "a", text: "hold the baton", delegate: true }));
  host.agent.when("hold", { hold: true });
  await host.begin();
  const conductor = await host.agent.received("baton");
  await conductor.input.delegate("spawn", { prompt: "hold the child" });
  conductor.release("I wait.");
  const session = await host.system.get("r.a");
  await (await session.send("How is it going?")).outcome;
  const aside = await session.send("hold on");
  await host.agent.received("hold on");
  await aside.cancel();
  expect((await host.end()).output).toMatchObject({ error: { kind: "cancelled" } });
});

test("a run fails once its children have spent its budget", async () => {
  const { child, ended } = await startRun({ budget: { tokens: 100 } });
  child.say(using(150));
  expect(await ended()).toMatchObject({ outcome: "failed", reason: "budget_spent", usage: { totalTokens: 150 } });
});
