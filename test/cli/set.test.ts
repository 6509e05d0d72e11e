import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { fakeAgent, steps } from "../fakes/faulty-agent.js";
import { applied, OFFERING } from "../fakes/offers.js";
import { createHome } from "./home.js";

test("choices are set by flags and by `set`, totals are shown, and a script gets the answer alone", async () => {
  const home = createHome();
  const fake = fakeAgent(home.root, OFFERING);
  home.configure(stringify({ agents: { fake: fake.options } }));
  await home.serve();
  const work = steps(
    { say: "I will look." },
    { update: { sessionUpdate: "tool_call", toolCallId: "1", title: "Look", status: "completed" } },
    { update: { sessionUpdate: "usage_update", used: 80, size: 1000, cost: { amount: 0.42, currency: "USD" } } },
    { say: "42" },
    { result: { stopReason: "end_turn", usage: { inputTokens: 12_000, outputTokens: 345 } } },
  );
  const sent = await home.run("send", "s", work, "--answer", "--model", "large", "--effort", "high", "-o", "mode=plan");
  expect(sent).toMatchObject({ code: 0, stdout: "42\n" });
  expect(applied(fake)).toEqual(["llm=large", "reasoning=high", "mode=plan", "prompt"]);

  const [listing, status, list, refused, unsent] = await Promise.all([
    home.run("set", "s"),
    home.run("status", "s"),
    home.run("list"),
    home.run("set", "s", "mode=yolo"),
    home.run("send", "s", "never", "--effort", "max"),
  ]);
  expect(listing.stdout).toMatch(
    /model +large +small, large\nmode +plan +default, plan, yolo[\s\S]*\/compact +Shorten/,
  );
  expect(status.stdout).toMatch(/mode +plan[\s\S]*usage +12.3k tokens, 0.42 USD, context 8% full/);
  expect(list.stdout).toMatch(/TOKENS +COST +CONTEXT[\s\S]*12.3k +0.42 USD +8%/);
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("It can have default, plan.") });
  expect(unsent).toMatchObject({ code: 2, stderr: expect.stringContaining("It offers low, high.") });
  expect((await home.run("set", "s", "mode=yolo", "effort=", "--access", "full")).stdout).toMatch(/mode +yolo/);
  expect(fake.journal("session/prompt")).toHaveLength(1);
});
