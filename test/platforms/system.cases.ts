import { GatewayOpcodes } from "discord-api-types/v10";
import { expect, onTestFinished, test } from "vitest";
import { Trial } from "../../src/testing/platform-trial.js";
import { FAKES } from "./harness.js";

async function start(platform) {
  const trial = await Trial.create({ start: (clock) => FAKES[platform].start(clock) });
  onTestFinished(() => trial.close());
  await trial.start();
  return trial;
}

test.each([
  ["Slack", (fake) => fake.sendFrame({ type: "disconnect", reason: "refresh_requested" })],
  ["Discord", (fake) => fake.gateway.sendFrame({ op: GatewayOpcodes.Reconnect })],
])("a reconnect that %s asks for is no failure, and loses no message", async (platform, askToReconnect) => {
  const trial = await start(platform);
  const chat = trial.fake.openChat("direct");
  await trial.roundTrip(chat, "before");
  askToReconnect(trial.fake);
  await trial.roundTrip(chat, "meanwhile");
  const { fake } = trial;
  const greetings = () => fake.greetings ?? trial.logs.filter(({ message }) => message === "Connected").length;
  await expect.poll(() => [greetings(), fake.listeners()]).toEqual([2, 1]);
  await trial.roundTrip(chat, "after");
  expect(trial.promptTexts).toEqual(["before", "meanwhile", "after"]);
  expect(trial.logs.filter(({ level }) => level === "error" || level === "warn")).toEqual([]);
});

test.each(["Telegram", "Slack"])("a paste that %s's client split is one prompt, also in a group", async (platform) => {
  const trial = await start(platform);
  const chat = trial.fake.openChat("group");
  await trial.say(chat, "a".repeat(3900), { mention: true });
  await trial.say(chat, "the rest");
  await trial.until("a prompt", () => trial.prompts.length, 100);
  expect(trial.promptTexts).toEqual([expect.stringMatching(/^a{3900}\s*the rest$/)]);
});

test("a Telegram group that becomes a supergroup during a turn gets its answer, and keeps its session", async () => {
  const trial = await start("Telegram");
  const group = trial.fake.openChat("group");
  const supergroup = {};
  trial.script = async function* ({ prompt }) {
    supergroup.chat ??= trial.fake.migrate(group.chat);
    yield `echo ${prompt}`;
  };
  await trial.say(group, "before", { mention: true });
  await trial.until("the answer", () => trial.posts(supergroup, "echo before")[0], 100);
  await trial.roundTrip(supergroup, "after", { mention: true });
  expect(await trial.system.list()).toHaveLength(1);
});

test("a command in a Slack thread stops the turn whose question the thread hangs from", async () => {
  const trial = await start("Slack");
  const chat = trial.fake.openChat("group");
  trial.script = async function* ({ signal }) {
    yield "working";
    await new Promise((resolve) => signal.addEventListener("abort", resolve));
  };
  const thread = await trial.say(chat, "go", { mention: true });
  await trial.sees(chat, "working", 100);
  await trial.say({ ...chat, thread }, "!stop");
  await expect.poll(() => trial.prompts[0].signal.aborted).toBe(true);
  await trial.outboxEmpties();
  expect(trial.posts(chat).filter((post) => post.thread !== thread)).toEqual([]);
});

test.each(Object.keys(FAKES))(
  "a long answer that grows when rendered for %s arrives whole and inert",
  async (platform) => {
    const trial = await start(platform);
    const chat = trial.fake.openChat("direct");
    const words = Array.from({ length: 300 }, (_, index) => `w${index}x`);
    const rows = words.map((word, index) => `|${index % 20 ? "." : "wide ".repeat(8)}|${word}|`);
    const items = words.map((word) => `- **${word}** @some_person \`<!here>\``);
    trial.script = async function* () {
      yield ["|a|b|", "|-|-|", ...rows, "", ...items, "", "The end"].join("\n");
    };
    await trial.say(chat, "go");
    await trial.sees(chat, "The end", 100);
    await trial.outboxEmpties(100);
    expect(trial.posts(chat).flatMap(({ text }) => text.match(/w\d+x/g) ?? [])).toEqual([...words, ...words]);
    expect([trial.fake.violations, trial.posts(chat).filter(({ pinged }) => pinged)]).toEqual([[], []]);
  },
);
