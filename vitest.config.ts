import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const source = (path: string) => fileURLToPath(new URL(path, import.meta.url));

/** Suites that need more than a checkout, or more than two minutes. Each has its own npm script. */
const apart = ["agents", "browser", "cluster", "soak", "package"];
const suite = process.env.SUITE;

export default defineConfig({
  resolve: {
    alias: [
      { find: /^holdfast$/, replacement: source("src/index.ts") },
      { find: "holdfast/machines", replacement: source("machines/index.ts") },
      { find: "holdfast/workflow", replacement: source("src/workflow.ts") },
      { find: "holdfast/testing", replacement: source("src/testing/index.ts") },
    ],
  },
  test: {
    include: [`test/${suite ? `${suite}/` : ""}**/*.test.ts`],
    exclude: suite ? [] : apart.map((folder) => `test/${folder}/**`),
    // The demo agent keeps its conversations in the cache folder.
    env: suite ? {} : { HOLDFAST_DEMO_HOME: join(tmpdir(), "holdfast-test-demo") },
    pool: "forks",
    maxWorkers: 2,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 30_000, interval: 10 } },
  },
});
