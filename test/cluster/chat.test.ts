import { expect, test } from "vitest";
import { MemoryPlatform } from "../chat/memory.js";
import { loseMessages } from "./postgres.js";
import { startPair, usePostgres } from "./systems.js";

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
