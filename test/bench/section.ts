import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { runIsolated } from "../agents/isolation.js";
import { installed } from "../agents/packages.js";

/** The first row is the heading. */
export type Table = (string | number)[][];

export interface Section {
  /** What selects it: `npm run bench -- NAME`. */
  name: string;
  title: string;
  /** The whole table is only printed, as a `detail` row is. */
  isDetail?: boolean;
  run(): Table | Promise<Table>;
}

const details = new WeakSet<Table[number]>();

/** Marks a row that is printed, and that `--write` leaves off the page: one for developers rather than users. */
export function detail(row: Table[number]) {
  details.add(row);
  return row;
}

export const withoutDetails = (table: Table) => table.filter((row) => !details.has(row));

/** `--quick`: fewer repeats and smaller sizes, to see that everything runs. */
export const QUICK = Boolean(process.env.BENCH_QUICK);

/** acpx needs it, so every contender runs on it. */
export const NODE = installed("node", `node-linux-${process.arch}/bin/node`);

/** A new folder that is removed at the end of the run. */
export const scratch = () => mkdtempSync(join(process.env.BENCH_SCRATCH ?? tmpdir(), "d"));

/** Calls an export of a module in a fresh process, which has `gc()` and nothing of the user's. Returns its JSON. */
export function apart(module: string, name: string, args: unknown[] = [], { isolated = false } = {}) {
  const home = scratch();
  const result = join(home, "result.json");
  const worker = fileURLToPath(new URL("worker.ts", import.meta.url));
  const call = JSON.stringify({ module, name, args, result });
  const words = ["--expose-gc", ...(process.env.BENCH_NODE_FLAGS?.split(" ") ?? []), "--import", "tsx", worker, call];
  const own = Object.entries(process.env).filter(([variable]) => variable.startsWith("BENCH_"));
  const variables = { ...Object.fromEntries(own), HOLDFAST_AGENT_PACKAGES: join(installed("node", ""), "../..") };
  const env = { ...variables, HOME: home, PATH: "/usr/bin:/bin" };
  const status = isolated
    ? runIsolated([NODE, ...words], variables)
    : spawnSync(NODE, words, { env, stdio: ["ignore", 2, 2] }).status;
  if (status !== 0) throw new Error(`${name}(${args.join(", ")}) failed.`);
  return JSON.parse(readFileSync(result, "utf8"));
}

export function markdown([heading, ...rows]: Table): string {
  const line = (cells) => `| ${cells.map((cell) => (typeof cell === "number" ? figure(cell) : cell)).join(" | ")} |`;
  const rule = heading.map((_, column) => (rows.some((row) => typeof row[column] === "number") ? "--:" : "---"));
  return [line(heading), `|${rule.join("|")}|`, ...rows.map(line)].join("\n");
}

export const figure = (value: number) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });

export const against = (target: string, met: boolean) => `${target}: ${met ? "met" : "**missed**"}`;
