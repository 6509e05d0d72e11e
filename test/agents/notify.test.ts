import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { expect, onTestFinished, test } from "vitest";
import { kill } from "../chat/daemon.js";
import { createHome } from "../cli/home.js";
import { FakeTelegram } from "../fakes/telegram.js";
import { chosenAgents } from "./packages.js";
import { installation } from "./world.js";

test.each(chosenAgents().slice(0, 1))(
  "%s is begun in a terminal, and approved, read and continued on the phone, with a kill in between",
  async (name) => {
    const { agent } = await installation(name);
    const fake = await FakeTelegram.start();
    onTestFinished(() => fake.close());
    const home = createHome();
    const { chat } = fake.openChat("direct");
    const from = fake.users.owner;
    const phone = { ...fake.options, owners: [from], projects: ["~/work"], pace: 0 };
    const notify = { platform: "phone", chat, after: "1s" };
    home.configure(stringify({ agents: { real: agent }, pool: { spare: false }, platforms: { phone }, notify }));
    const posts = (words: string) => fake.posts(chat).filter(({ text }) => text.includes(words));
    async function sees(words: string) {
      await expect.poll(() => posts(words), { timeout: 60_000 }).not.toEqual([]);
      await expect.poll(async () => (await home.http.get("/v1/platforms")).body[0].outbox.pending).toBe(0);
      return posts(words)[0];
    }

    const first = await home.serve();
    await home.run("send", "api", "{{say watched}}");
    // The order is past the part of the prompt that a reply quotes, or the model would follow it again.
    const task =
      "Upgrade the database driver to its newest release, mend whatever that breaks, and run all of the tests.";
    const sending = home.start("send", "api", task, "{{run left touch approved}}");
    sending.child.stdin.end();
    const card = await sees("touch approved");
    await kill(first);
    await home.serve();
    fake.say({ chat, from, text: "/sessions" });
    await sees("api: ");
    fake.press(card, card.buttons[0].data, from);
    expect(await sending.done).toMatchObject({ code: 0, stderr: expect.stringMatching(/allowed by \d+ on phone/) });
    const outcome = await sees("answer-left");
    expect(existsSync(join(home.cwd, "approved"))).toBe(true);

    fake.say({ chat, from, text: "{{say replied}}", replyTo: outcome.id });
    await sees("answer-replied");
    const closed = home.start("send", "api", "{{brief closed}}");
    closed.child.stdin.end();
    await closed.shows("answer-closed");
    closed.child.kill("SIGHUP");
    await sees("answer-closed");

    mkdirSync(join(home.cwd, "shop"));
    fake.say({ chat, from, text: "/use shop" });
    await sees("the new session");
    expect(await home.json("status", "shop")).toMatchObject({ cwd: join(home.cwd, "shop") });
    expect(posts("answer-").map(({ text }) => /answer-\w+/.exec(text)[0])).toEqual([
      "answer-left",
      "answer-replied",
      "answer-closed",
    ]);
    expect([posts("Allowed"), posts("asks for permission:"), fake.violations]).toEqual([[card], [], []]);
  },
  180_000,
);
