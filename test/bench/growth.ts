import { setTimeout as sleep } from "node:timers/promises";
import { ECHO } from "./contenders.js";
import { heapBytes, idleShare, medians, repeat, timed } from "./measure.js";
import { against, apart, figure, QUICK, type Section, scratch } from "./section.js";

const SCALE = QUICK ? 0.1 : 1;
const [STORED, LIVE, LONG, CHURN] = [100_000, 10_000, 10_000, 200_000].map((count) => count * SCALE);
const STABLE = 30_000;
const MB = 1_000_000;

async function start(options = {}) {
  const { createSystem } = await import("#dist/src/index.js");
  const system = await createSystem({ stateDir: scratch(), agents: { echo: ECHO }, ...options });
  const cwd = scratch();
  return { system, open: (name: string) => system.session(name, { cwd }) };
}

async function expectEnd(turn, kind = "completed") {
  const outcome = await turn.outcome;
  if (outcome.kind !== kind) throw new Error(`Expected ${kind}: ${JSON.stringify({ ...outcome, text: undefined })}`);
  return outcome;
}

const complete = async (session, prompt = "hello") => expectEnd(await session.send(prompt));

export async function timeToReady(stateDir: string) {
  await import("#dist/src/index.js");
  const began = performance.now();
  const { system } = await start({ stateDir });
  const ready = performance.now() - began;
  await system.close();
  return ready;
}

export async function idleSessions() {
  async function* run() {
    yield "hello";
  }
  const { system, open } = await start({ agents: { own: { run } } });
  const wake = (batch: number) =>
    Promise.all(
      Array.from({ length: 100 }, (_, index) =>
        open(`s${batch}-${index}`).then((session) => complete(session).then(() => session)),
      ),
    );
  await wake(-1);
  const before = heapBytes();
  const sessions = (await repeat(LIVE / 100, wake)).flat();
  // A session's supervisor takes one more step when it counts as stable.
  await sleep(STABLE + 1000);
  const kilobytes = (heapBytes() - before) / sessions.length / 1000;
  const idle = await idleShare(QUICK ? 0 : 20_000);
  await system.close();
  return { kilobytes, idle };
}

export async function longHistory() {
  const { system, open } = await start();
  const [old, young] = [await open("old"), await open("young")];
  await repeat(LONG - 50, () => complete(old));
  await repeat(50, () => complete(young));
  // Side by side, so that both meet the same compiled code and the same noise.
  const time = async (session) => (await timed(() => complete(session))).wall;
  const result = medians(await repeat(100, async () => ({ early: await time(young), late: await time(old) })));
  await system.close();
  return result;
}

const LOADS = {
  async reply(session, megabytes: number) {
    const turn = await session.send(`chunks ${megabytes * 1000} 1000`);
    for await (const _ of turn);
    if ((await expectEnd(turn)).text.length !== megabytes * MB) throw new Error("The reply is incomplete.");
  },
  prompt: (session, megabytes: number) => complete(session, "x".repeat(megabytes * MB)),
  /** Gives the heap that the queue holds. The peak rises about as much over as many turns with no queue. */
  async queue(session, length: number) {
    await session.pause();
    const before = heapBytes();
    const turns = await repeat(length, () => session.send("hello"));
    const held = (heapBytes() - before) / MB;
    await session.play();
    await Promise.all(turns.map((turn) => expectEnd(turn)));
    return { held };
  },
};

export async function load(kind: keyof typeof LOADS, size: number) {
  const { system, open } = await start();
  const session = await open("s");
  await repeat(200, () => complete(session));
  const peak = () => process.resourceUsage().maxRSS / 1000;
  const before = peak();
  const began = performance.now();
  const result = await LOADS[kind](session, size);
  const wall = performance.now() - began;
  const memory = result?.held ?? peak() - before;
  await system.close();
  return { wall, memory };
}

export async function churn() {
  const { system, open } = await start();
  const sessions = await repeat(20, (index) => open(`s${index}`));
  async function exercise(session) {
    for (let count = 1; count <= CHURN / 10 / sessions.length; count++) {
      if (count % 10) await complete(session);
      else {
        const turn = await session.send("wait");
        for await (const { type } of turn)
          if (type === "text") await (count % 100 ? session.cancel() : session.restart());
        await expectEnd(turn, "cancelled");
      }
    }
    await complete(session);
  }
  const heaps = await repeat(10, () => Promise.all(sessions.map(exercise)).then(() => heapBytes() / MB));
  await system.close();
  return { early: heaps[1], late: heaps[9] };
}

const measure = (name: string, ...args: unknown[]) => apart(import.meta.url, name, args);

async function readyRow() {
  const [empty, full] = [0, STORED].map((sessions) => {
    const stateDir = scratch();
    apart(import.meta.resolve("./seed.js"), "seed", [stateDir, sessions, 1]);
    return stateDir;
  });
  const pair = () => ({ small: measure("timeToReady", empty), large: measure("timeToReady", full) });
  const { small, large } = medians(await repeat(QUICK ? 3 : 7, pair));
  const result = `${figure(large)} ms; ${figure(small)} ms when empty`;
  return [
    `Time to ready with ${figure(STORED)} stored sessions`,
    result,
    against("within 1.5 times", large <= small * 1.5),
  ];
}

function loadRow(label: string, kind: keyof typeof LOADS, size: number) {
  const [fifth, whole] = [size / 5, size].map((part) =>
    medians(Array.from({ length: QUICK ? 1 : 3 }, () => measure("load", kind, part))),
  );
  const show = ({ wall, memory }) => `${figure(wall)} ms, ${figure(memory)} MB`;
  // Half as much again is left for noise. Below 50 MB, peak memory says more of the collector than of the load.
  const noise = kind === "queue" ? 5 : 50;
  const linear = whole.wall <= fifth.wall * 7.5 && whole.memory <= Math.max(noise, fifth.memory * 7.5);
  return [label, `${show(whole)}; a fifth of it: ${show(fifth)}`, against("linear", linear)];
}

export const growth: Section = {
  name: "growth",
  title: "Growth",
  async run() {
    const [{ kilobytes, idle }, history, heap] = ["idleSessions", "longHistory", "churn"].map((name) => measure(name));
    return [
      ["Growth", "Measured", "Target"],
      await readyRow(),
      [
        `${figure(LIVE)} live idle sessions`,
        `${figure(kilobytes)} KB of heap each; ${figure(idle)}% of a core`,
        against("30 KB, under 0.1%", kilobytes <= 30 && idle < 0.1),
      ],
      [
        `Turn ${figure(LONG)} of one session`,
        `${figure(history.late)} ms; turn 100: ${figure(history.early)} ms`,
        against("within 1.2 times", history.late <= history.early * 1.2),
      ],
      loadRow("A 50 MB reply", "reply", 50),
      loadRow("A full queue of 1,000", "queue", 1000),
      loadRow("A 10 MB prompt", "prompt", 10),
      [
        `Heap after ${figure(CHURN)} turns with cancels and restarts`,
        `${figure(heap.late)} MB; after ${figure(CHURN / 5)}: ${figure(heap.early)} MB`,
        against("within 5%", heap.late <= heap.early * 1.05),
      ],
    ];
  },
};
