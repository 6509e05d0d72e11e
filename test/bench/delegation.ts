import { mkdtempSync, rmSync } from "node:fs";
import { deferred } from "../../actors/deferred.js";
import { medians, repeat, timed } from "./measure.js";
import { against, apart, detail, figure, QUICK, type Section, scratch } from "./section.js";

const SIZES = QUICK ? [50, 200] : [100, 1000];
const ROUNDS = QUICK ? 60 : 300;

/** A conductor whose agent, and its children's, are functions. `heard` is called as a report reaches it. */
async function conductor(width: number, child: () => Promise<void>, heard: (report: string) => void, stateDir: string) {
  const { createSystem } = await import("#dist/src/index.js");
  async function* run({ prompt, delegate }) {
    const [verb, count] = prompt.split(" ");
    if (verb === "work") await child();
    else if (verb === "send") await delegate("send", { name: "c0", prompt: "work" });
    else if (verb !== "spawn") heard(prompt);
    else for (let at = 0; at < Number(count); at++) await delegate("spawn", { name: `c${at}`, prompt: "work" });
    yield "done";
  }
  const system = await createSystem({ stateDir, agents: { own: { run } } });
  return { system, boss: await system.session("boss", { cwd: scratch(), delegate: { width } }) };
}

/** From the end of a child's agent to the start of its idle parent's. */
export async function latency(stateDir: string) {
  let [gate, arrival] = [deferred(), deferred()];
  const { system, boss } = await conductor(
    1,
    () => gate.promise,
    () => arrival.resolve(),
    stateDir,
  );
  const times = await repeat(ROUNDS, async (round) => {
    [gate, arrival] = [deferred(), deferred()];
    await (await boss.send(round === 0 ? "spawn 1" : "send")).outcome;
    const child = await system.get("boss.c0");
    while ((await child.status()).wait?.on !== "thinking") await new Promise(setImmediate);
    return timed(() => {
      gate.resolve();
      return arrival.promise;
    });
  });
  await system.close();
  return medians(times.slice(ROUNDS / 2));
}

/** CPU milliseconds for each child: starting them all at once, hearing every result, and closing the tree. */
export async function fanOut(count: number) {
  const [gate, allHeard] = [deferred(), deferred()];
  let left = count;
  const heard = (report: string) => {
    left -= report.split("\nThe child ").length - 1;
    if (left === 0) allHeard.resolve();
  };
  const { system, boss } = await conductor(count, () => gate.promise, heard, scratch());
  const { cpu } = await timed(async () => {
    await (await boss.send(`spawn ${count}`)).outcome;
    gate.resolve();
    await allHeard.promise;
    await boss.close();
  });
  await system.close();
  return cpu / count;
}

export const delegation: Section = {
  name: "delegation",
  title: "Delegation",
  run() {
    // In memory, a sync costs nothing.
    const inMemory = mkdtempSync("/dev/shm/holdfast-bench-");
    const [unsynced, synced] = [inMemory, scratch()].map((place) => apart(import.meta.url, "latency", [place]));
    rmSync(inMemory, { recursive: true });
    const [few, many] = SIZES.map((count) => apart(import.meta.url, "fanOut", [count]));
    return [
      ["Measure", "Result", "Target"],
      [
        "From a child's end to its idle parent's agent, without syncs (ms)",
        unsynced.wall,
        against("under 10", unsynced.wall < 10),
      ],
      detail(["The CPU time in that (ms)", unsynced.cpu, ""]),
      ["The same span on disk (ms)", synced.wall, ""],
      [`CPU for each of ${figure(SIZES[0])} children, from spawn to close (ms)`, few, ""],
      [`The same for ${figure(SIZES[1])} (ms)`, many, against("at most 1.5 times that", many <= 1.5 * few)],
    ];
  },
};
