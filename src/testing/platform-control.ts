import assert from "node:assert/strict";
import type { FakeChat, FakePost } from "./platform-fake.js";
import type { Clause, Trial } from "./platform-trial.js";

/** Starts a turn that asks, and resolves with the question's post. */
async function asking(trial: Trial, chat: FakeChat): Promise<{ question: FakePost; answers: boolean[] }> {
  const answers: boolean[] = [];
  trial.script = async function* ({ ask, prompt }) {
    if (prompt !== "deploy") return yield `echo ${prompt}`;
    answers.push(await ask({ title: "Deploy", kind: "execute", command: "make deploy" }));
    yield `the answer was ${answers.at(-1)}`;
  };
  await trial.say(chat, "deploy", { mention: true });
  const question = await trial.sees(chat, "make deploy");
  return { question: { ...question, buttons: [...question.buttons] }, answers };
}

/** Resolves with what the presser is told. */
async function press(trial: Trial, post: FakePost, label: string, from = trial.fake.users.owner): Promise<string> {
  const before = trial.fake.pressAnswers?.().length ?? 0;
  trial.fake.press?.(post, post.buttons.find((button) => button.label === label)?.data ?? "", from);
  return trial.until("the answer to a press", () => trial.fake.pressAnswers?.()[before]);
}

const buttonsGo = (trial: Trial, chat: FakeChat) =>
  trial.until("the buttons to go", () => trial.posts(chat).every(({ buttons }) => buttons.length === 0));

export const CONTROL_CHECKS: Clause[] = [
  {
    name: "settles a question once, and only for a sender on the allow list",
    needs: ["buttons"],
    async check(trial) {
      const chat = await trial.startWith("group");
      const { question, answers } = await asking(trial, chat);
      assert.match(await press(trial, question, "Allow", trial.fake.users.stranger), /may not/);
      assert.deepEqual(answers, []);
      assert.match(await press(trial, question, "Allow"), /Allowed/);
      assert.match(await press(trial, question, "Deny"), /expired/);
      await trial.sees(chat, "the answer was true");
      await buttonsGo(trial, chat);
      assert.deepEqual(answers, [true]);
    },
  },
  {
    name: "answers status and stop while a turn waits for approval",
    async check(trial) {
      const chat = await trial.startWith("group");
      const { answers } = await asking(trial, chat);
      await trial.say(chat, "!stop", { from: trial.fake.users.stranger, mention: true });
      await trial.say(chat, "!status", { mention: true });
      await trial.sees(chat, "for permission for");
      await trial.say(chat, "!stop", { mention: true });
      await trial.sees(chat, "Cancelled");
      await trial.roundTrip(chat, "next", { mention: true });
      assert.ok(!answers.includes(true));
    },
  },
  {
    name: "takes an answer to a question as a command with its code",
    async check(trial) {
      const chat = await trial.startWith("group");
      const { answers } = await asking(trial, chat);
      const status = await (await trial.system.get(trial.prompts[0]?.session ?? ""))?.status();
      await trial.say(chat, "!approve zzzzzz", { mention: true });
      await trial.sees(chat, "has expired");
      await trial.say(chat, `!deny ${status?.questions[0]?.id.slice(0, 6)}`, { mention: true });
      await trial.sees(chat, "the answer was false");
      assert.deepEqual(answers, [false]);
    },
  },
  {
    name: "takes a reply to a question as a refusal with its reason",
    needs: ["replies"],
    async check(trial) {
      const chat = await trial.startWith("direct");
      trial.script = async function* ({ question }) {
        const { answer, reason } = await question({ title: "make deploy" });
        yield `it was ${answer} because ${reason}`;
      };
      await trial.say(chat, "deploy");
      const { id } = await trial.sees(chat, "make deploy");
      await trial.outboxEmpties();
      await trial.say(chat, "it is Friday", { replyTo: id });
      await trial.sees(chat, "it was denied because it is Friday");
    },
  },
  {
    name: "asks a form one field at a time, by buttons where they fit and else by command",
    async check(trial) {
      const chat = await trial.startWith("direct");
      const choices = ["Staging", "Canary", "Production"].map((label) => ({ label, value: label.toLowerCase() }));
      trial.script = async function* ({ question }) {
        const { values } = await question({ message: "Deploy?", fields: [{ name: "to", choices }, { name: "note" }] });
        yield `going to ${values?.to} with ${values?.note}`;
      };
      const answer = async ({ text }: FakePost, words: string) =>
        trial.say(chat, `!answer ${/answer (\S+) TEXT/.exec(text)?.[1]} ${words}`, { mention: true });
      await trial.say(chat, "deploy", { mention: true });
      const first = await trial.sees(chat, "3. Production");
      if (first.buttons.some(({ label }) => label === "Canary")) await press(trial, first, "Canary");
      else await answer(first, "2");
      await answer(await trial.sees(chat, "2 of 2"), "great care");
      await trial.sees(chat, "going to canary with great care");
      await buttonsGo(trial, chat);
    },
  },
  {
    name: "refuses a question that nobody answers, and a late press authorises nothing",
    needs: ["buttons"],
    async check(trial) {
      const chat = await trial.startWith("group", {}, { timeouts: { permission: "4s" } });
      const { question, answers } = await asking(trial, chat);
      await trial.sees(chat, "the answer was false", 500);
      await buttonsGo(trial, chat);
      for (const label of ["Allow", "Allow"]) assert.match(await press(trial, question, label), /expired/);
      assert.deepEqual(answers, [false]);
    },
  },
  {
    name: "after a crash, takes the buttons away and says that the turn was interrupted",
    needs: ["buttons"],
    async check(trial) {
      const chat = await trial.startWith("group");
      const { question, answers } = await asking(trial, chat);
      await trial.outboxEmpties();
      await trial.crash();
      await trial.start();
      await trial.sees(chat, "Interrupted");
      await buttonsGo(trial, chat);
      assert.match(await press(trial, question, "Allow"), /expired/);
      assert.ok(!answers.includes(true));
      assert.equal(trial.prompts.length, 1);
    },
  },
  {
    name: "admits nobody without an allow list, and logs the id to add",
    async check(trial) {
      const chat = await trial.startWith("direct", { allow: undefined });
      await trial.say(chat, "let me in");
      const hint = `add "${trial.fake.users.owner}" to platforms.chat.allow`;
      await trial.until("the refusal in the log", () => trial.logs.some(({ message }) => message.includes(hint)));
      assert.deepEqual(await trial.system.list(), []);

      await trial.system.configure(trial.options());
      await trial.reaches("connected");
      await trial.roundTrip(await trial.fake.openChat("direct"), "admitted");
      assert.equal(trial.promptTexts.at(-1), "admitted");
    },
  },
];
