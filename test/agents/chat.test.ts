import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { homeWithPhone, kill } from "../chat/daemon.js";
import { chosenAgents } from "./packages.js";
import { installation } from "./world.js";

test.each(chosenAgents())(
  "%s goes from a chat message through a button to a streamed reply, with a kill in between",
  async (name) => {
    const { agent, model } = await installation(name);
    const { home, fake, say, sees, posts } = await homeWithPhone(() => ({
      agents: { real: agent },
      pool: { spare: false },
    }));
    const chat = fake.openChat("direct");
    const made = (file: string) => existsSync(join(home.cwd, file));
    async function questionAbout(command: string) {
      const asked = () => posts(chat, command).find(({ buttons }) => buttons.length > 0);
      await expect.poll(asked, { timeout: 50_000 }).toBeDefined();
      const [post, { data }] = [asked(), asked().buttons[0]];
      return () => fake.press(post, data, fake.users.owner);
    }

    const first = await home.serve();
    say(chat, "{{say first}}");
    await sees(chat, "answer-first");
    say(chat, "{{run kept touch survived}}");
    const allowAfterKill = await questionAbout("touch survived");
    // Once the question is recorded as delivered, the next start knows which buttons are its own.
    await expect.poll(async () => (await home.json("platforms"))[0].outbox.pending).toBe(0);
    await kill(first);
    say(chat, "{{run second touch approved}}");

    await home.serve();
    allowAfterKill();
    await sees(chat, "answer-kept");
    const allow = await questionAbout("touch approved");
    allowAfterKill();
    await expect.poll(() => fake.pressAnswers()[1]).toContain("expired");
    expect(made("approved")).toBe(false);
    allow();
    await sees(chat, "answer-second");
    expect([made("survived"), made("approved")]).toEqual([true, true]);
    expect(model.requestFor("second").orders).toContain("first");

    say(chat, "{{slow third}}");
    const streamed = await sees(chat, "answer-third");
    await expect.poll(() => streamed.edits).toBeGreaterThan(1);
    say(chat, "/stop");
    await expect.poll(() => streamed.text).toContain("Cancelled");
    expect(posts(chat, "answer-").map(({ text }) => /answer-\w+/.exec(text)[0])).toEqual([
      "answer-first",
      "answer-kept",
      "answer-second",
      "answer-third",
    ]);
    expect([posts(chat).flatMap(({ buttons }) => buttons), fake.violations]).toEqual([[], []]);
  },
  180_000,
);
