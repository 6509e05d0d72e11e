import { totalmem } from "node:os";
import { type ProcessRow, scanProcesses } from "./process-table.js";
import type { ProcessTree } from "./process-tree.js";

/** Three quarters of what the machine, or this process's control group, has. The rest is the host's and the system's. */
export const defaultBudget = (): number => 0.75 * Math.min(totalmem(), process.constrainedMemory() || totalmem());

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

/** The bytes that each tree holds. Exact figures cost the kernel milliseconds, so they are read only near the budget. */
export async function measureTrees(trees: readonly ProcessTree[], budget: number): Promise<number[]> {
  const table: ProcessRow[] = [];
  for await (const row of scanProcesses()) table.push(row);
  const members = trees.map((tree) => tree.membersIn(table));
  const resident = members.map((rows) => sum(rows.map((row) => row.resident())));
  if (sum(resident) < budget / 3) return resident;
  return Promise.all(members.map(async (rows) => sum(await Promise.all(rows.map((row) => row.proportional())))));
}
