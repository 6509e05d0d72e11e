import { stringify } from "smol-toml";
import { expect, onTestFinished } from "vitest";
import { createHome } from "../cli/home.js";
import { FakeTelegram } from "../fakes/telegram.js";

/** A state directory whose platform `phone` is a loopback Telegram. `more` gives the rest of the file. */
export async function homeWithPhone(more = (_home, _fake) => ({}), phone = {}) {
  const fake = await FakeTelegram.start();
  onTestFinished(() => fake.close());
  const home = createHome();
  const platforms = { phone: { ...fake.options, allow: [Number(fake.users.owner)], cwd: home.cwd, ...phone } };
  home.configure(stringify({ agents: { demo: { preset: "demo" } }, ...more(home, fake), platforms }));
  const posts = ({ chat }, words = "") => fake.posts(chat).filter(({ text }) => text.includes(words));
  return {
    ...{ home, fake, posts },
    say: (chat, text: string) => fake.say({ ...chat, from: fake.users.owner, text }),
    async sees(chat, words: string) {
      await expect.poll(() => posts(chat, words), { timeout: 50_000 }).not.toEqual([]);
      return posts(chat, words)[0];
    },
  };
}

export async function kill({ child, done }) {
  child.kill("SIGKILL");
  await done;
}
