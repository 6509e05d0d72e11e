import { readFileSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
}

/** The median of each field. */
export const medians = <Sample extends object>(samples: Sample[]): Sample =>
  Object.fromEntries(Object.keys(samples[0]).map((key) => [key, median(samples.map((sample) => sample[key]))]));

export async function repeat<Result>(count: number, work: (index: number) => Result): Promise<Awaited<Result>[]> {
  const results = [];
  for (let index = 0; index < count; index++) results.push(await work(index));
  return results;
}

/** Milliseconds, and this process's CPU time on all its threads. */
export async function timed(work: () => unknown) {
  const [cpuBefore, began] = [process.cpuUsage(), performance.now()];
  await work();
  const { user, system } = process.cpuUsage(cpuBefore);
  return { wall: performance.now() - began, cpu: (user + system) / 1000 };
}

export function heapBytes(): number {
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

/**
 * Percent of a core while nothing happens. After `heapBytes`, V8 sweeps for seconds, and then shrinks the heap
 * with collections of its own, so `rest` has to outlast both. Each window holds one pulse of the system's clock.
 */
export async function idleShare(rest: number): Promise<number> {
  await sleep(rest);
  const windows = await repeat(rest > 0 ? 5 : 1, () => timed(() => sleep(10_000)));
  return median(windows.map(({ cpu, wall }) => (cpu / wall) * 100));
}

const TICK = 10;
const ticks = (pid: number | "self") => readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").map(Number);

/** CPU milliseconds, in steps of 10, of a process itself and of the children that it has waited for. */
export const ownCpu = (pid: number) => (ticks(pid)[11] + ticks(pid)[12]) * TICK;
export const childrenCpu = (pid: number | "self" = "self") => (ticks(pid)[13] + ticks(pid)[14]) * TICK;

/** The proportional memory, in MB, of each other process that has this home directory. */
export async function memoryByProcess(home: string): Promise<Map<number, number>> {
  const found = new Map();
  for (const pid of (await readdir("/proc")).map(Number).filter(Boolean)) {
    try {
      if (pid === process.pid || !(await readFile(`/proc/${pid}/environ`, "utf8")).split("\0").includes(`HOME=${home}`))
        continue;
      found.set(pid, Number((await readFile(`/proc/${pid}/smaps_rollup`, "utf8")).match(/^Pss: +(\d+)/m)[1]) / 1024);
    } catch {
      // It has just ended.
    }
  }
  return found;
}

export const sum = (values: Iterable<number>) => [...values].reduce((total, value) => total + value, 0);
