import { expect, onTestFinished, test } from "vitest";
import { Trial } from "../../src/testing/platform-trial.js";
import { outcomeOf, subfolder } from "../agent/harness.js";
import { FakeSlack } from "../fakes/slack.js";
import { chosenAgents } from "./packages.js";
import { installation } from "./world.js";

/** A mode other than the one that the access `full` gets, and the sign of it in what the model is sent. */
const MODES = {
  claude: { usual: "default", other: "plan", sign: /Plan mode is active/ },
  codex: { usual: "agent-full-access", other: "read-only", sign: /`sandbox_mode` is `read-only`/ },
  copilot: { usual: "agent", other: "plan", sign: /\[\[PLAN\]\] ?\{\{|plan_mode/ },
  gemini: { usual: "default", other: "plan", sign: /Active Approval Mode: Plan/ },
  opencode: { usual: "build", other: "plan", sign: /Plan mode ACTIVE/i },
};
const HAS_EFFORT = ["claude", "codex"];
const COMMAND = { claude: "compact", codex: "compact", copilot: "compact", gemini: "about", opencode: "init" };

test.each(chosenAgents())("%s lists its choices, and takes a mode from the library and from chat", async (name) => {
  const { agent, model, folder } = await installation(name);
  const { usual, other, sign } = MODES[name];
  const cwd = subfolder(folder, "work");
  const trial = await Trial.create({ start: (clock) => FakeSlack.start(clock) });
  onTestFinished(() => trial.close());
  await trial.start({ cwd }, { agents: { agent: { ...agent, access: "full" } }, pool: { spare: false } });
  const showsMode = (tag: string) => sign.test(model.requestFor(tag).text);

  const session = await trial.system.session("one", { cwd });
  await outcomeOf(session, "{{say first}}");
  const { choices, usage } = await session.status();
  expect(choices.options).toContainEqual(
    expect.objectContaining({ id: "mode", current: usual, values: expect.arrayContaining([other]) }),
  );
  expect(choices.commands.map((command) => command.name)).toContain(COMMAND[name]);
  expect(choices.models.length > 0).toBe(name !== "copilot");
  expect(usage).toMatchObject({ totalTokens: 10 });
  await expect(session.set({ options: { mode: "none" } })).rejects.toThrow(other);
  await session.set({ options: { mode: other, ...(HAS_EFFORT.includes(name) && { effort: "low" }) } });
  expect(await outcomeOf(session, "{{say second}}")).toMatchObject({ kind: "completed" });
  expect([showsMode("first"), showsMode("second")]).toEqual([false, true]);
  if (HAS_EFFORT.includes(name)) expect(model.requestFor("second").text).toContain('"effort":"low"');

  const chat = await trial.fake.openChat("direct");
  await trial.say(chat, `!mode ${other}`);
  await trial.sees(chat, "uses the");
  await trial.say(chat, "{{say third}}");
  await expect.poll(() => trial.posts(chat, "answer-third"), { timeout: 50_000 }).not.toEqual([]);
  expect(showsMode("third")).toBe(true);
});
