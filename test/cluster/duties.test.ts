import { expect, onTestFinished, test } from "vitest";
import { FakeTelegram } from "../fakes/telegram.js";
import { startProxy } from "./proxy.js";
import { SHORT_LEASE, startNode, startPair, usePostgres } from "./systems.js";

const postgres = usePostgres();
const YEARLY = { cron: "0 0 1 7 *", prompt: "hold" };

test("a chat reaches a session on another node, with its questions and commands, across a change of leader", async () => {
  const fake = await FakeTelegram.start();
  onTestFinished(() => fake.close());
  const { a, b } = await startPair(postgres, {
    sessions: { ops: { cwd: "/", node: "b" } },
    platforms: { phone: { ...fake.options, allow: [Number(fake.users.owner)], session: "ops", pace: 0 } },
  });
  const chat = fake.openChat("direct");
  const say = (text) => fake.say({ ...chat, from: fake.users.owner, text });
  const posts = (words) => fake.posts(chat.chat).filter(({ text }) => text.includes(words));
  const sees = (words) => expect.poll(() => posts(words)).toHaveLength(1);
  b.agent.when("hold", { hold: true });

  say("hold 1");
  await b.agent.received("hold 1");
  say("/cancel");
  await expect.poll(() => b.agent.running).toEqual([]);
  await b.system.platforms.notify({ platform: "phone", chat: chat.chat }, "through the leader");
  await sees("through the leader");

  say("hold 2");
  const turn = await b.agent.received("hold 2");
  const answer = turn.ask("Delete it");
  await sees("Delete it");
  // A message whose delivery is not stored yet may be repeated by the next leader.
  await expect.poll(() => a.system.platforms.list()).toMatchObject([{ outbox: { pending: 0 } }]);
  await a.system.close();
  await expect.poll(() => b.system.platforms.list()).toMatchObject([{ state: "connected" }]);
  // The question is still open, so its buttons go on working under the new leader.
  const [question, ...repeated] = posts("Delete it");
  expect(repeated).toEqual([]);
  fake.press(question, question.buttons[0].data, fake.users.owner);
  await answer;
  turn.release("all done");
  await sees("all done");
  expect([turn.answers, b.agent.prompts]).toEqual([[true], ["hold 1", "hold 2"]]);
});

test("a run whose prompt waits for a node that is down is not sent again by the next leader", async () => {
  const { url, a, b } = await startPair(postgres);
  const c = await startNode(url, "c");
  await c.system.session("ops", { node: "b" });
  await b.system.close();
  await c.system.schedules.add("report", { ...YEARLY, session: "ops" });
  await c.system.schedules.run("report", { id: "mine" });
  const turns = async () => (await c.system.get("ops")).turns();
  await expect.poll(turns).toHaveLength(1);
  await a.system.close();
  await expect.poll(() => c.system.schedules.runs("report")).toMatchObject([{ state: "running" }]);
  await b.restart();
  expect(await c.system.schedules.wait("report", "mine")).toMatchObject({ outcome: "completed" });
  expect(await turns()).toHaveLength(1);
});

test("a worker of a leader that is gone for good can be ended, and its schedule goes on", async () => {
  const url = await postgres.createDatabase();
  const proxy = await startProxy(url);
  onTestFinished(proxy.close);
  const a = await startNode(proxy.url, "a", SHORT_LEASE);
  a.agent.when("hold", { hold: true });
  await a.system.schedules.add("report", { ...YEARLY, cwd: "/" });
  await a.system.schedules.run("report", { id: "first" });
  await a.agent.received("hold");
  const { system } = await startNode(url, "b");
  proxy.refuse();
  await expect.poll(() => system.nodes()).toMatchObject([{ up: false }, { leader: true }]);
  const [{ name, state }] = await system.list();
  expect([state, a.agent.running]).toEqual(["parked", []]);
  await expect((await system.get(name)).send("more")).rejects.toMatchObject({ code: "worker_finished" });
  await system.move(name, { node: "b", force: true });
  expect(await system.schedules.wait("report", "first")).toMatchObject({ outcome: "interrupted" });
  await system.schedules.run("report", { id: "second" });
  expect(await system.schedules.wait("report", "second")).toMatchObject({ outcome: "completed" });
});

test.each(["leader", "sessions", "store"])(
  "both nodes go on serving after a failure of the leader's %s",
  async (child) => {
    const schedules = { job: { ...YEARLY, prompt: "work", cwd: "/" } };
    const { a, b } = await startPair(postgres, { schedules, ...SHORT_LEASE });
    const here = await a.system.session("s", { cwd: "/", node: "a" });
    const remote = await b.system.get("s");
    a.fail(child);
    await expect
      .poll(() => here.send("here", { id: "once" }).then(({ outcome }) => outcome))
      .toMatchObject({ kind: "completed" });
    expect(await (await remote.send("remote")).outcome).toMatchObject({ kind: "completed" });
    for (const { system } of [a, b]) await expect.poll(() => system.schedules.list()).toMatchObject([{ name: "job" }]);
    const { id } = await b.system.schedules.run("job");
    expect(await a.system.schedules.wait("job", id)).toMatchObject({ outcome: "completed" });
    expect(await b.system.actorsOn("a").census()).toMatchObject({ restarts: { [child]: 1 } });
  },
);

test("a leader says which duty is restarting, and closes once that has spent its budget", async () => {
  const supervision = { budget: 1, initial: "1s" };
  const { system, failSchedules } = await startNode(await postgres.createDatabase(), "a", { supervision });
  const restarting = async () => (await system.actors.tree()).restarting;
  await system.schedules.list();
  failSchedules();
  await expect.poll(restarting).toEqual(["schedules"]);
  await system.schedules.list();
  failSchedules();
  expect((await system.closed).message).toBe("Holdfast gave up restarting its schedules: broken");
});
