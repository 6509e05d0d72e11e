import { setTimeout as delay, setImmediate as tick } from "node:timers/promises";
import { createSystem } from "#dist/src/index.js";
import { MemoryPlatform } from "../chat/memory.js";
import { timed } from "./measure.js";
import { against, apart, detail, figure, QUICK, type Section, scratch } from "./section.js";

const [MESSAGES, CHATS] = QUICK ? [1000, 20] : [10_000, 200];

/** A store on disk, with an adapter and an agent that take no time, so that what is measured is Holdfast's. */
async function open() {
  const platform = new MemoryPlatform(Date);
  const prompts = [];
  async function* run({ prompt }) {
    prompts.push(prompt);
    yield prompt;
  }
  const platforms = { chat: { adapter: platform.adapter, allow: ["owner"] } };
  const system = await createSystem({ stateDir: scratch(), agents: { echo: { run } }, platforms });
  while (platform.listeners() === 0) await tick();
  return { platform, system, prompts };
}

export async function latency(count: number) {
  const { platform, system } = await open();
  const chat = platform.openChat("direct");
  const samples = [];
  for (let index = -100; index < count; index++) {
    const [sample, began] = [{}, performance.now()];
    await new Promise<void>((resolve) => {
      platform.onCall = (method) => {
        sample.first ??= performance.now() - began;
        sample.reply = performance.now() - began;
        if (method === "send") resolve();
      };
      platform.say({ ...chat, from: "owner", text: `n${index}` });
    });
    // The first hundred warm it up, and no message shares a commit with the one before.
    if (index >= 0) samples.push(sample);
    await delay(2);
  }
  await system.close();
  const percentiles = (field: string) => {
    const sorted = samples.map((sample) => sample[field]).sort((a, b) => a - b);
    return [0.5, 0.99].map((share) => sorted[Math.floor(share * sorted.length)]);
  };
  return { first: percentiles("first"), reply: percentiles("reply") };
}

export async function burst(messages: number, count: number) {
  const { platform, system, prompts } = await open();
  const chats = Array.from({ length: count }, () => platform.openChat("direct"));
  const each = Array.from({ length: messages / count }, (_, index) => index);
  const replies = ({ chat }) => platform.posts(chat).flatMap(({ text }) => (text.startsWith(`${chat} `) ? text : []));
  const time = await timed(async () => {
    for (const index of each)
      for (const to of chats) platform.say({ ...to, from: "owner", text: `${to.chat} ${index}` });
    const giveUp = Date.now() + 300_000;
    while (chats.some((chat) => replies(chat).length < each.length) && Date.now() < giveUp) await delay(50);
  });
  await system.close();
  const isWrong = ({ chat }, seen: string[]) => seen.join() !== each.map((index) => `${chat} ${index}`).join();
  const promptsOf = ({ chat }) => prompts.filter((prompt) => prompt.startsWith(`${chat} `));
  const wrong = chats.filter((chat) => isWrong(chat, promptsOf(chat)) || isWrong(chat, replies(chat))).length;
  return { ...time, wrong };
}

export const chat: Section = {
  name: "chat",
  title: "Chat",
  run() {
    const { first, reply } = apart(import.meta.url, "latency", [QUICK ? 200 : 2000]);
    const { wall, cpu, wrong } = apart(import.meta.url, "burst", [MESSAGES, CHATS]);
    const subject = `${figure(MESSAGES)} messages in ${CHATS} chats`;
    return [
      ["Measure", "Result", "Target"],
      detail(["Message to first outgoing call, median, ms", first[0], ""]),
      ["Message to first outgoing call, 99th percentile, ms", first[1], against("under 10", first[1] < 10)],
      ["Message to its reply being sent, median, ms", reply[0], ""],
      detail(["Message to its reply being sent, 99th percentile, ms", reply[1], ""]),
      detail([`${subject}, until the last reply, s`, wall / 1000, ""]),
      [`${subject}, CPU per message, ms`, cpu / MESSAGES, ""],
      detail(["Chats with a prompt or reply lost, doubled or reordered", wrong, against("none", wrong === 0)]),
    ];
  },
};
