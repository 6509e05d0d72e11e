import assert from "node:assert/strict";
import { deferred } from "../../actors/deferred.js";
import type { Clause } from "./platform-trial.js";

const file = (name: string, mimeType: string, content: string) => ({ name, mimeType, data: Buffer.from(content) });

export const INGRESS_CHECKS: Clause[] = [
  {
    name: "answers each message once and in order, with a session for each chat",
    async check(trial) {
      await trial.start();
      const [one, other] = [await trial.fake.openChat("direct"), await trial.fake.openChat("direct")];
      const texts = ["first", "second & <third>", "fourth 🙂"];
      for (const text of texts) await trial.say(one, text);
      await trial.sees(one, "echo fourth");
      await trial.roundTrip(other, "elsewhere");
      assert.deepEqual(trial.promptTexts, [...texts, "elsewhere"]);
      assert.deepEqual(
        trial.posts(one, "echo").map(({ text }) => /echo (\w+)/.exec(text)?.[1]),
        ["first", "second", "fourth"],
      );
      assert.deepEqual(
        (await trial.system.list()).map(({ origin }) => origin),
        ["chat", "chat"],
      );
    },
  },
  {
    name: "acknowledges nothing before it is stored, so a crash loses no message",
    async check(trial) {
      const chat = await trial.startWith("direct");
      await trial.roundTrip(chat, "before");
      await trial.outboxEmpties();
      const disk = deferred();
      trial.diskBusy = disk.promise;
      const id = await trial.say(chat, "unsaved");
      await trial.until("the message to reach the disk", () => trial.waitingForDisk.includes("unsaved"));
      assert.notEqual(trial.fake.acknowledged?.(chat.chat, id), true);
      const crashing = trial.crash();
      disk.resolve();
      await crashing;
      await trial.start();
      await trial.sees(chat, "echo unsaved", 1000);
      assert.deepEqual(trial.promptTexts, ["before", "unsaved"]);
    },
  },
  {
    name: "runs a message once however often it is delivered, also across a restart",
    async check(trial) {
      const chat = await trial.startWith("group");
      const id = await trial.say(chat, "once", { mention: true });
      trial.fake.redeliver(chat.chat, id);
      await trial.sees(chat, "echo once");
      await trial.stop();
      await trial.start();
      trial.fake.redeliver(chat.chat, id);
      await trial.roundTrip(chat, "next", { mention: true });
      assert.deepEqual(trial.promptTexts, ["once", "next"]);
      assert.equal(trial.posts(chat, "echo once").length, 1);
    },
  },
  {
    name: "catches up on what was written while it was down",
    async check(trial) {
      const chat = await trial.startWith("direct");
      await trial.roundTrip(chat, "online");
      await trial.stop();
      await trial.until("the connection to end", () => trial.fake.listeners() === 0);
      for (const text of ["missed one", "missed two"]) await trial.say(chat, text);
      await trial.say(chat, "intruding", { from: trial.fake.users.stranger });
      await trial.start();
      await trial.roundTrip(chat, "back");
      assert.deepEqual(trial.promptTexts, ["online", "missed one", "missed two", "back"]);
    },
  },
  {
    name: "rebuilds a connection that has gone deaf, and says so",
    async check(trial) {
      const chat = await trial.startWith("direct");
      await trial.roundTrip(chat, "heard");
      await trial.until(
        "a listener",
        async () => trial.fake.listeners() === 1 && (await trial.status()).outbox.pending === 0,
      );
      trial.fake.setInbound("deaf");
      await trial.say(chat, "unheard");
      await trial.sees(chat, "echo unheard", 2000);
      assert.ok((await trial.status()).restarts > 0);
      assert.deepEqual(trial.promptTexts, ["heard", "unheard"]);
    },
  },
  {
    name: "retries a failing connection with a growing backoff, and harms nothing else",
    async check(trial) {
      await trial.start();
      trial.fake.setInbound("down");
      const waits = new Map<number, number>();
      const fourWaits = async () => {
        const { state, restarts, since, retryAt = 0 } = await trial.status();
        if (state === "backoff") waits.set(restarts, Math.round((retryAt - since) / 5000) * 5);
        return waits.size === 4;
      };
      await trial.until("four backoffs", fourWaits, 1000);
      assert.deepEqual([...waits.values()], [5, 10, 20, 40]);
      assert.ok((await trial.status()).error);
      assert.ok(trial.logs.some(({ level, cause }) => level === "error" && cause));
      assert.deepEqual(await trial.system.list(), []);
      const turn = await (await trial.system.session("bystander")).send("unharmed");
      assert.equal((await turn.outcome).kind, "completed");

      trial.fake.setInbound("up");
      await trial.reaches("connected", 5000);
      await trial.roundTrip(await trial.fake.openChat("direct"), "again");
      assert.ok(trial.fake.listeners() <= 1);
    },
  },
  {
    name: "parks on a refused token, shows no secret, and is revived by a restart",
    async check(trial) {
      await trial.start();
      trial.fake.setInbound("revoked");
      await trial.reaches("parked", 1000);
      const status = await trial.status();
      assert.match(status.explanation, /holdfast restart --platform chat/);
      for (const secret of trial.fake.secrets) assert.ok(!JSON.stringify(status).includes(secret));
      trial.fake.setInbound("up");
      await trial.system.platforms.restart("chat");
      await trial.reaches("connected");
      await trial.roundTrip(await trial.fake.openChat("direct"), "revived");
    },
  },
  {
    name: "passes on a captioned album as one prompt, in order",
    needs: ["files"],
    async check(trial) {
      const chat = await trial.startWith("direct");
      const files = [
        file("a.png", "image/png", "one"),
        file("b.png", "image/png", "two"),
        file("c.txt", "text/plain", "three"),
      ];
      await trial.say(chat, "look", { files });
      await trial.sees(chat, "echo look", 100);
      const shown = trial.prompts.map(({ content }) =>
        content.map((block) => {
          if (block.type === "image") return `image ${Buffer.from(block.data, "base64")}`;
          return block.type === "resource" && "text" in block.resource ? `file ${block.resource.text}` : block.type;
        }),
      );
      assert.deepEqual(shown, [["text", "image one", "image two", "file three"]]);
    },
  },
  {
    name: "says which file it could not use, keeps the caption and goes on",
    needs: ["files"],
    async check(trial) {
      const chat = await trial.startWith("direct", { fileLimit: 1000 });
      await trial.say(chat, "large", { files: [file("large.txt", "text/plain", "x".repeat(1001))] });
      await trial.say(chat, "broken", { files: [{ ...file("broken.txt", "text/plain", "x"), downloadFails: true }] });
      await trial.roundTrip(chat, "plain");
      assert.deepEqual(trial.promptTexts, ["large", "broken", "plain"]);
      assert.match(trial.posts(chat, "large.txt")[0]?.text ?? "", /larger than/);
      assert.equal(trial.posts(chat, "broken.txt").length, 1);
    },
  },
  {
    name: "says that it cannot use a kind of message, and goes on",
    needs: ["unsupported"],
    async check(trial) {
      const chat = await trial.startWith("direct");
      await trial.say(chat, "", { unsupported: true });
      await trial.roundTrip(chat, "words");
      assert.equal(trial.posts(chat, "I cannot use").length, 1);
      assert.deepEqual(trial.promptTexts, ["words"]);
    },
  },
  {
    name: "ignores itself, and other bots unless they are named",
    async check(trial) {
      const { self, bot } = trial.fake.users;
      const chat = await trial.startWith("group", { allow: ["*", self] });
      for (const from of [self, bot]) await trial.say(chat, "loop", { from, mention: true });
      await trial.roundTrip(chat, "person", { mention: true });
      assert.deepEqual(trial.ownWords, ["person"]);
    },
  },
  {
    name: "caps an exchange with a bot until a person speaks",
    async check(trial) {
      const { owner, bot } = trial.fake.users;
      const chat = await trial.startWith("group", { allow: [owner, bot], botTurns: 2 });
      for (const text of ["one", "two", "three"]) await trial.say(chat, text, { from: bot, mention: true });
      await trial.say(chat, "person", { mention: true });
      await trial.roundTrip(chat, "four", { from: bot, mention: true });
      assert.deepEqual(trial.ownWords, ["one", "two", "person", "four"]);
    },
  },
  {
    name: "answers only mentions and replies in a group",
    needs: ["bystanders", "replies"],
    async check(trial) {
      const chat = await trial.startWith("group");
      await trial.say(chat, "among ourselves");
      const answer = await trial.roundTrip(chat, "mentioned", { mention: true });
      await trial.roundTrip(chat, "replied", { replyTo: answer.id });
      assert.deepEqual(trial.ownWords, ["mentioned", "replied"]);
    },
  },
  {
    name: "sends a reply to an answer back to that answer's session",
    needs: ["replies"],
    async check(trial) {
      const chat = await trial.startWith("direct", {}, { sessions: { ops: { cwd: "." } } });
      await trial.say(chat, "ops: addressed");
      const answer = await trial.sees(chat, "echo addressed");
      await trial.outboxEmpties();
      await trial.roundTrip(chat, "replied", { replyTo: answer.id });
      await trial.roundTrip(chat, "plain");
      const ops = await trial.system.get("ops");
      assert.deepEqual(
        trial.prompts.map(({ session }) => session === ops?.id),
        [true, true, false],
      );
    },
  },
  {
    name: "gives a thread a session of its own, and answers inside it",
    needs: ["threads"],
    async check(trial) {
      const thread = await trial.startWith("thread");
      const answer = await trial.roundTrip(thread, "inside", { mention: true });
      await trial.roundTrip(thread.thread ? { chat: thread.chat } : await trial.fake.openChat("group"), "outside", {
        mention: true,
      });
      assert.equal(answer.thread, thread.thread);
      assert.equal(new Set(trial.prompts.map(({ session }) => session)).size, 2);
    },
  },
];
