import { expect, onTestFinished, test } from "vitest";
import { MemoryPlatform } from "../chat/memory.js";
import { loseMessages } from "./postgres.js";
import { startProxy } from "./proxy.js";
import { startNode, startPair, usePostgres } from "./systems.js";

const postgres = usePostgres();

test.each(["in a turn", "between turns"])(
  "a question %s and its ending reach the chat even if their events are lost",
  async (when) => {
    const fake = new MemoryPlatform(Date);
    const { url, b } = await startPair(postgres, {
      sessions: { ops: { cwd: "/", node: "b" } },
      platforms: { phone: { ...fake.options, allow: ["owner"], session: "ops" } },
    });
    const chat = fake.openChat("direct");
    const questions = () => fake.posts(chat.chat).filter(({ text }) => text.includes("Delete it"));
    const stopListening = loseMessages(url);
    b.agent.when("hold", { hold: true });
    fake.say({ ...chat, from: "owner", text: "hold" });
    const turn = await b.agent.received("hold");
    if (when === "between turns") {
      turn.release();
      await expect.poll(() => fake.posts(chat.chat)).toHaveLength(1);
    }

    await stopListening();
    const answer = turn.ask("Delete it");
    await expect.poll(questions).toHaveLength(1);
    const [question] = questions();
    // The answer is a call from `a` to `b`, and one that nobody hears is refused.
    await stopListening.bothListen();
    fake.press(question, question.buttons[0].data, "owner");
    expect(await answer).toBe(true);

    void turn.ask("Delete it again");
    await expect.poll(questions).toHaveLength(2);
    const session = await b.system.get("ops");
    const [{ id }] = (await session.status()).questions;
    await stopListening();
    await session.deny(id);
    await expect
      .poll(() => questions().map(({ text, buttons }) => [text, buttons]))
      .toEqual([
        ["✅ Allowed: `Delete it`", []],
        [expect.stringMatching(/No longer asked|Denied/), []],
      ]);
  },
);

test("a chat's prompts are accepted without an answer from their session's home", async () => {
  const fake = new MemoryPlatform(Date);
  const url = await postgres.createDatabase();
  const platforms = { phone: { ...fake.options, allow: ["owner"], cwd: "/" } };
  const a = await startNode(url, "a", { platforms });
  const chat = fake.openChat("direct");
  fake.say({ ...chat, from: "owner", text: "first" });
  await expect.poll(() => fake.posts(chat.chat)).toHaveLength(1);
  const proxy = await startProxy(url);
  await startNode(proxy.url, "b", { platforms });
  onTestFinished(proxy.close);
  const [{ name }] = await a.system.list();
  await a.system.move(name, { node: "b" });
  const session = await a.system.get(name);

  proxy.swallow();
  for (let prompt = 0; prompt < 5; prompt++) fake.say({ ...chat, from: "owner", text: `${prompt}` });
  // Each call to the silent home would take three seconds.
  await expect.poll(() => session.turns(), { timeout: 10_000 }).toHaveLength(6);
});
