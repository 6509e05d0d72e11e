import { checkHistories } from "holdfast/testing";
import { expect, test, vi } from "vitest";
import { runs } from "../sample.js";
import { asSharedProcesses, PooledAgent, processes } from "./pooled-agent.js";
import "./quiet.js";

vi.mock("../../actors/agent/pool.js", async (original) => {
  const { startPool } = await original();
  const transport = () => new PooledAgent();
  return { startPool: async (scope, deps) => asSharedProcesses(await startPool(scope, { ...deps, transport })) };
});
vi.mock("node:fs/promises", async (original) => {
  const real = await original();
  // Without a real file operation, whose timing no seed could replay.
  const stat = async (path) => (String(path).startsWith("/simulated/") ? { isDirectory: () => true } : real.stat(path));
  return { ...real, stat };
});

// To replay a failure: SEED=… SEED_PATH=… npx vitest run test/model/pooled-simulation
const { SEED = 1, SEED_PATH } = process.env;

test("generated histories keep the guarantees on shared processes", { timeout: 180_000 }, async () => {
  const { steps } = await checkHistories({ runs: runs({ sample: 12, full: 40 }), seed: Number(SEED), path: SEED_PATH });
  const { moves, shares, violations } = processes;
  expect(violations).toEqual([]);
  if (!SEED_PATH) expect(Math.min(moves, shares), "sessions shared processes and moved").toBeGreaterThan(0);
  console.log(`Simulated ${steps} steps on shared processes, with ${moves} moves`);
});
