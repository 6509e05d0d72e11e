import { spawn } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { acpxFile, alternate, COMPARISON, ECHO } from "./contenders.js";
import { configure, HOLDFAST, runIn } from "./daemon.js";
import { childrenCpu, median, medians, ownCpu, repeat, timed } from "./measure.js";
import { against, apart, QUICK, type Section, scratch } from "./section.js";

const SAMPLES = QUICK ? 5 : 12;
const STARTS = QUICK ? 2 : 7;
/** Until V8 has given back what the start needed. */
const REST = QUICK ? 1000 : 40_000;

/** Each gives a prompt command whose session is open, and the process that stays behind it. */
const COMMANDS = {
  async holdfast(home: string) {
    const holdfast = (...args: string[]) => runIn(home, HOLDFAST, ...args);
    configure(home, { agents: { echo: ECHO } });
    await holdfast("send", "s", "start");
    const { pid } = JSON.parse(await holdfast("status", "--json"));
    return { prompt: () => holdfast("send", "s", "hello"), pid, close: () => holdfast("shutdown") };
  },
  async acpx(home: string) {
    const acpx = (...args: string[]) =>
      runIn(home, acpxFile("cli.js"), "--agent", [ECHO.command, ...ECHO.args].join(" "), ...args);
    await acpx("sessions", "new");
    await acpx("prompt", "start");
    const queues = join(home, ".acpx/queues");
    const { pid } = JSON.parse(
      readFileSync(
        join(
          queues,
          readdirSync(queues).find((file) => file.endsWith(".lock")),
        ),
        "utf8",
      ),
    );
    return { prompt: () => acpx("prompt", "hello"), pid, close: () => acpx("sessions", "close") };
  },
  raw: (home: string) => ({ prompt: () => runIn(home, "--eval", "console.log('hello')"), pid: 0, close() {} }),
};

export async function measure(contender: string) {
  const { prompt, pid, close } = await COMMANDS[contender](scratch());
  async function sample() {
    if (!(await prompt()).includes("hello")) throw new Error("The reply is missing.");
  }
  const total = () => childrenCpu() + (pid && ownCpu(pid) + childrenCpu(pid));
  try {
    await repeat(2, sample);
    const before = total();
    const walls = await repeat(SAMPLES, async () => (await timed(sample)).wall);
    return { cpu: (total() - before) / SAMPLES, wall: median(walls) };
  } finally {
    await close();
  }
}

/** In MB. The part that is not private is mostly Node's own program, which all its processes share. */
function memoryOf(pid: number) {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  const field = (name: string) => Number(status.match(`${name}:\\s+(\\d+)`)[1]) / 1024;
  return { resident: field("VmRSS"), own: field("RssAnon") };
}

/** Prompts that have to start the daemon and the agent, and then the memory of the last such daemon. */
export async function cold() {
  const home = scratch();
  const { prompt, close } = await COMMANDS.holdfast(home);
  const bare = spawn(process.execPath, ["--eval", "process.stdin.resume()"]);
  try {
    const starts = await repeat(STARTS, async () => {
      await close();
      return { holdfast: (await timed(prompt)).wall, raw: (await timed(COMMANDS.raw(home).prompt)).wall };
    });
    const { pid } = JSON.parse(await runIn(home, HOLDFAST, "status", "--json"));
    await sleep(REST);
    const { holdfast, raw } = medians(starts);
    return { holdfast: { wall: holdfast, ...memoryOf(pid) }, raw: { wall: raw, ...memoryOf(bare.pid) } };
  } finally {
    bare.kill();
    await close();
  }
}

export const send: Section = {
  name: "send",
  title: "A prompt from the command line",
  run() {
    const warm = alternate((contender) => apart(import.meta.url, "measure", [contender]));
    const started = apart(import.meta.url, "cold");
    const row = (label: string, { holdfast, acpx, raw }, field: string, target = "") => {
      const [ours, theirs, bare] = [holdfast[field], acpx?.[field], raw[field]];
      return [label, ours, theirs ?? "", bare, theirs ? theirs / ours : "", target, ours / bare];
    };
    const { wall, resident } = started.holdfast;
    const isQuick = warm.holdfast.wall <= 1.6 * warm.raw.wall;
    return [
      [...COMPARISON.with(3, "Bare Node"), "Times bare Node"],
      row("Warm: CPU of client and daemon, ms", warm, "cpu", against("3", warm.acpx.cpu >= 3 * warm.holdfast.cpu)),
      row("Warm: time, ms", warm, "wall", against("1.6 times bare Node", isQuick)),
      row("Starting the daemon and the agent: time, ms", started, "wall", against("350 ms", wall <= 350)),
      row("The idle daemon: resident memory, MB", started, "resident", against("75 MB", resident <= 75)),
      row("The idle daemon: private memory, MB", started, "own"),
    ];
  },
};
