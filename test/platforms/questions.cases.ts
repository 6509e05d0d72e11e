import { expect, onTestFinished, test } from "vitest";
import { Trial } from "../../src/testing/platform-trial.js";
import { FAKES } from "./harness.js";

async function asking(platform, request) {
  const trial = await Trial.create({ start: (clock) => FAKES[platform].start(clock) });
  onTestFinished(() => trial.close());
  await trial.start();
  const chat = trial.fake.openChat("direct");
  trial.script = async function* ({ ask }) {
    yield `the answer was ${await ask(request)}`;
  };
  await trial.say(chat, "go");
  const last = await trial.until("buttons", () => trial.posts(chat).find(({ buttons }) => buttons.length), 100);
  return { trial, chat, last };
}

test.each(Object.keys(FAKES))("%s shows all of a long question, inertly, before its buttons", async (platform) => {
  const words = (letter) => Array.from({ length: 700 }, (_, index) => `${letter}${index}x`);
  const fences = `${"`".repeat(25)}\n${"~".repeat(25)}\n`;
  const { trial, chat, last } = await asking(platform, {
    title: "db: query",
    cwd: "/else\u202ewhere",
    detail: `${fences}${words("p").join("\n")}\n[shown](https://example.com/hidden) <!here> @everyone`,
    input: { sql: words("i").join(" "), note: "a\u{e0041}\u200b" },
    diff: words("d").join("\n+    "),
  });
  const posts = trial.posts(chat).filter(({ text }) => text !== "…");
  const shown = posts.map(({ text }) => text).join("\n");
  expect(shown.match(/[pid]\d+x/g)).toEqual([..."pid"].flatMap(words));
  for (const part of ["/else\\u202ewhere", "a\\u{e0041}\\u200b", "[shown](https://example.com/hidden)"])
    expect(shown).toContain(part);
  expect(last).toBe(posts.at(-1));
  expect([trial.fake.violations, posts.filter(({ pinged }) => pinged)]).toEqual([[], []]);
});

test("a question that is too long for a chat can only be denied there", async () => {
  const { trial, chat, last } = await asking("Telegram", { title: "Write", detail: "x".repeat(200_001) });
  expect(last).toMatchObject({ text: expect.stringContaining("holdfast status"), buttons: [{ label: "Deny" }] });
  const [{ data }] = last.buttons;
  await trial.say(chat, `/approve ${data.split(":")[1]}`);
  await trial.until("the refusal", () => trial.posts(chat, "cannot be allowed here")[1], 100);
  trial.fake.press(last, data, trial.fake.users.owner);
  await trial.sees(chat, "the answer was false", 100);
});

async function questioning(platform, request, kind = "direct") {
  const trial = await Trial.create({ start: (clock) => FAKES[platform].start(clock) });
  onTestFinished(() => trial.close());
  await trial.start();
  const chat = trial.fake.openChat(kind);
  const answers = [];
  trial.script = async function* ({ question, prompt }) {
    if (/go$/m.test(prompt)) answers.push(await question(request));
    yield `done ${answers.length}`;
  };
  await trial.say(chat, "go", { mention: true });
  async function card(words: string) {
    const post = await trial.until(words, () => trial.posts(chat, words).find(({ buttons }) => buttons.length), 100);
    await trial.outboxEmpties(100);
    const { buttons } = post;
    const press = (label) =>
      trial.fake.press(post, buttons.find((it) => it.label === label).data, trial.fake.users.owner);
    const reply = (text, more = {}) => trial.say(chat, text, { replyTo: post.id, ...more });
    return { post, labels: buttons.map(({ label }) => label), press, reply };
  }
  return { trial, chat, card, answers, sees: (words) => trial.sees(chat, words, 100) };
}

