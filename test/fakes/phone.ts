import { expect, onTestFinished } from "vitest";
import { FakeTelegram } from "./telegram.js";

/** An owner's chat on a loopback Telegram. `options(cwd)` configures it as the platform `phone`, and for `[notify]`. */
export async function openPhone() {
  const fake = await FakeTelegram.start();
  onTestFinished(() => fake.close());
  const { chat } = fake.openChat("direct");
  const from = fake.users.owner;
  const texts = () => fake.posts(chat).map(({ text }) => text);
  return {
    ...{ fake, texts, target: { platform: "phone", chat } },
    options: (cwd: string) => ({
      platforms: { phone: { ...fake.options, owners: [from], cwd, pace: 0 } },
      notify: { platform: "phone", chat, after: 0 },
    }),
    say: (text: string, replyTo?: string) => fake.say({ chat, from, text, replyTo }),
    allow: (card) => fake.press(card, card.buttons[0].data, from),
    /** Also waits until `home` has stored the delivery, since a stop before that may repeat a message. */
    async sees(words: string, home?) {
      await expect.poll(() => texts().join("\n"), { timeout: 90_000 }).toContain(words);
      if (home) await expect.poll(async () => (await home.http.get("/v1/platforms")).body[0]?.outbox.pending).toBe(0);
      return fake.posts(chat).find(({ text }) => text.includes(words));
    },
  };
}
