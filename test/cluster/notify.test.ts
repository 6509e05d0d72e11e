import { expect, test } from "vitest";
import { MemoryPlatform } from "../chat/memory.js";
import { loseMessages } from "./postgres.js";
import { startPair, usePostgres } from "./systems.js";

const postgres = usePostgres();
const PHONE = "direct-phone";

test("another node's question and outcome are told once, through lost events and a change of leader", async () => {
  const fake = new MemoryPlatform(Date);
  const { url, a, b } = await startPair(postgres, {
    platforms: { phone: { ...fake.options, owners: ["owner"] } },
    notify: { platform: "phone", chat: PHONE, after: 0 },
  });
  const texts = () => fake.posts(PHONE).map(({ text }) => text);
  const desk = await b.system.session("desk", { cwd: "/", node: "b" });
  await (await (await a.system.get("desk")).send("watched from the other node")).outcome;
  b.agent.when("work", { hold: true });
  await desk.send("work");
  const run = await b.agent.received("work");

  const stopListening = loseMessages(url);
  await stopListening();
  const answer = run.ask("Delete it");
  await expect.poll(texts).toEqual([expect.stringContaining("Delete it")]);

  await a.system.close();
  await expect.poll(async () => (await b.system.platforms.list().catch(() => []))[0]?.state).toBe("connected");
  const [card] = fake.posts(PHONE);
  fake.press(card, card.buttons[0].data, "owner");
  expect(await answer).toBe(true);
  run.release();
  // Later than whatever else was still marked, so the list is complete.
  await expect.poll(() => texts().join()).toContain("finished");
  await desk.send("last");
  await expect.poll(() => texts().join()).toContain("echo: last");
  expect(texts()).toEqual([
    "✅ Allowed: `Delete it` (`desk`)",
    expect.stringContaining("echo: work"),
    expect.stringContaining("echo: last"),
  ]);
});
