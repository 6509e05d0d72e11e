import { closeSync, fsyncSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { alternate, COMPARISON, CONTENDERS, compare, ECHO, type Prompt, toFirstChunk } from "./contenders.js";
import { median, medians, repeat, timed } from "./measure.js";
import { apart, detail, QUICK, type Section, scratch } from "./section.js";

const WINDOW = QUICK ? 2000 : 5000;
const WARM_TURNS = 10_000;
const CHUNK = 16;
/** Prompts do not come back to back, and a rested processor and disk answer more slowly. */
const REST = 100;

/** Keeps every session busy, until the time or the turns are used up. */
async function cpuPerTurn(sessions: Prompt[], time = WINDOW, mostTurns = Number.POSITIVE_INFINITY) {
  const until = performance.now() + time;
  let turns = 0;
  async function keepBusy(prompt: Prompt) {
    for (; performance.now() < until && turns < mostTurns; turns++) await prompt("hello");
  }
  const { cpu } = await timed(() => Promise.all(sessions.map(keepBusy)));
  return cpu / turns;
}

async function chunksPerSecond(prompt: Prompt, count = 20_000) {
  const began = performance.now();
  let [characters, last] = [0, began];
  await prompt(`chunks ${count} ${CHUNK}`, (text) => {
    characters += text.length;
    last = performance.now();
  });
  if (characters !== count * CHUNK) throw new Error(`${characters} characters arrived, of ${count * CHUNK}.`);
  return (count * 1000) / (last - began);
}

/** One page, overwritten and synced: the least that storing a prompt can cost. */
async function diskSync() {
  const file = openSync(join(scratch(), "probe"), "w");
  const samples = await repeat(9, async () => {
    await sleep(REST);
    return (await timed(() => writeSync(file, Buffer.alloc(4096), 0, 4096, 0) && fsyncSync(file))).wall;
  });
  closeSync(file);
  return median(samples);
}

export async function measure(contender: string, options = {}) {
  const client = await CONTENDERS[contender](ECHO, options);
  const sessions = await repeat(20, () => client.open(scratch()));
  const [one] = sessions;
  await Promise.all(sessions.map((prompt) => prompt("start")));
  await cpuPerTurn(sessions, 3 * WINDOW, WARM_TURNS);
  const twenty = await cpuPerTurn(sessions);
  const single = await cpuPerTurn([one]);
  const firstChunks = await repeat(QUICK ? 5 : 9, () =>
    sleep(REST).then(() => toFirstChunk((seen) => one("hello", seen))),
  );
  const chunks = median(await repeat(3, () => chunksPerSecond(one)));
  await client.close();
  const firstChunk = median(firstChunks);
  const sync = contender === "holdfast" ? await diskSync() : 0;
  return { twenty, single, firstChunk, netOfSync: firstChunk - sync, chunks };
}

export const turns: Section = {
  name: "turns",
  title: "Turns",
  run() {
    const results = alternate((contender) => apart(import.meta.url, "measure", [contender]));
    const handingOver = () => apart(import.meta.url, "measure", ["holdfast", { timeouts: { handover: "5m" } }]);
    const asDaemon = { ...results, holdfast: medians(Array.from({ length: QUICK ? 1 : 3 }, handingOver)) };
    return [
      COMPARISON,
      compare("CPU per turn, 20 sessions, ms", results, "twenty", { target: 8 }),
      compare("The same with `timeouts.handover`, as in the daemon", asDaemon, "twenty"),
      detail(compare("CPU per turn, 1 session, ms", results, "single")),
      compare("Prompt to first chunk, ms", results, "firstChunk", { target: 2 }),
      compare("The same with `timeouts.handover`", asDaemon, "firstChunk"),
      detail(compare("The first of these, net of one disk sync, ms", results, "netOfSync")),
      compare("Chunks per second, to the last chunk", results, "chunks", { target: 2.5, higherIsBetter: true }),
    ];
  },
};
