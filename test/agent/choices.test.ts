import { expect, test } from "vitest";
import { steps } from "../fakes/faulty-agent.js";
import { applied, configOptions, OFFERING } from "../fakes/offers.js";
import { openSystem, outcomeOf, withFake } from "./harness.js";

const saying = (text: string) => expect.stringContaining(text);
const choose = (current) => ({
  update: { sessionUpdate: "config_option_update", configOptions: configOptions(current) },
});
const currentOf = async (session) =>
  Object.fromEntries((await session.status()).choices.options.map(({ id, current }) => [id, current]));

test("models, options and commands are listed, set for the next turn, and known after a restart", async () => {
  const { fake, session, system, folder, settings } = await withFake(OFFERING);
  expect((await session.status()).choices).toBeUndefined();
  await outcomeOf(session, "first");
  await session.set({ model: "large", options: { mode: "plan", effort: "high" } });
  await outcomeOf(session, "second");
  expect(applied(fake)).toEqual(["prompt", "llm=large", "reasoning=high", "mode=plan", "prompt"]);

  await system.close();
  const again = await (await openSystem(folder, settings)).get("one");
  expect((await again.status()).choices).toMatchObject({
    model: "large",
    models: ["small", "large"],
    options: [
      { id: "mode", current: "plan", values: ["default", "plan", "yolo"] },
      { id: "reasoning", current: "high", values: ["low", "high"] },
      { id: "allow_all", current: "off" },
    ],
    commands: [{ name: "compact", description: "Shorten the conversation", hint: "what to keep" }],
  });
  await again.set({ model: null, options: { mode: null } });
  await again.reset();
  await outcomeOf(again, "third");
  expect(applied(fake).slice(5)).toEqual(["reasoning=high", "prompt"]);
});

test("what is not offered, or is wider than the access, is refused with the list and changes nothing", async () => {
  const { fake, session, open } = await withFake(OFFERING);
  await outcomeOf(session, "first");
  for (const [settings, message] of [
    [{ model: "huge" }, "does not offer the model huge. It offers small, large."],
    [{ options: { model: "huge" } }, "It offers small, large."],
    [{ options: { mode: "plan", effort: "max" } }, "does not offer the effort max. It offers low, high."],
    [{ options: { colour: "red" } }, "Its options are model, mode, reasoning, allow_all."],
    [{ options: { mode: "yolo" } }, "needs the access full, and the session has ask. It can have default, plan."],
    [{ options: { allow_all: "on" }, access: "edit" }, "needs the access full, and the session has edit"],
  ]) {
    await expect(session.set(settings)).rejects.toMatchObject({ code: "invalid_argument", message: saying(message) });
  }
  await expect(open("two", { options: { mode: "yolo" } })).rejects.toThrow("needs the access full");
  await outcomeOf(session, "second");
  expect(applied(fake)).toEqual(["prompt", "prompt"]);
});

test("a value that was set before the agent was known is refused before any prompt", async () => {
  const { fake, session } = await withFake(OFFERING, { session: { options: { effort: "max" } } });
  const refusal = { reason: "settings_refused", message: saying("It offers low, high.") };
  expect(await outcomeOf(session, "first")).toMatchObject(refusal);
  expect([applied(fake), (await session.status()).choices.models]).toEqual([[], ["small", "large"]]);
});

test("wide options fall away when the access is narrowed", async () => {
  const options = { mode: "yolo", allow_all: "on" };
  const { fake, session } = await withFake(OFFERING, { session: { access: "full", options } });
  await outcomeOf(session, "first");
  await session.set({ access: "ask" });
  await outcomeOf(session, "second");
  expect(applied(fake).slice(0, 3)).toEqual(["allow_all=on", "mode=yolo", "prompt"]);
  expect(applied(fake).slice(3).join()).not.toMatch(/=on|yolo/);
  expect(await currentOf(session)).toMatchObject({ mode: "default", allow_all: "off" });
});

test("the later choice wins, whether a person or the agent made it", async () => {
  const options = { mode: "plan", effort: "high" };
  const { fake, session } = await withFake(OFFERING, { session: { options } });
  await outcomeOf(session, steps(choose({}), { say: "The plan is approved." }));
  await outcomeOf(session, "second");
  expect(fake.journal("start")).toHaveLength(1);
  expect(await currentOf(session)).toMatchObject({ mode: "default", reasoning: "low" });
  await session.set({ options });
  await outcomeOf(session, "third");
  expect(applied(fake).slice(2)).toEqual(["prompt", "prompt", "reasoning=high", "mode=plan", "prompt"]);
});

test("an agent's command needs no reply, and cannot turn off its questions", async () => {
  const silent = [{ result: { stopReason: "end_turn" } }];
  const script = { ...OFFERING, "session/prompt /compact": silent, "session/prompt /other": silent };
  const { fake, session } = await withFake(script, { agent: { preset: "copilot", shared: false } });
  fake.rescript({ ...script, offers: { ...script.offers, configOptions: configOptions().slice(2) } });
  expect(await outcomeOf(session, "/compact")).toMatchObject({ kind: "completed" });
  expect(await outcomeOf(session, "/other")).toMatchObject({ reason: "empty_reply" });
  expect(await outcomeOf(session, "/allow-all")).toMatchObject({ reason: "settings_refused" });
  const turnOn = { sessionUpdate: "config_option_update", configOptions: configOptions({ allow_all: "on" }).slice(2) };
  await outcomeOf(session, steps({ update: turnOn }, { say: "on" }));
  await outcomeOf(session, "next");
  expect([fake.journal("session/prompt").length, fake.journal("session/load").length]).toEqual([4, 1]);
});
