import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { openTerminal } from "../terminal/pty.js";
import { configure, HOLDFAST, runIn } from "./daemon.js";
import { median, ownCpu, repeat } from "./measure.js";
import { against, apart, detail, QUICK, type Section, scratch } from "./section.js";
import { seed } from "./seed.js";

const ECHO_AGENT = fileURLToPath(new URL("../fakes/echo-agent.mjs", import.meta.url));
const STARTS = QUICK ? 3 : 7;
/** It holds one reading of the whole list. */
const IDLE = QUICK ? 5000 : 32_000;

const megabytes = (pid: number) =>
  Number(readFileSync(`/proc/${pid}/status`, "utf8").match(/^VmRSS:\s+(\d+)/m)[1]) / 1024;

export async function measure(sessions: number, idle: number) {
  const home = scratch();
  configure(home, { agents: { echo: { command: process.execPath, args: [ECHO_AGENT] } } });
  await seed(home, sessions, 10_000);
  await runIn(home, HOLDFAST, "send", "s0", "the newest prompt");
  const env = { PATH: process.env.PATH, HOME: home, HOLDFAST_HOME: home };
  async function onScreen(args: string[], content: string, read: (pid: number) => unknown) {
    const terminal = openTerminal([process.execPath, HOLDFAST, ...args], { cwd: home, env, columns: 120, rows: 40 });
    try {
      await terminal.shows(content);
      return await read(terminal.pid());
    } finally {
      await terminal.close();
    }
  }
  async function rest(pid: number) {
    await sleep(2000);
    const before = ownCpu(pid);
    await sleep(idle);
    return { share: ((ownCpu(pid) - before) / idle) * 100, memory: megabytes(pid) };
  }
  const listed = `${sessions} sessions`;
  try {
    return {
      dashboard: median(await repeat(STARTS, () => onScreen([], listed, ownCpu))),
      chat: median(await repeat(STARTS, () => onScreen(["chat", "s0"], "❯ the newest prompt", ownCpu))),
      ...(idle > 0 && (await onScreen([], listed, rest))),
    };
  } finally {
    await runIn(home, HOLDFAST, "shutdown");
  }
}

export const terminal: Section = {
  name: "terminal",
  title: "The terminal",
  run() {
    const { dashboard, chat, share, memory } = apart(import.meta.url, "measure", [1000, IDLE]);
    const tenfold = apart(import.meta.url, "measure", [10_000, 0]);
    return [
      ["Measure", "Result", "Target"],
      ["Dashboard: CPU to the first frame, 1,000 sessions, ms", dashboard, against("at most 200", dashboard <= 200)],
      detail(["The same, 10,000 sessions, ms", tenfold.dashboard, ""]),
      ["Chat: CPU to the first frame, 1,000 sessions and 10,000 turns, ms", chat, against("at most 200", chat <= 200)],
      detail(["The same, 10,000 sessions, ms", tenfold.chat, ""]),
      ["Idle dashboard, 1,000 sessions, % of a core", share, against("under 1", share < 1)],
      ["Its resident memory, MB", memory, ""],
    ];
  },
};
