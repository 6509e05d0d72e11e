import { expect, test } from "vitest";
import { deferred } from "../../actors/deferred.js";
import { chatting, DECLARED, prepare } from "./harness.js";

const queued = (trial, count: number) =>
  trial.until("the queue", async () => (await trial.system.list()).some((session) => session.queued === count));

test("an edit that comes with its message, as after downtime, is what runs", async () => {
  const { trial, fake, chat, texts } = await prepare();
  const id = await trial.say(chat, "delete release-1");
  fake.edit(chat.chat, id, "delete release-2");
  fake.edit(chat.chat, id, "delete release-0");
  await trial.start();
  await trial.sees(chat, "echo");
  await trial.roundTrip(chat, "next");
  expect(texts()).toEqual(["echo delete release-0", "echo next"]);
});

test("an edit during a download is used", async () => {
  const { trial, fake, chat } = await chatting();
  const arrival = deferred();
  const files = [{ name: "a.png", mimeType: "image/png", data: Buffer.from("png"), arrival: arrival.promise }];
  const id = await trial.say(chat, "old", { files });
  await trial.until("the session", async () => (await trial.system.list()).length);
  fake.edit(chat.chat, id, "new");
  await trial.say(chat, "/status");
  await trial.sees(chat, "idle");
  arrival.resolve();
  await trial.sees(chat, "echo");
  expect([trial.promptTexts, trial.posts(chat, "✏️")]).toEqual([["new\n[image]"], []]);
});

test("an edit that is stale, repeated, idle or somebody else's changes nothing and gets no answer", async () => {
  const { trial, fake, chat, hold, release } = await chatting({ allow: ["*"] });
  await hold();
  const id = await trial.say(chat, "first draft");
  await queued(trial, 1);
  fake.edit(chat.chat, id, "first draft");
  fake.edit(chat.chat, id, "final", { editedAt: 100 });
  await trial.sees(chat, "now has your edit");
  fake.edit(chat.chat, id, "second draft", { editedAt: 99 });
  fake.edit(chat.chat, id, "forged", { editedAt: 101, sender: { id: "stranger" } });
  release();
  await trial.sees(chat, "echo final");
  fake.edit(chat.chat, id, "final", { editedAt: 102 });
  await trial.roundTrip(chat, "next");
  expect([trial.promptTexts, trial.posts(chat, "✏️").length]).toEqual([["hold", "final", "next"], 1]);
  fake.edit(chat.chat, id, "too late", { editedAt: 103 });
  await trial.sees(chat, "after the turn had begun");
});

test("an edit to one piece of a split text keeps the others", async () => {
  const { trial, fake, chat, hold, release } = await chatting();
  await hold();
  const first = await trial.say(chat, "one", { partial: true });
  const second = await trial.say(chat, "two");
  await queued(trial, 1);
  fake.edit(chat.chat, second, "2");
  fake.edit(chat.chat, first, "1");
  const [{ id }] = await trial.system.list();
  const session = await trial.system.get(id);
  await trial.until("the edits", async () => (await session.turns())[1]?.prompt === "1\n2");
  release();
  expect((await trial.sees(chat, "echo 1")).text).toBe("echo 1\n2");
});

test.each(["ops: delete", "/new", "x".repeat(2000), ""])(
  "the earlier text does not run where an edit cannot take its place (%#)",
  async (text) => {
    const { trial, fake, chat, hold, release } = await chatting({}, { ...DECLARED, limits: { promptSize: 1000 } });
    await hold();
    const id = await trial.say(chat, "delete");
    await queued(trial, 1);
    fake.edit(chat.chat, id, text);
    await trial.sees(chat, "that prompt is cancelled");
    release();
    await trial.roundTrip(chat, "next");
    expect(trial.promptTexts).toEqual(["hold", "next"]);
  },
);

test.each([0, 1, 2, 3])("an edit is used once, and in its place, after a crash %i commits later", async (commits) => {
  const { trial, fake, chat, tell } = await chatting();
  await tell("/pause", "Paused");
  const id = await trial.say(chat, "delete release-1");
  await trial.say(chat, "last");
  await queued(trial, 2);
  await trial.outboxEmpties();
  trial.commitsLeft = commits;
  const long = `delete release-0 ${"!".repeat(5000)}`;
  fake.edit(chat.chat, id, long);
  await trial.until("the disk to go", () => trial.commitsLeft < 0);
  await trial.crash();
  await trial.start();
  const session = await trial.system.get((await trial.system.list())[0].id);
  await trial.until("the edit", async () => (await session.turns())[0].prompt === long);
  await trial.say(chat, "/play");
  await trial.sees(chat, "echo last");
  expect([trial.promptTexts, trial.posts(chat, "had begun")]).toEqual([[long, "last"], []]);
});
