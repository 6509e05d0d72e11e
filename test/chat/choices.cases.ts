import { expect, onTestFinished, test } from "vitest";
import { Trial } from "../../src/testing/platform-trial.js";
import { scratch } from "../agent/harness.js";
import { fakeAgent, steps } from "../fakes/faulty-agent.js";
import { applied, OFFERING } from "../fakes/offers.js";
import { FakeSlack } from "../fakes/slack.js";

test("on Slack, choices are listed and set, totals are shown, and !compact is the agent's command", async () => {
  const cwd = scratch();
  const agent = fakeAgent(cwd, OFFERING);
  const trial = await Trial.create({ start: (clock) => FakeSlack.start(clock) });
  onTestFinished(() => trial.close());
  await trial.start({ cwd }, { agents: { agent: agent.options } });
  const chat = await trial.fake.openChat("direct");
  async function ask(text: string) {
    const before = trial.posts(chat).length;
    await trial.say(chat, text);
    return (
      await trial.until("an answer", () =>
        trial
          .posts(chat)
          .slice(before)
          // Neither a notice of the queue nor a preview.
          .find((post) => !/^⏳|…$/u.test(post.text)),
      )
    ).text;
  }
  const used = { sessionUpdate: "usage_update", used: 80, size: 1000, cost: { amount: 0.42, currency: "USD" } };
  await ask(steps({ update: used }, { say: "spent" }));
  expect(await ask("!status")).toContain("0.42 USD, context 8% full");
  expect(await ask("!set")).toMatch(/model.* is .*small[\s\S]*reasoning[\s\S]*!compact/);
  expect(await ask("!mode")).toMatch(/mode.*default.*It offers .*default, plan, yolo/);
  expect(await ask("!mode yolo")).toContain("It can have default, plan");
  expect(await ask("!model huge")).toContain("It offers small, large");
  expect(await ask("!mode plan")).toMatch(/uses the .*mode.*plan/);
  expect(await ask("!set effort high")).toMatch(/uses the .*effort.*high/);
  await ask("!Compact the tests");
  await ask("!important is no command");
  expect(applied(agent)).toEqual(["prompt", "reasoning=high", "mode=plan", "prompt", "prompt"]);
  const prompts = agent.journal("session/prompt").map(({ params }) => params.prompt[0].text);
  expect(prompts.slice(1)).toEqual(["/compact the tests", "!important is no command"]);
});
