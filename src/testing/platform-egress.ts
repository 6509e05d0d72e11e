import assert from "node:assert/strict";
import { deferred } from "../../actors/deferred.js";
import { type Clause, cancelled, type Trial } from "./platform-trial.js";

/** Several messages' worth on every platform, with a fence, emoji, and characters that grow when escaped. */
const LINES = Array.from({ length: 1500 }, (_, index) => `line${index}x <a&b> 👩‍👩‍👧‍👦 *_[`);
const LONG_ANSWER = ["Start", ...LINES.slice(0, 500), "", "```ts", ...LINES.slice(500), "```", "", "Finish"].join("\n");

const answerAtLength = async function* () {
  yield LONG_ANSWER;
};

function assertWhole(trial: Trial, chat: { chat: string }) {
  const texts = trial.posts(chat).map(({ text }) => text);
  assert.ok(texts.length >= 3, "The answer was not split.");
  assert.deepEqual(
    texts.join("\n").match(/line\d+x/g),
    LINES.map((_, index) => `line${index}x`),
  );
  assert.equal(texts.join("").split("👩‍👩‍👧‍👦").length - 1, LINES.length, "An emoji was cut.");
  for (const text of texts) assert.equal((text.match(/```/g)?.length ?? 0) % 2, 0, "A fence was left open.");
}

export const EGRESS_CHECKS: Clause[] = [
  {
    name: "streams into one message that shows the current tool",
    needs: ["edits"],
    async check(trial) {
      const [more, done] = [deferred(), deferred()];
      trial.script = async function* () {
        yield "Looking";
        yield { type: "tool", id: "1", title: "npm test", status: "in_progress" };
        await more.promise;
        for (let piece = 0; piece < 200; piece++) yield ` w${piece}`;
        await done.promise;
        yield " finished";
      };
      const chat = await trial.startWith("direct");
      await trial.say(chat, "go");
      assert.match((await trial.sees(chat, "npm test", 250)).text, /Looking/);
      more.resolve();
      await trial.sees(chat, "w199", 250);
      done.resolve();
      const answer = await trial.sees(chat, "finished");
      assert.equal(trial.posts(chat, "Looking").length, 1);
      assert.doesNotMatch(answer.text, /npm test/);
      assert.ok(answer.edits <= 3, "Edits were not coalesced.");
    },
  },
  {
    name: "honours a four-minute pause in full, without holding up another chat",
    async check(trial) {
      await trial.start();
      const [limited, other] = [await trial.fake.openChat("direct"), await trial.fake.openChat("direct")];
      trial.fake.failSend(limited.chat, { kind: "rate_limit", ms: 240_000 });
      const began = trial.clock.now();
      await trial.say(limited, "patience");
      await trial.until("the refusal", () => trial.logs.some(({ retryAfter }) => retryAfter));
      await trial.roundTrip(other, "meanwhile");
      await trial.stop();
      await trial.start();
      await trial.sees(limited, "echo patience", 10_000);
      assert.ok(trial.clock.now() - began >= 240_000);
      assert.equal(trial.posts(limited).length, 1);
    },
  },
  {
    name: "splits a long answer into parts that are each valid",
    async check(trial) {
      trial.script = answerAtLength;
      const chat = await trial.startWith("direct");
      await trial.say(chat, "go");
      await trial.sees(chat, "Finish");
      assertWhole(trial, chat);
    },
  },
  {
    name: "goes on with the third part after a crash that follows the second",
    async check(trial) {
      trial.script = answerAtLength;
      const chat = await trial.startWith("direct");
      trial.fake.failSend(chat.chat, { kind: "unavailable" }, 2);
      await trial.say(chat, "go");
      await trial.until("the failure", () => trial.logs.some(({ message }) => message === "A send failed"));
      await trial.crash();
      await trial.start();
      await trial.sees(chat, "Finish");
      assertWhole(trial, chat);
      assert.equal(trial.prompts.length, 1);
    },
  },
  {
    name: "falls back to plain text when the markup is refused",
    needs: ["markup"],
    async check(trial) {
      const chat = await trial.startWith("direct");
      trial.fake.failSend(chat.chat, { kind: "markup" });
      await trial.say(chat, "**bold**");
      await trial.sees(chat, "bold");
      await trial.outboxEmpties();
      assert.equal((await trial.status()).outbox.failed, 0);
    },
  },
  {
    name: "retries a passing failure, and keeps the chat's order",
    async check(trial) {
      const chat = await trial.startWith("direct");
      trial.fake.failSend(chat.chat, { kind: "unavailable" });
      for (const text of ["first", "second"]) await trial.say(chat, text);
      await trial.sees(chat, "echo second", 250);
      assert.deepEqual(
        trial.posts(chat, "echo").map(({ text }) => /echo (\w+)/.exec(text)?.[1]),
        ["first", "second"],
      );
    },
  },
  {
    name: "repeats a send whose answer was lost, and records it if it may have doubled",
    async check(trial) {
      const chat = await trial.startWith("direct");
      trial.fake.failSend(chat.chat, { kind: "lost_response" });
      await trial.say(chat, "unsure");
      await trial.sees(chat, "echo unsure");
      await trial.outboxEmpties(250);
      assert.equal(trial.posts(chat, "echo unsure").length, 1 + (await trial.status()).outbox.uncertain);
    },
  },
  {
    name: "visibly gives up on a chat that has blocked it",
    async check(trial) {
      await trial.start();
      const [blocked, other] = [await trial.fake.openChat("direct"), await trial.fake.openChat("direct")];
      trial.fake.failSend(blocked.chat, { kind: "blocked" });
      await trial.say(blocked, "unwanted");
      const failure = await trial.until("a failure", async () => (await trial.status()).outbox.failures[0]);
      assert.equal(failure.chat, blocked.chat);
      await trial.roundTrip(other, "wanted");
      await trial.outboxEmpties();
      assert.equal((await trial.status()).state, "connected");
    },
  },
  {
    name: "shows that it is working through a quiet turn, and stops at its end",
    needs: ["working"],
    async check(trial) {
      trial.script = async function* ({ signal }) {
        await cancelled(signal);
        yield "";
      };
      const chat = await trial.startWith("direct");
      const calls = () => trial.fake.workingCalls?.(chat.chat) ?? 0;
      await trial.say(chat, "quietly");
      await trial.until("the indicator to be renewed", () => calls() >= 3, 500);
      await trial.system.get(trial.prompts[0]?.session ?? "").then((session) => session?.cancel());
      await trial.sees(chat, "Cancelled");
      await trial.say(chat, "/help");
      await trial.sees(chat, "Write to prompt", 500);
      const [atEnd, later] = [calls(), trial.clock.now() + 20_000];
      await trial.until("time to pass", () => trial.clock.now() > later, 2000);
      assert.equal(calls(), atEnd);
    },
  },
  {
    name: "lets no mention in an answer or a preview notify anybody, and shows no token",
    async check(trial) {
      const { loudText, secrets } = trial.fake;
      const done = deferred();
      trial.script = async function* () {
        yield `Quoting ${loudText} and \`${loudText}\` ${secrets.join(" ")}`;
        await done.promise;
        yield ` finished\n\n\`\`\`\n${loudText}\n\`\`\``;
      };
      const chat = await trial.startWith("group");
      await trial.say(chat, "go", { mention: true });
      await trial.until("the turn", () => trial.prompts.length > 0);
      const previewDue = trial.clock.now() + 2000;
      await trial.until("a preview", () => trial.posts(chat).length > 0 || trial.clock.now() > previewDue, 250);
      done.resolve();
      await trial.sees(chat, "finished");
      assert.deepEqual(
        trial.posts(chat).filter(({ pinged }) => pinged),
        [],
      );
      for (const secret of secrets) assert.deepEqual(trial.posts(chat, secret), []);
    },
  },
];
