import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { openSqlite } from "#dist/actors/store/sqlite.js";
import { startSystem } from "#dist/src/system.js";
import { median, repeat, timed } from "./measure.js";
import { against, apart, figure, QUICK, type Section, scratch } from "./section.js";

const SLOW_COMMIT = 200;
const SIZES = QUICK ? [1, 20] : [1, 100, 1000];
/** Milliseconds between the two pushes: while the rooms are being told, and while the disk is busy. */
const LAGS = [2, 100];

/** Every room has a turn that ignores its cancel. */
export async function supersede(rooms: number, lag: number) {
  const server = fork(new URL("band-server.ts", import.meta.url), [String(rooms)]);
  const [platform] = await once(server, "message");
  let running = 0;
  let isSlow = false;
  async function* run() {
    running++;
    yield await new Promise(() => {});
  }
  const openDriver = (stateDir: string) => {
    const driver = openSqlite(stateDir);
    const transact = async (statements) => {
      if (isSlow) await delay(SLOW_COMMIT);
      return driver.transact(statements);
    };
    return { ...driver, transact };
  };
  const cancelled = [];
  const [ignore, warn] = [() => {}, ({ correlationId, signal }) => correlationId && cancelled.push(signal)];
  const options = {
    stateDir: scratch(),
    agents: { stubborn: { run } },
    platforms: { band: platform },
    timeouts: { drain: 0, cancelGrace: 500 },
    logger: { debug: ignore, info: ignore, warn, error: ignore },
  };
  const system = await startSystem(options, { openDriver });
  const start = await timed(async () => {
    while (running < rooms) await delay(1);
  });
  await delay(500);

  isSlow = true;
  server.send(lag);
  const [eviction] = await once(server, "message");
  isSlow = false;
  if (String(cancelled) !== "stop") throw new Error("The stop was not applying when the eviction came.");
  await system.close();
  server.kill();
  return { start: start.wall, eviction };
}

export const band: Section = {
  name: "band",
  title: `Band: from \`supersede\` to a closed socket, during an agent-wide \`stop\` whose commit takes ${SLOW_COMMIT} ms`,
  isDetail: true,
  async run() {
    const lags = LAGS.map((lag) => `Pushed ${lag} ms after the stop, ms (worst)`);
    const table = [["Busy rooms", "Start to all running, ms", ...lags, "Aim"]];
    for (const rooms of SIZES) {
      const runs = (lag) => repeat(QUICK ? 1 : 3, () => apart(import.meta.url, "supersede", [rooms, lag]));
      const samples = await repeat(LAGS.length, (index) => runs(LAGS[index]));
      const times = samples.map((each) => each.map(({ eviction }) => eviction));
      table.push([
        rooms,
        median(samples.flat().map(({ start }) => start)),
        ...times.map((each) => `${figure(median(each))} (${figure(Math.max(...each))})`),
        against("under 10 ms", Math.max(...times.map(median)) < 10),
      ]);
    }
    return table;
  },
};
