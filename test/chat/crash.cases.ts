import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ECHO_AGENT } from "../cli/home.js";
import { isFull } from "../sample.js";
import { homeWithPhone, kill } from "./daemon.js";

const [KILLS, EACH] = [Number(process.env.KILLS ?? 1), 10];

test.runIf(isFull)(
  "a daemon that is killed in the middle of a burst answers every message once and in order",
  async () => {
    const journal = (home) => join(home.root, "journal");
    const echo = (home) => ({ command: process.execPath, args: [ECHO_AGENT, "--journal", journal(home)] });
    const { home, fake, say, sees, posts } = await homeWithPhone((home) => ({ agents: { echo: echo(home) } }), {
      pace: 0,
    });
    const chats = [0, 1].map(() => ({ ...fake.openChat("direct"), said: [] }));
    const answered = () => chats.flatMap((chat) => posts(chat)).length;
    let count = 0;
    const prompt = (chat) => chat.said.push({ id: Number(say(chat, `n${++count};`)), text: `n${count};` });

    for (let round = 0; round < KILLS; round++) {
      const daemon = await home.serve();
      const enough = answered() + 3 + (round % 7);
      for (let each = 0; each < EACH; each++) chats.forEach(prompt);
      await expect.poll(answered, { interval: 4 }).toBeGreaterThanOrEqual(enough);
      await kill(daemon);
    }
    chats.forEach(prompt);
    await home.serve();
    for (const chat of chats) await sees(chat, chat.said.at(-1).text);

    const lines = readFileSync(journal(home), "utf8").trim().split("\n");
    const prompted = lines.map((line) => JSON.parse(line).text);
    const sends = fake.calls("sendMessage").map(({ body }) => body);
    let repeats = 0;
    for (const { chat, said } of chats) {
      const texts = said.map(({ text }) => text);
      expect(prompted.filter((text) => texts.includes(text))).toEqual(texts.filter((text) => prompted.includes(text)));
      const own = sends.filter(({ chat_id, text }) => String(chat_id) === chat && /^n\d+;$|Interrupted/.test(text));
      const distinct = own.filter((send, index) => JSON.stringify(send) !== JSON.stringify(own[index - 1]));
      const answers = distinct.map((send) => send.reply_parameters.message_id);
      expect(answers.filter((id, index) => id !== answers[index - 1])).toEqual(said.map(({ id }) => id));
      repeats += own.length - distinct.length;
    }
    expect(repeats).toBeLessThanOrEqual((await home.json("platforms"))[0].outbox.uncertain * KILLS);
    expect(fake.violations).toEqual([]);
  },
  60_000 * KILLS,
);
