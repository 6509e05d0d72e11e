// One contender's run of a busy day, in a process of its own.
import { setTimeout as sleep } from "node:timers/promises";
import type { RealAgent } from "../agents/packages.js";
import { withRealAgent } from "./agents.js";
import { type Prompt, toFirstChunk } from "./contenders.js";
import { median, repeat, timed } from "./measure.js";
import { scratch } from "./section.js";

/** Times are in seconds. A pair is a range, drawn from evenly. */
export interface Day {
  sessions: number;
  historyKb: number;
  turn: [number, number];
  rest: [number, number];
  settling: number;
  measured: number;
}

/** Each session draws its own times, so that every contender is given the same day. */
function seeded(seed: number) {
  let state = seed * 2654435761;
  return ([least, most]: [number, number]) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return (least + (state / 2 ** 32) * (most - least)) * 1000;
  };
}

const PART_KB = 50;
const CODE = Array.from({ length: PART_KB * 20 }, (_, line) =>
  `const value${line} = compute(${line}, "step");`.padEnd(49),
).join("\n");

const percentile = (values: number[], share: number) =>
  values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];

/** Reads the memory again and again, until the function that this returns is called. That gives the readings. */
function watchMemory(megabytes: () => Promise<number>, every: number) {
  const readings: { at: number; value: number }[] = [];
  const stop = new AbortController();
  const watching = (async () => {
    while (!stop.signal.aborted) {
      readings.push({ at: performance.now(), value: await megabytes() });
      await sleep(every, undefined, stop).catch(() => {});
    }
  })();
  return async () => {
    stop.abort();
    await watching;
    return readings;
  };
}

/** `budget` is `pool.memory`, in the MB that memory is measured in. */
export async function busyDay(contender: string, name: RealAgent, day: Day, budget?: number) {
  const pool = budget ? { memory: budget * 2 ** 20 } : {};
  const { client, megabytes, stop } = await withRealAgent(contender, name, { pool });
  const prompts = await repeat(day.sessions, async () => {
    const prompt = await client.open(scratch());
    for (let sent = 0; sent < day.historyKb; sent += PART_KB) await prompt(`${CODE}\n{{say part${sent}}}`);
    return prompt;
  });
  const began = performance.now();
  const [settled, end] = [began + day.settling * 1000, began + (day.settling + day.measured) * 1000];
  const [early, late] = [[], []];

  async function work(prompt: Prompt, index: number) {
    const draw = seeded(index + 1);
    for (let due = began + draw([0, day.rest[1]]); due < end; due = performance.now() + draw(day.rest)) {
      await sleep(due - performance.now());
      const order = `{{brief turn ${Math.round(draw(day.turn) / 100)}}}`;
      (due < settled ? early : late).push(await toFirstChunk((seen) => prompt(order, seen)));
    }
  }
  const endWatch = watchMemory(megabytes, 3000);
  await Promise.all(prompts.map(work));
  const memory = median((await endWatch()).flatMap(({ at, value }) => (at > settled ? value : [])));
  await stop();
  if (process.env.BENCH_VERBOSE)
    console.error(contender, name, memory, early.map(Math.round).join(), "|", late.map(Math.round).join());
  return { memory, p90: percentile(late, 0.9), worstEarly: Math.max(...early), turns: late.length };
}

/** Each session has three turns of 1 to 3 s, in three rounds over all sessions. `width` turns are sent at a time. */
export async function crowd(name: RealAgent, sessions: number, width: number, memory: string) {
  const { client, megabytes, stop } = await withRealAgent("holdfast", name, { pool: { memory } });
  const prompts = await repeat(sessions, () => client.open(scratch()));
  const line = [0, 1, 2].flatMap((round) => prompts.map((prompt) => ({ prompt, text: round === 0 ? CODE : "" })));
  const draw = seeded(1);
  const endWatch = watchMemory(megabytes, 250);
  let [streaming, mostStreaming] = [0, 0];
  async function work() {
    for (let next = line.shift(); next; next = line.shift()) {
      let hasSpoken = false;
      await next.prompt(`${next.text}\n{{brief turn ${Math.round(draw([1, 3]) / 100)}}}`, () => {
        if (!hasSpoken) mostStreaming = Math.max(mostStreaming, ++streaming);
        hasSpoken = true;
      });
      streaming--;
    }
  }
  const { wall } = await timed(() => Promise.all(Array.from({ length: width }, work)));
  const readings = (await endWatch()).map(({ value }) => value);
  await stop();
  if (process.env.BENCH_VERBOSE) console.error(readings.map(Math.round).join());
  return { peak: Math.max(...readings), seconds: wall / 1000, mostStreaming };
}
