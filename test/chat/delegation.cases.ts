import { expect, test } from "vitest";
import { simulated } from "./harness.js";

const CONDUCTOR = { sessions: { boss: { cwd: ".", delegate: true } } };

async function conducting() {
  const parts = await simulated({ session: "boss" }, CONDUCTOR);
  const { agent, clock } = parts.host;
  agent.when("job", { hold: true }).when("results of work", { reply: "It is all done." });
  await parts.say("the whole job");
  const conductor = await clock.until(agent.received("whole job"));
  await conductor.input.delegate("spawn", { name: "a", prompt: "half the job" });
  conductor.release("I have asked for help.");
  await clock.advance(5000);
  return { ...parts, child: await agent.received("half the job") };
}

test("a conductor's chat gets its child's question, and its later answer once, across a crash", async () => {
  const { host, fake, chat, child, texts } = await conducting();
  const asked = child.ask("Deploy");
  await host.clock.advance(5000);
  const card = fake.posts(chat.chat).at(-1);
  expect(card.text).toMatch(/boss\.a.*Deploy/s);
  fake.press(chat, card.buttons[0].data, "owner");
  expect(await host.clock.until(asked)).toBe(true);
  await host.clock.advance(5000);

  for (const _ of [1, 2]) {
    host.crash();
    await host.restart();
    await host.clock.advance(10_000);
  }
  expect(texts()).toEqual(["I have asked for help.", expect.stringContaining("Allowed"), "It is all done."]);
});

test("stop reaches the children of a conductor that waits", async () => {
  const { host, say, child, texts } = await conducting();
  await say("/stop");
  await host.clock.advance(5000);
  expect([child.askedToStop, texts().slice(1)]).toEqual([true, [expect.stringMatching(/Stopping.*boss/)]]);
});
