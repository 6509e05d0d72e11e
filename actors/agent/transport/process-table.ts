import { execFile } from "node:child_process";
import { closeSync, existsSync, openSync, readFileSync, readlinkSync, readSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { uptime } from "node:os";
import { basename } from "node:path";
import { setImmediate as nextTask } from "node:timers/promises";
import { promisify } from "node:util";
import { attempt } from "../../paths.js";

/** The variable that every agent process inherits, and hands on to its commands. */
export const MARKER = "HOLDFAST_AGENT";
/** Likewise for the process of one conversation, where an agent has such. */
const SESSION_MARKER = "HOLDFAST_AGENT_SESSION";

export interface ProcessRow {
  pid: number;
  parent: number;
  group: number;
  name: string;
  /** With the number, this tells the process from a later one that got the same number. */
  identity: string;
  /** Milliseconds since it started. */
  age: number;
  marker(): string | undefined;
  session(): string | undefined;
  directory(): string | undefined;
  /** Bytes in memory. */
  resident(): number;
  /** The same, with shared pages divided among the processes that share them, where the system tells. */
  proportional(): Promise<number>;
}

/** Files of /proc are read between tasks, this many at a time, since the thread pool would cost far more CPU. */
const ROWS_PER_TASK = 50;

/** The live processes of this machine. Windows has no such table here. Throws rather than leave one out. */
export async function* scanProcesses(): AsyncGenerator<ProcessRow> {
  if (process.platform === "win32") return;
  if (process.platform !== "linux") return yield* await readPs();
  const sinceBoot = uptime() * 1000;
  const read = new Set<string>();
  // The second listing has the child of a process that forked and ended during the first pass.
  for (let pass = 0; pass < 2; pass++) {
    for (const entry of (await readdir("/proc")).filter((entry) => !read.has(entry))) {
      if (read.add(entry).size % ROWS_PER_TASK === 0) await nextTask();
      const row = readProcRow(Number(entry), sinceBoot);
      if (row) yield row;
    }
  }
}

const TICK = 10;
const KILOBYTE = 1024;
const inEnviron = (variable: string) => new RegExp(`(?:^|\0)${variable}=([^\0]*)`);
const inPs = (variable: string) => new RegExp(` ${variable}=(\\S*)`);
const [MARKER_IN_ENVIRON, SESSION_IN_ENVIRON] = [inEnviron(MARKER), inEnviron(SESSION_MARKER)];
const [MARKER_IN_PS, SESSION_IN_PS] = [inPs(MARKER), inPs(SESSION_MARKER)];

const GONE_OR_FOREIGN = ["ENOENT", "ESRCH", "EACCES", "EPERM"];

/** Nothing, for a process that has just ended or is another user's. Any other failure says nothing of the process. */
function readIfThere(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    if (GONE_OR_FOREIGN.includes(Object(error).code)) return "";
    throw error;
  }
}

function readProcRow(pid: number, sinceBoot: number): ProcessRow | undefined {
  const stat = pid ? readIfThere(`/proc/${pid}/stat`) : "";
  const nameEnd = stat.lastIndexOf(")");
  const [state, parent, group, ...rest] = stat.slice(nameEnd + 2).split(" ", 20);
  if (!stat || state === "Z" || state === "X") return undefined;
  const started = Number(rest.at(-1));
  let environ: string | undefined;
  function variable(pattern: RegExp) {
    environ ??= readIfThere(`/proc/${pid}/environ`);
    return environ.match(pattern)?.[1];
  }
  const resident = () => Number(readIfThere(`/proc/${pid}/status`).match(/^VmRSS:\s*(\d+)/m)?.[1] ?? 0) * KILOBYTE;
  return {
    pid,
    parent: Number(parent),
    group: Number(group),
    name: stat.slice(stat.indexOf("(") + 1, nameEnd),
    identity: `${pid}@${started}`,
    age: sinceBoot - started * TICK,
    marker: () => variable(MARKER_IN_ENVIRON),
    session: () => variable(SESSION_IN_ENVIRON),
    directory: () => attempt(() => readlinkSync(`/proc/${pid}/cwd`)),
    resident,
    async proportional() {
      const rollup = await readFile(`/proc/${pid}/smaps_rollup`, "utf8").catch(() => "");
      return Number(rollup.match(/^Pss:\s*(\d+)/m)?.[1]) * KILOBYTE || resident();
    },
  };
}

/** A live process, its parent, and so on. The list ends before this host, which an agent may have started. */
export async function readLineage(pid: number): Promise<ProcessRow[]> {
  const table = process.platform === "linux" ? undefined : process.platform === "win32" ? [] : await readPs();
  const sinceBoot = uptime() * 1000;
  const read = (pid: number) => (table ? table.find((row) => row.pid === pid) : readProcRow(pid, sinceBoot));
  const lineage: ProcessRow[] = [];
  for (let row = read(pid); row && row.pid !== process.pid; row = row.parent ? read(row.parent) : undefined)
    lineage.push(row);
  return lineage;
}

const EXITING_OR_SIGNALLED = 0x404;
const PENDING_SIGKILL = 0x100;

const statBuffer = Buffer.alloc(1024);

/** Tells whether the kernel is ending a process, which its parent hears only a little later. Linux alone can. */
export class ExitWatch {
  /** Kept open, because this is read before every prompt. */
  #file: number | undefined;

  constructor(pid: number) {
    if (existsSync(`/proc/${pid}/task/${pid}`)) this.#file = openSync(`/proc/${pid}/task/${pid}/stat`, "r");
  }

  get isDying(): boolean {
    if (this.#file === undefined) return false;
    try {
      const stat = statBuffer.toString("latin1", 0, readSync(this.#file, statBuffer, { position: 0 }));
      const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ", 29);
      return Boolean(Number(fields[6]) & EXITING_OR_SIGNALLED || Number(fields[28]) & PENDING_SIGKILL);
    } catch {
      return true;
    }
  }

  close(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }
}

/** `flags` select every process, with its environment after its command. */
export async function readPs(flags = "-axEww"): Promise<ProcessRow[]> {
  const { stdout } = await promisify(execFile)(
    "/bin/ps",
    [flags, "-o", "pid=,ppid=,pgid=,rss=,state=,lstart=,command="],
    {
      timeout: 10_000,
      env: { LC_ALL: "C", TZ: "UTC" },
      maxBuffer: Number.POSITIVE_INFINITY,
    },
  );
  const rows = stdout.matchAll(/^ *(\d+) +(\d+) +(\d+) +(\d+) +[^Z ]\S* +(\w+ \w+ +\d+ [\d:]+ \d+) +(\S+)(.*)$/gm);
  return [...rows].map(([, pid, parent, group, resident, started, command = "", rest = ""]) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
    name: basename(command),
    identity: `${pid}@${started}`,
    // `ps` rounds down to the second.
    age: Math.max(0, Date.now() - Date.parse(`${started} UTC`) - 999),
    marker: () => rest.match(MARKER_IN_PS)?.[1],
    session: () => rest.match(SESSION_IN_PS)?.[1],
    directory: () => undefined,
    resident: () => Number(resident) * KILOBYTE,
    proportional: async () => Number(resident) * KILOBYTE,
  }));
}
