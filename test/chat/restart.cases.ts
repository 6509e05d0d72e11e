import { expect, test } from "vitest";
import { simulated } from "./harness.js";

test("a question that outlives the chat keeps its one card, whose buttons work", async () => {
  const { host, fake, chat, say } = await simulated();
  host.agent.when("deploy", { ask: "Deploy" });
  await say("deploy");
  await host.clock.advance(5000);
  const cards = () => fake.posts(chat.chat).filter(({ text }) => text.includes("Deploy"));
  const [{ buttons }] = cards();

  host.fail("chat");
  await host.clock.advance(10_000);
  expect(cards()).toMatchObject([{ buttons }]);
  fake.press(chat, buttons[0].data, "owner");
  await host.clock.advance(5000);
  expect(fake.answers).toEqual(["Allowed."]);
  expect(cards()).toMatchObject([{ text: expect.stringContaining("Allowed") }]);
  expect(cards()[0].buttons ?? []).toEqual([]);
});

test.each(["crash", "stop"])("after a %s, the chat gets the answer of the turn that carries on", async (how) => {
  const { host, say, texts } = await simulated();
  await host.restart({ agents: { scripted: { run: host.agent.run, afterInterruption: "continue" } } });
  host.agent.when("long", { hold: true, stubborn: true }).when("carry on", { reply: "finished" });
  await say("long");
  await host.clock.until(host.agent.received("long"));
  await host[how]();
  await host.restart();
  await host.clock.advance(10_000);
  expect(texts()).toEqual([expect.stringMatching(/Interrupted.*asked to carry on/), "finished"]);
});
