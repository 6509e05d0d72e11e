import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { deferred } from "../../actors/deferred.js";
import { Trial } from "../../src/testing/platform-trial.js";
import { FakeTelegram } from "../fakes/telegram.js";
import { Bench, call } from "./harness.js";

test("confirms an update only once it is stored", async () => {
  const { fake, bench, from } = await Bench.of(FakeTelegram);
  const { chat } = fake.openChat("direct");
  const first = await bench.connect();
  bench.disk = new Promise(() => {});
  const id = fake.say({ chat, from, text: "keep me" });
  await expect.poll(() => first.roundTrips).toBe(2);
  await first.stop();
  expect(fake.acknowledged(chat, id)).toBe(false);

  bench.disk = undefined;
  await bench.connect();
  await expect.poll(() => fake.acknowledged(chat, id)).toBe(true);
  expect(bench.texts).toEqual(["keep me"]);
});

test("follows update ids that start anew, lower than before", async () => {
  const { fake, bench, from } = await Bench.of(FakeTelegram);
  const { chat } = fake.openChat("direct");
  await bench.connect();
  for (const text of ["before", "after"]) {
    const id = fake.say({ chat, from, text });
    await expect.poll(() => fake.acknowledged(chat, id)).toBe(true);
    fake.nextUpdateId = 3;
  }
  expect(bench.texts).toEqual(["before", "after"]);
});

test("backs off from another poller, but parks at a webhook and leaves it in place", async () => {
  const { fake, bench, adapter } = await Bench.of(FakeTelegram);
  const first = await bench.connect();
  await expect.poll(() => fake.listeners()).toBe(1);
  await (await bench.connect()).stop();
  expect(await first.ended).toMatchObject({ kind: "passing", message: expect.stringContaining("Another program") });

  fake.webhook = "https://example.com/hook";
  const message = expect.stringContaining("has a webhook");
  expect(await bench.attempt().ended).toMatchObject({ kind: "final", message });
  expect(await adapter.check(call())).toContainEqual({ ok: false, message });
  expect(fake.webhook).toBe("https://example.com/hook");
});

test("takes topics for threads, but no replies", async () => {
  const { fake, bench, from } = await Bench.of(FakeTelegram);
  const [topic, group] = [fake.openChat("thread"), fake.openChat("group")];
  fake.say({ ...topic, from, text: "in a topic" });
  const replyTo = fake.say({ ...group, from, text: "first" });
  fake.say({ ...group, from, text: "second", replyTo });
  await bench.connect();
  expect(bench.events.map(({ thread, replyTo, addressed }) => [thread, replyTo, addressed])).toEqual([
    [topic.thread, topic.thread, false],
    [undefined, undefined, false],
    [undefined, replyTo, false],
  ]);
});

test("reads commands for this bot only, and restores code and links", async () => {
  const { fake, bench, from } = await Bench.of(FakeTelegram);
  const { chat } = fake.openChat("group");
  const entities = [
    { type: "code", offset: 3, length: 2 },
    { type: "text_link", offset: 6, length: 4, url: "https://example.com" },
  ];
  for (const text of ["/stop@Holdfast_Bot now", "/stop@other_bot", "/start"]) fake.say({ chat, from, text });
  fake.say({ chat, from, text: "😀 ls here", entities });
  await bench.connect();
  expect(bench.events.map(({ text, addressed }) => [text, addressed])).toEqual([
    ["/stop now", true],
    ["/stop@other_bot", false],
    ["/help", false],
    ["😀 `ls` [here](https://example.com)", false],
  ]);
});

test("follows a group that becomes a supergroup, and notices being removed", async () => {
  const { fake, bench, adapter } = await Bench.of(FakeTelegram);
  await bench.connect();
  const { chat } = fake.openChat("group");
  const to = fake.migrate(chat);
  fake.push({ my_chat_member: { chat: { id: 101, type: "private" }, new_chat_member: { status: "kicked" } } });
  fake.push({
    my_chat_member: { chat: { id: Number(to), type: "supergroup" }, new_chat_member: { status: "kicked" } },
  });
  await expect(adapter.send({ chat }, { text: "Hello" }, call())).rejects.toMatchObject({ advice: { movedTo: to } });
  await expect
    .poll(() => bench.events)
    .toEqual([
      { type: "moved", chat, to },
      { type: "left", chat: to },
    ]);
});

