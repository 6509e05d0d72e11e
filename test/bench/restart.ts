import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as pause } from "node:timers/promises";
import { fakeAgent, steps } from "../fakes/faulty-agent.js";
import { configure, HOLDFAST, runIn } from "./daemon.js";
import { median } from "./measure.js";
import { against, apart, QUICK, type Section, scratch } from "./section.js";

const TURNS = 20;
const RESTARTS = QUICK ? 1 : 5;
/** Each agent says the next number this often, in milliseconds. */
const EVERY = 50;

/** A waiting `holdfast send`, and the longest time for which it has printed nothing since `gap` was reset. */
function watch(home: string, name: string) {
  const env = { PATH: process.env.PATH, HOME: home, HOLDFAST_HOME: home };
  const words = [HOLDFAST, "send", name, steps({ count: EVERY })];
  const child = spawn(process.execPath, words, { cwd: home, env, stdio: ["ignore", "pipe", "ignore"] });
  const stream = { text: "", gap: 0, heardAt: 0, done: once(child, "close") };
  child.stdout.on("data", (text) => {
    stream.gap = Math.max(stream.gap, performance.now() - stream.heardAt);
    stream.heardAt = performance.now();
    stream.text += text;
  });
  return stream;
}

export async function measure() {
  const home = scratch();
  const holdfast = (...args: string[]) => runIn(home, HOLDFAST, ...args);
  const agent = fakeAgent(home, { hold: [{ wait: "script" }] });
  configure(home, { agents: { counting: agent.options }, timeouts: { handover: "1m" } });
  await holdfast("send", "s0", "start");
  try {
    const streams = Array.from({ length: TURNS }, (_, index) => watch(home, `s${index}`));
    async function allFlow() {
      const since = performance.now();
      while (streams.some(({ heardAt }) => heardAt < since)) {
        if (performance.now() - since > 60_000) throw new Error("A stream has stopped.");
        await pause(EVERY);
      }
    }
    const gaps = [];
    for (let round = 0; round < RESTARTS; round++) {
      await allFlow();
      await pause(1000);
      for (const stream of streams) stream.gap = 0;
      await holdfast("restart", "--daemon");
      await allFlow();
      gaps.push(Math.max(...streams.map(({ gap }) => gap)));
    }
    agent.rescript({});
    for (const stream of streams) {
      const [code] = await stream.done;
      const numbers = stream.text.trim().split(" ");
      if (code !== 0 || numbers.some((number, index) => Number(number) !== index)) throw new Error("A reply is wrong.");
    }
    return gaps;
  } finally {
    await holdfast("shutdown");
  }
}

export const restart: Section = {
  name: "restart",
  title: "Restarting the daemon",
  run() {
    const gaps = apart(import.meta.url, "measure");
    const longest = Math.max(...gaps);
    return [
      ["Measure", "Result", "Target"],
      [`Longest gap in ${TURNS} streams, median of ${RESTARTS} restarts, ms`, median(gaps), ""],
      ["The same, slowest restart, ms", longest, against("under 1,000", longest < 1000)],
    ];
  },
};
