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
  expect(last.text).toContain("d699x");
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
