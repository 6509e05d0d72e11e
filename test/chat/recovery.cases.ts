import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { PlatformError } from "holdfast";
import { settle } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import { deferred } from "../../actors/deferred.js";
import { DECLARED, simulated } from "./harness.js";

/** Delivers the messages as one batch, as after downtime. */
async function catchUp({ host, fake, chat }, ...texts: string[]) {
  fake.setInbound("deaf");
  for (const text of texts) fake.say({ ...chat, from: "owner", text });
  await host.system.platforms.restart("phone");
  await host.clock.advance("1s");
}

/** The prompts that reached the agent, by conversation. */
const conversations = ({ agent: { journal } }) =>
  [...new Set(journal.map(({ conversation }) => conversation))].map((id) =>
    journal.filter(({ conversation }) => conversation === id).map(({ prompt }) => prompt),
  );

describe("commands among prompts", () => {
  test("new takes effect between the prompts that a catch-up brings with it", async () => {
    const world = await simulated();
    world.host.agent.when("", { delay: 100 });
    await catchUp(world, "a", "b", "/new", "c", "/new", "d");
    expect(conversations(world.host)).toEqual([["a", "b"], ["c"], ["d"]]);
    expect(
      world
        .texts()
        .join()
        .match(/echo: \w|fresh/g)
        .join(),
    ).toBe("echo: a,echo: b,fresh,echo: c,fresh,echo: d");
  });

  test("also where it is the first message of a backlog's next page", async () => {
    const world = await simulated();
    const page = [..."0123456789"];
    world.host.agent.when("", { delay: 1000 });
    await catchUp(world, ...page);
    await world.say("/new");
    await world.say("after");
    await world.host.clock.advance("1m");
    expect(conversations(world.host)).toEqual([page, ["after"]]);
  });

  test("also where the platform takes one message at a time, and its play was missed", async () => {
    const world = await simulated();
    world.fake.adapter.receipts = { reruns: 0, async claim() {}, async settle() {} };
    world.host.agent.when("b", { hold: true, times: 1 });
    await catchUp(world, "a", "b", "/new", "c");
    await world.fake.link.control({ mode: "stop" });
    await world.host.clock.advance("1m");
    expect(conversations(world.host)).toEqual([["a", "b", "b"], ["c"]]);
  });

  test("so does a change of model", async () => {
    const world = await simulated();
    await catchUp(world, "a", "b", "/model small", "c");
    expect(world.host.agent.journal.map(({ input }) => input.model)).toEqual([undefined, undefined, "small"]);
  });

  test("new waits for a prompt whose file is on its way, and says so", async () => {
    const { host, fake, chat, say, texts } = await simulated();
    const arrival = deferred();
    await say("a");
    host.agent.when("b", { hold: true });
    fake.say({
      ...chat,
      from: "owner",
      text: "b",
      files: [{ name: "f", data: Buffer.of(1), arrival: arrival.promise }],
    });
    await settle();
    await say("/new");
    arrival.resolve();
    await host.clock.advance("1s");
    expect(texts()).toContainEqual(expect.stringMatching(/`new` waits/));
    host.agent.release();
    await say("c");
    expect(conversations(host).map(({ length }) => length)).toEqual([2, 1]);
  });

  test("steer and stop reach the turn that new waits for", async () => {
    const world = await simulated();
    const { host, say } = world;
    host.pool.canSteer = true;
    host.agent.when("work", { hold: true });
    await catchUp(world, "work", "/new", "next");
    await say("/steer faster");
    expect(host.pool.connections[0].steers).toEqual(["faster"]);
    await say("/stop");
    await host.clock.advance("1s");
    expect(conversations(host)).toEqual([["work"], ["next"]]);
  });

  test("new waits neither for another session, nor for a turn that was running when it came", async () => {
    const world = await simulated({ session: "ops" }, DECLARED);
    const { host, say } = world;
    host.agent.when("work", { hold: true });
    await catchUp(world, "docs: work", "a", "/new", "b");
    expect(conversations(host).sort()).toEqual([["a"], ["b"], ["work"]]);
    await say("/new docs");
    expect(host.agent.running).toEqual([]);
  });

  test("new does not wait for a prompt that a block holds up", async () => {
    const world = await simulated();
    world.host.pool.refuse("login_required", 1);
    await catchUp(world, "fails", "a", "/new", "b");
    await world.host.clock.advance("1m");
    expect(world.host.agent.prompts).toEqual(["a", "b"]);
  });

  test("a stop that a reload leaves unanswered does not cancel the next turn", async () => {
    const { host, fake, say, texts } = await simulated();
    const reload = (platforms) => host.system.configure({ agents: { scripted: { run: host.agent.run } }, platforms });
    host.agent.when("", { hold: true });
    await say("first");
    await say("second");
    host.disk.hooks.before = async () => {
      if (!host.agent.journal[0].askedToStop) return;
      host.disk.hooks = {};
      await reload({});
    };
    await say("/stop");
    await host.clock.advance("1s");
    await reload({ phone: { ...fake.options, allow: ["owner"] } });
    await host.clock.advance("1s");
    expect(host.agent.running).toMatchObject([{ prompt: "second" }]);
    expect(texts()).toContainEqual(expect.stringContaining("Send it again"));
  });

  test.each(["/new", "/restart"])(
    "after a crash at any commit, %s cancels no turn that began after it",
    async (text) => {
      let isAnswered = false;
      for (let commits = 1; !isAnswered; commits++) {
        const { host, fake, chat, say, texts } = await simulated({ session: "ops" }, DECLARED);
        await say("before");
        const last = host.disk.commits + commits;
        host.disk.hooks.after = () => host.disk.commits === last && host.crash();
        await say(text);
        isAnswered = (await host.disk.sql("SELECT id FROM chat_inbox WHERE done_at IS NULL")).length === 0;
        host.disk.hooks = {};
        host.crash();

        // The session goes on by itself before the platform is back.
        host.agent.when("work", { hold: true });
        await host.start({ platforms: {} });
        await (await host.system.get("ops")).send("work");
        await settle();
        const hadTakenEffect = text === "/restart" || conversations(host).length === 2;
        await host.system.configure({
          ...DECLARED,
          agents: { scripted: { run: host.agent.run } },
          platforms: { phone: { ...fake.options, allow: ["owner"], session: "ops" } },
        });
        await host.clock.advance("1s");
        expect(host.agent.running, `after ${commits} commits`).toHaveLength(hadTakenEffect ? 1 : 0);
        expect(new Set(texts()).size).toBe(2);
        host.agent.release();
        fake.say({ ...chat, from: "owner", text: "after" });
        await host.clock.advance("1s");
        expect(conversations(host)).toHaveLength(text === "/new" ? 2 : 1);
      }
    },
  );
});

