import { settle } from "holdfast/testing";
import { expect, test } from "vitest";
import { simulated } from "./harness.js";

test("what the agent says between turns goes to the chat, also after a reload, unless somebody else prompted it since", async () => {
  const { host, say, texts } = await simulated();
  await say("begin");
  await host.system.platforms.restart("phone");
  host.pool.connections[0].say("The build has finished.");
  await host.clock.advance("1m");
  const [{ name }] = await host.system.list();
  await host.clock.until((await (await host.system.get(name)).send("from a terminal")).outcome);
  host.pool.connections[0].say("For the terminal.");
  await host.clock.advance("1m");
  expect(texts()).toEqual(["echo: begin", "The build has finished."]);
});

test("a steer that joins the running turn does not double its answer", async () => {
  const { host, say, texts } = await simulated();
  host.pool.canSteer = true;
  host.agent.when("work", { hold: true });
  await say("work");
  await say("/steer faster");
  expect(host.pool.connections[0].steers).toHaveLength(1);
  host.agent.release();
  await host.clock.advance("5s");
  expect(texts()).toEqual(["Passing that on.", "echo: work"]);
});

test("a long turn notifies when it ends, even just after its platform was restarted", async () => {
  const { host, say, texts } = await simulated();
  host.agent.when("work", { hold: true });
  await say("work");
  host.pool.connections[0].say("Working");
  await host.clock.advance("1m");
  await host.system.platforms.restart("phone");
  await host.clock.advance("1s");
  host.agent.release();
  await host.clock.advance("5s");
  expect(texts()).toEqual([expect.stringContaining("echo: work"), expect.stringContaining("Done after 1m")]);
});

test("a short turn notifies when it ends, if its prompt has waited long", async () => {
  const { host, say, texts } = await simulated();
  host.agent.when("work", { hold: true });
  await say("/pause");
  await say("work");
  await host.clock.advance("10m");
  await (await host.system.get((await host.system.list())[0].name)).play();
  await host.clock.advance("1s");
  host.pool.connections[0].say("Working");
  await host.clock.advance("3s");
  host.agent.release();
  await host.clock.advance("5s");
  expect(texts().at(-1)).toContain("Done after 10m");
});

test("an exchange of commands with a bot has the same cap as one of prompts", async () => {
  const { host, fake, chat, say, texts } = await simulated({ allow: ["owner", "other-bot"], botTurns: 2 });
  for (const _ of [1, 2, 3, 4]) {
    fake.say({ ...chat, from: "other-bot", text: "/status" });
    await host.clock.advance("1s");
  }
  expect(texts()).toHaveLength(2);
  await say("person");
  fake.say({ ...chat, from: "other-bot", text: "/status" });
  await host.clock.advance("1s");
  expect(texts()).toHaveLength(4);
});

test("a sleep has the connection rebuilt at once, even during a backoff", async () => {
  const { host, fake } = await simulated();
  await host.clock.suspend("2h");
  await host.clock.advance(0);
  expect([fake.attempts.length, fake.listeners()]).toEqual([2, 1]);
  fake.setInbound("down");
  await settle();
  fake.setInbound("up");
  await host.clock.suspend("2h");
  expect([fake.attempts.length, fake.listeners()]).toEqual([3, 1]);
});

test("a send that fails for a day is given up, and the next one goes out", async () => {
  const { host, fake, chat, texts } = await simulated();
  const { send } = fake.adapter;
  fake.adapter.send = (to, message) => (message.text === "bad" ? Promise.reject(new Error("No.")) : send(to, message));
  fake.adapter.traits.silenceLimit = undefined;
  await host.system.platforms.restart("phone");
  await settle();
  fake.setInbound("deaf");
  for (const key of ["bad", "good"]) await host.system.platforms.notify({ platform: "phone", ...chat }, key, { key });
  await host.clock.advance("23h");
  expect(texts()).toEqual([]);
  await host.clock.advance("2h");
  expect([texts(), await host.system.platforms.delivery("phone", "bad")]).toEqual([
    ["good"],
    { state: "failed", error: "No." },
  ]);
});

test("after 30 days, only what is not done with is kept", async () => {
  const { host, fake, chat, say } = await simulated();
  await say("answered");
  fake.failSend(chat.chat, { kind: "rate_limit", ms: 60 * 86_400_000 });
  await say("waiting");
  fake.setInbound("revoked");
  const rows = async () =>
    (await host.disk.sql("SELECT state FROM chat_outbox UNION ALL SELECT 'seen' FROM chat_inbox")).map(
      ({ state }) => state,
    );
  await host.clock.advance("29d");
  expect((await rows()).sort()).toEqual(["delivered", "pending", "seen", "seen"]);
  await host.clock.advance("3d");
  expect(await rows()).toEqual(["pending"]);
});

test("a stop that was stored before a crash does not cancel the turn that runs after it", async () => {
  const { host, chat, say, texts } = await simulated();
  host.agent.when("", { hold: true });
  await say("first");
  await say("second");
  host.crash();
  const stop = { type: "message", id: "x", chat: chat.chat, sender: { id: "owner" }, text: "/stop", direct: true };
  await host.disk.sql(
    "INSERT INTO chat_inbox (platform, chat, id, bot, seq, message) VALUES ('phone', ?, 'x', 'self', 99, ?)",
    chat.chat,
    JSON.stringify(stop),
  );
  await host.start();
  await host.clock.advance("1s");
  host.agent.release();
  await host.clock.advance("5s");
  expect(texts()).toContain("echo: second");
  expect(texts()).toContainEqual(expect.stringContaining("from before a restart"));
});

test("a damaged message and a damaged reply are reported, and block nothing", async () => {
  const { host, chat, say, texts } = await simulated();
  await host.stop();
  await host.disk.sql(
    "INSERT INTO chat_inbox (platform, chat, id, bot, seq, message) VALUES ('phone', ?, 'x', 'self', 1, '{')",
    chat.chat,
  );
  await host.disk.sql(
    "INSERT INTO chat_outbox (platform, name, part, chat, seq, state, letter) VALUES ('phone', 'x', 0, ?, 2, 'pending', '{')",
    chat.chat,
  );
  await host.restart();
  await settle();
  await say("next");
  await expect.poll(texts).toEqual([expect.stringContaining("was damaged"), "echo: next"]);
  expect((await host.system.platforms.list())[0].outbox.failures).toMatchObject([
    { error: expect.stringContaining("damaged") },
  ]);
});
