import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { createSystem } from "#dist/src/index.js";
import { CHROMIUM, launch } from "../browser/chromium.js";
import { ECHO } from "./contenders.js";
import { median, repeat, sum, timed } from "./measure.js";
import { against, apart, detail, QUICK, type Section, scratch } from "./section.js";
import { seed } from "./seed.js";

const SESSIONS = 10_000;

/** Twenty sessions. The result keeps them busy for a while, and says what a turn cost this process. */
async function startLoad() {
  const system = await createSystem({ stateDir: scratch(), agents: { echo: ECHO } });
  const sessions = await repeat(20, (index) => system.session(`s${index}`, { cwd: scratch() }));
  async function run(ms: number) {
    const until = performance.now() + ms;
    let turns = 0;
    async function keepBusy(session) {
      for (; performance.now() < until; turns++) {
        const outcome = await (await session.send("hello")).outcome;
        if (outcome.kind !== "completed") throw new Error(JSON.stringify(outcome));
      }
    }
    const { cpu, wall } = await timed(() => Promise.all(sessions.map(keepBusy)));
    return { cpu: cpu / turns, wall: wall / turns };
  }
  await run(4000);
  return { system, sessions, run };
}

const percentMore = (pairs, field: string) =>
  100 * (median(pairs.map(([less, more]) => more[field] / less[field])) - 1);

/** The browser runs by itself, since a driver in this process would be counted with the system. */
export async function pageCost(shows: "session" | "root") {
  const { system, sessions, run } = await startLoad();
  const path = shows === "root" ? "root" : `root/sessions/${sessions[0].id}`;
  const { url } = await system.inspect();
  const { timeline } = system.actors;
  let reads = 0;
  system.actors.timeline = (options) => {
    reads++;
    return timeline(options);
  };
  const pairs = await repeat(QUICK ? 1 : 5, async () => {
    const closed = await run(4000);
    const flags = [
      "--headless",
      "--no-sandbox",
      "--disable-background-networking",
      "--remote-debugging-pipe",
      "--window-size=1440,900",
    ];
    const browser = spawn(CHROMIUM, [...flags, `--user-data-dir=${scratch()}`, `${url}#actors=${path}`], {
      stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
    });
    for (reads = 0; reads === 0 && browser.exitCode === null; ) await sleep(100);
    await run(6000);
    reads = 0;
    const open = await run(4000);
    if (reads === 0) throw new Error("The page was not following.");
    browser.kill();
    await once(browser, "exit");
    await sleep(500);
    return [closed, open];
  });
  await system.close();
  return { cpu: percentMore(pairs, "cpu"), wall: percentMore(pairs, "wall") };
}

/** Milliseconds from asking for the page to the list of sessions, from typing a name to its row, and of CPU time for the first. */
export async function manySessions(areAwake: boolean) {
  const stateDir = scratch();
  await seed(stateDir, SESSIONS, 1);
  const system = await createSystem({ stateDir, agents: { echo: ECHO } });
  const wake = async (index: number) => (await system.get(`s${index}`)).play();
  for (let from = 0; areAwake && from < SESSIONS; from += 500) {
    await Promise.all(Array.from({ length: 500 }, (_, index) => wake(from + index)));
  }
  const { actors } = await system.actors.census();
  if ((actors.session ?? 0) !== (areAwake ? SESSIONS : 0)) throw new Error(`${actors.session} sessions are awake.`);
  const { url } = await system.inspect();
  const browser = await launch();
  const chromium = await browser.newBrowserCDPSession();
  const browserCpu = async () =>
    1000 * sum((await chromium.send("SystemInfo.getProcessInfo")).processInfo.map(({ cpuTime }) => cpuTime));
  const samples = await repeat(QUICK ? 1 : 5, async () => {
    const page = await browser.newPage();
    const shows = (selector: string) => page.waitForFunction((wanted) => document.querySelector(wanted), selector);
    await sleep(1000);
    const before = await browserCpu();
    const usable = await timed(() => page.goto(url, { waitUntil: "commit" }).then(() => shows(".session")));
    const cpu = usable.cpu + (await browserCpu()) - before;
    const found = await timed(() => page.fill("#search", "s9876").then(() => shows(".label[title=s9876]")));
    await page.close();
    return [usable.wall, found.wall, cpu];
  });
  await Promise.all([browser.close(), system.close()]);
  return [0, 1, 2].map((index) => median(samples.map((sample) => sample[index])));
}

export const inspector: Section = {
  name: "inspector",
  title: "The inspector",
  run() {
    const measure = (name: string, ...args: unknown[]) => apart(import.meta.url, name, args);
    const cost = (what: string, { cpu, wall }, most: number) => [
      [`${what}: more CPU per turn, 20 busy sessions, %`, cpu, against(`at most ${most}`, cpu <= most)],
      detail([`${what}: more time per turn, %`, wall, against(`at most ${most}`, wall <= most)]),
    ];
    const many = (what: string, [usable, found, cpu]) => [
      [`Page usable, 10,000 ${what} sessions, ms`, usable, against("at most 1,000", usable <= 1000)],
      detail(["Its CPU time in the system and the browser, ms", cpu, ""]),
      detail([`Search among them, ms`, found, ""]),
    ];
    return [
      ["Measure", "Result", "Target"],
      ...cost("Page open on a session", measure("pageCost", "session"), 15),
      ...cost("Page open on the root", measure("pageCost", "root"), 15),
      ...many("dormant", measure("manySessions", false)),
      ...many("awake", measure("manySessions", true)),
    ];
  },
};