describe("a pause that the platform demands", () => {
  const refusedOnce = (adapter, method, global) => {
    const works = adapter[method];
    adapter[method] = async () => {
      adapter[method] = works;
      throw new PlatformError("passing", "Slow down.", { retryAfter: 20_000, global });
    };
  };

  test.each([
    ["send", true],
    ["send", false],
    ["edit", true],
    ["edit", false],
    ["working", true],
  ])("is kept across a crash (on %s, for every chat: %s)", async (method, global) => {
    const { host, fake, chat, say } = await simulated();
    refusedOnce(fake.adapter, method, global);
    host.agent.when("work", { hold: true, say: "Working" });
    await say("work");
    await host.clock.advance("2s");
    host.agent.running[0].say(" more");
    await host.clock.advance("2s");
    host.crash();
    const called = new Set();
    fake.onCall = (_, to) => called.add(to);
    await host.start();
    await host.system.platforms.notify({ platform: "phone", chat: "other" }, "Hello");
    await host.clock.advance("15s");
    expect([...called]).toEqual(global ? [] : ["other"]);
    await host.clock.advance("5s");
    expect([...called].sort()).toEqual([chat.chat, "other"]);
  });
});

test("a gap in a catch-up is told once, and only where somebody who is allowed has written", async () => {
  const { host, fake } = await simulated({ allow: ["owner", "former"] });
  const hello = (chat, id) => ({ type: "message", id: "1", chat, sender: { id }, text: "Hello", direct: true });
  const gap = (chat) => ({ type: "gap", chat, id: "7" });
  await fake.link.receive(["owner", "former", "stranger"].map((id) => hello(id, id)));
  await host.clock.advance("1s");
  await host.restart({ platforms: { phone: { ...fake.options, allow: ["owner"] } } });
  await expect.poll(() => fake.listeners()).toBe(1);
  await Promise.all([
    fake.link.receive(["owner", "owner", "former", "stranger", "silent"].map(gap)),
    fake.link.receive([gap("with it"), hello("with it", "owner"), gap("intruded"), hello("intruded", "stranger")]),
    fake.link.receive([hello("just before", "owner")]),
    fake.link.receive([gap("just before")]),
  ]);
  await host.clock.advance("1s");
  const told = (chat) => fake.posts(chat).filter(({ text }) => text.includes("could not be read")).length;
  expect(["owner", "with it", "just before"].map(told)).toEqual([1, 1, 1]);
  expect(["former", "stranger", "silent", "intruded"].map(told)).toEqual([0, 0, 0, 0]);
});

test("a message that has been answered is not kept in memory, though its chat still hears the agent", async () => {
  const { host, fake, chat, texts } = await simulated();
  const { download } = fake.adapter;
  let partOfMessage;
  fake.adapter.download = (attachment) => {
    partOfMessage = new WeakRef(attachment);
    return download(attachment);
  };
  fake.say({ ...chat, from: "owner", text: "Look", files: [{ name: "a", data: Buffer.from("a") }] });
  await host.clock.advance("2m");
  setFlagsFromString("--expose-gc");
  runInNewContext("gc")();
  expect(partOfMessage.deref()).toBeUndefined();
  host.pool.connections[0].say("One more thing.");
  await host.clock.advance("1m");
  expect(texts().at(-1)).toBe("One more thing.");
});
