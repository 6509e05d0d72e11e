import { expect, onTestFinished, test } from "vitest";
import { Trial } from "../../src/testing/platform-trial.js";
import { FakeBand } from "../fakes/band.js";
import { FAKES } from "./harness.js";

async function away(Fake) {
  const trial = await Trial.create({ start: (clock) => Fake.start(clock) });
  onTestFinished(() => trial.close());
  const chat = trial.fake.openChat("direct");
  await trial.start({ owners: [trial.fake.users.owner] }, { notify: { platform: "chat", ...chat, after: 0 } });
  trial.script = async function* ({ prompt, ask, question }) {
    if (prompt !== "go") return yield `echo ${prompt.split("\n")[0]}`;
    const isApproved = await ask({ title: "Approve the plan", kind: "switch_mode", detail: "1. Drop the table" });
    const fields = ["Where", "When"].map((name) => ({ name, type: "string", required: true }));
    yield JSON.stringify([isApproved, await question({ message: "Details, please", fields })]);
  };
  const desk = await trial.system.session("desk");
  await desk.send("go");
  async function sees(words: string) {
    const post = await trial.sees(chat, words, 100);
    await trial.outboxEmpties(100);
    return post;
  }
  return { trial, chat, desk, sees };
}

test.each(Object.keys(FAKES))("%s takes a plan, a form and a reply for a session at the desk", async (platform) => {
  const { trial, chat, desk, sees } = await away(FAKES[platform]);
  const reply = ({ id }, text: string) =>
    trial.say(chat, text, platform === "Slack" ? { thread: id } : { replyTo: id });
  const plan = await sees("Drop the table");
  trial.fake.press(plan, plan.buttons[0].data, trial.fake.users.owner);
  await reply(await sees("(1 of 2)"), "staging");
  await reply(await sees("(2 of 2)"), "now");
  const outcome = await sees("finished");
  expect(outcome.text).toMatch(/true.*"Where":"staging","When":"now"/);
  await reply(outcome, "thanks");
  await sees("echo thanks");
  expect([(await desk.turns()).length, trial.fake.violations]).toEqual([2, []]);
  expect(trial.posts(chat).flatMap(({ buttons }) => buttons)).toEqual([]);
});

test("Band, which has neither buttons nor replies, takes commands and a name, and hears of other answers", async () => {
  const { trial, chat, desk, sees } = await away(FakeBand);
  const [approval] = /\/approve \w+/.exec((await sees("Drop the table")).text);
  await trial.say(chat, approval);
  await sees("(1 of 2)");
  await desk.answer((await desk.status()).questions[0].id, { Where: "staging", When: "now" });
  await sees("Answered");
  await sees("finished");
  await trial.say(chat, "desk: thanks");
  await sees("echo thanks");
  expect([(await desk.turns()).length, trial.fake.violations]).toEqual([2, []]);
});