test("takes neither a forwarded message for a command, nor an anonymous sender for the user who stands in", async () => {
  const { fake, bench, from } = await Bench.of(FakeTelegram);
  const { chat } = fake.openChat("group");
  fake.say({ chat, from, text: "/new", raw: { forward_origin: { type: "hidden_user" } } });
  fake.say({ chat, from, text: "anonymous", raw: { sender_chat: { id: -77, title: "A channel" } } });
  for (const text of ["ops: /new", "https://example.com"])
    fake.say({ chat, from, text, raw: { forward_origin: { type: "hidden_user" } } });
  await bench.connect();
  expect(bench.events).toMatchObject([
    { text: "Forwarded message:\n> /new" },
    { sender: { id: "-77" } },
    { text: "Forwarded message:\n> ops: /new" },
    { text: "Forwarded message:\n> https://example.com" },
  ]);
});

test.each([{}, { session: "ops" }])(
  "with %o, needs a mention only in topics where it was never asked",
  async (options) => {
    const trial = await Trial.create({ start: (clock) => FakeTelegram.start(clock) });
    onTestFinished(() => trial.close());
    await trial.start(options, { sessions: { ops: { cwd: "." } } });
    const topic = trial.fake.openChat("thread");
    await trial.say(topic, "among ourselves");
    const replyTo = await trial.say(topic, "first", { mention: true });
    await trial.say(topic, "at once");
    await trial.sees(topic, "at once");
    await trial.outboxEmpties();
    await trial.stop();
    await trial.start();
    await trial.say({ ...topic, thread: "9999" }, "another topic");
    await trial.say(topic, "second");
    await trial.sees(topic, "second");
    await trial.say(topic, "third", { replyTo });
    await trial.sees(topic, "third");
    await trial.say(topic, "/stop");
    await trial.until("the answer to /stop", () => trial.posts(topic).length === 5);
    expect(trial.promptTexts).toEqual(
      ["first", "at once", "second", "third"].map((text) => expect.stringContaining(text)),
    );
  },
);

test("reads a self-hosted server's files from disk, but only those in this bot's folder", async () => {
  const { fake, adapter } = await Bench.of(FakeTelegram);
  const directory = await mkdtemp(join(tmpdir(), "holdfast-bot-api-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  fake.localDirectory = directory;
  const download = () => adapter.download({ ref: fake.keepFile({ data: Buffer.from("local") }), name: "a" }, call());
  expect(await text(await download())).toBe("local");

  const [token] = fake.secrets;
  for (const [path, cause] of [
    [`${token}/../other`, "outside this bot's folder"],
    [`${token}/gone`, "ENOENT"],
  ]) {
    fake.answerNext("getFile", { ok: true, result: { file_path: `${directory}/${path}` } });
    const { message } = await download().catch((error) => error);
    expect(message).toContain(cause);
    expect(message).not.toContain(token);
  }
});

test("stores no token that a message quotes", async () => {
  const trial = await Trial.create({ start: (clock) => FakeTelegram.start(clock) });
  onTestFinished(() => trial.close());
  await trial.start();
  const chat = trial.fake.openChat("direct");
  const [token] = trial.fake.secrets;
  const disk = deferred();
  trial.diskBusy = disk.promise;
  await trial.say(chat, "why?", {
    raw: { quote: { text: `leaked ${token}` } },
    replyTo: await trial.say(chat, "leaked", { from: "102" }),
  });
  const written = await trial.until("the write", () => trial.waitingForDisk.includes("leaked") && trial.waitingForDisk);
  disk.resolve();
  expect(written).not.toContain(token);
});