test.each(Object.keys(FAKES))("%s has a button for each of the agent's options", async (platform) => {
  const options = ["Staging", "Canary", "Production"].map((label) => ({
    id: `to-${label}`,
    label,
    kind: "allow_once",
  }));
  const { card, answers, sees } = await questioning(platform, { title: "Deploy", options });
  const { labels, press, reply, post } = await card("Deploy");
  expect(labels).toEqual(["Staging", "Canary", "Production", "Deny"]);
  await reply("yes");
  await sees("still open");
  press("Canary");
  await sees("done 1");
  expect(answers).toEqual([{ answer: "allowed", option: "to-Canary" }]);
  await expect.poll(() => post.text).toMatch(/Allowed.*Deploy.*Canary/);
});

test("a form takes presses and replies, checks each, and keeps a secret out of the chat", async () => {
  const choices = ["red", "green", "blue"].map((value) => ({ value, label: value }));
  const fields = [
    { name: "sure", type: "boolean", required: true },
    { name: "count", type: "integer", min: 1, required: true },
    { name: "colours", type: "array", choices },
    { name: "shade", choices, other: { field: "own" } },
    { name: "own" },
    { name: "note" },
    { name: "token", secret: true },
  ];
  const { trial, chat, card, answers, sees } = await questioning("Telegram", { message: "Paint?", fields }, "group");
  const first = await card("1 of 6");
  expect(first.labels).toEqual(["Yes", "No", "Decline"]);
  first.press("No");
  const count = await card("2 of 6");
  first.press("Yes");
  await count.reply("7", { from: trial.fake.users.stranger });
  await count.reply("0");
  await sees("at least 1");
  await count.reply("3");
  await (await card("3 of 6")).reply("Blue, 1");
  await (await card("4 of 6")).reply("a warm grey");
  (await card("5 of 6")).press("Skip");
  await (await card("6 of 6")).reply("hunter2-hunter2");
  await sees("done 1");
  const values = { sure: false, count: 3, colours: ["blue", "red"], own: "a warm grey", token: "hunter2-hunter2" };
  expect(answers).toEqual([{ answer: "answered", values }]);
  expect(trial.fake.pressAnswers()).toEqual(["Noted.", expect.stringContaining("expired"), "Noted."]);
  expect(trial.posts(chat, "Noted")).toEqual([]);
  expect([trial.posts(chat, "hunter2"), trial.fake.violations]).toEqual([[], []]);
});

test.each(Object.keys(FAKES))(
  "%s shows an address whole, and a reply after the answer is a prompt",
  async (platform) => {
    const url = "https://example.com/sign_in?a=1&b=_2_";
    const { trial, card, answers, sees } = await questioning(platform, { message: "Sign in", url });
    const { post, press, reply } = await card("Sign in");
    expect(post.text).toContain(url);
    press("Done");
    await sees("done 1");
    await reply("thanks");
    await trial.until("the prompt", () => trial.prompts[1], 100);
    expect(answers).toEqual([{ answer: "answered" }]);
  },
);

test("in a Slack thread, where no message can be replied to, the next words answer", async () => {
  const { trial, chat, card, answers, sees } = await questioning("Slack", { title: "Deploy" }, "thread");
  await card("Deploy");
  await trial.say(chat, "not today");
  await sees("done 1");
  expect(answers).toEqual([{ answer: "denied", reason: "not today" }]);
});

test("a chat allows a request for the session, lists it and takes it back", async () => {
  const { trial, chat, card, sees } = await questioning("Telegram", { title: "Deploy" });
  const { labels, press } = await card("Deploy");
  expect(labels).toEqual(["Allow", "Allow for this session", "Deny"]);
  press("Allow for this session");
  await sees("done 1");
  await trial.say(chat, "go");
  await sees("done 2");
  await trial.say(chat, "/status");
  await sees("Allowed for this session, as");
  await trial.say(chat, "/forget");
  await sees("will ask again");
  await trial.say(chat, "go");
  (await card("Deploy")).press("Deny");
  await sees("done 3");
});
