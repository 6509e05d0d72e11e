import { stringify } from "smol-toml";
import { expect, onTestFinished, test } from "vitest";
import { FakeDiscord } from "../fakes/discord.js";
import { FakeSlack } from "../fakes/slack.js";
import { createHome } from "./home.js";

// The other tests of these two platforms run the sources, with the libraries as they are installed.
test("the built daemon answers on Slack and on Discord", async () => {
  const fakes = await Promise.all([FakeSlack.start(), FakeDiscord.start()]);
  for (const fake of fakes) onTestFinished(() => fake.close());
  const home = createHome();
  const platforms = fakes.map(({ options, users }) => [
    options.type,
    { ...options, allow: [users.owner], cwd: home.cwd },
  ]);
  home.configure(stringify({ agents: { demo: { preset: "demo" } }, platforms: Object.fromEntries(platforms) }));
  await home.serve();

  for (const fake of fakes) {
    await expect.poll(() => fake.listeners()).toBe(1);
    const chat = fake.openChat("direct");
    await fake.say({ ...chat, from: fake.users.owner, text: "hello" });
    await expect.poll(() => fake.posts(chat.chat).map(({ text }) => text)).toContain("You said: hello");
  }
});
