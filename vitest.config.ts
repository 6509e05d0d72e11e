import { readdirSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

const source = (path: string) => fileURLToPath(new URL(path, import.meta.url));

/** Suites that need more than a checkout, or more than two minutes. Each has its own npm script. */
const apart = ["agents", "browser", "cluster", "soak", "package"];
const suite = process.env.SUITE;

const files = readdirSync(source("test"), { recursive: true, encoding: "utf8" })
  .filter((file) => file.endsWith(".test.ts"))
  .filter((file) => (suite ? file.startsWith(`${suite}/`) : !apart.some((folder) => file.startsWith(`${folder}/`))))
  .map((file) => `test/${file}`);

/**
 * Starting a process costs a worker more as its heap grows, so the files that start many come first. The longest of the
 * others follow, so that no worker is left alone with one at the end.
 */
const ORDER = [
  /\/test\/(workspace|cli|acp|terminal)\/|\/(daemon|doctor|kills|worktree)\.test|\/agent\/(pool|process|handover)\.test/,
  /\/test\/(band|chat|model|platforms|workflow)\//,
];

class ProcessesFirst extends BaseSequencer {
  override async sort(specifications: TestSpecification[]) {
    const rank = ({ moduleId, project }: TestSpecification) =>
      project.config.isolate ? -1 : [...ORDER, /./].findIndex((pattern) => pattern.test(moduleId));
    return (await super.sort(specifications)).sort((a, b) => rank(a) - rank(b));
  }
}

/** A mock replaces only a module that its process has not loaded yet. */
const needsOwnProcess = (file: string) => /\bvi\.(mock|doMock)\(/.test(readFileSync(source(file), "utf8"));

/** Loading the source takes longer than most files' tests do, so the other files share their workers. */
const projects = [
  { extends: true as const, test: { name: "isolated", include: files.filter(needsOwnProcess) } },
  {
    extends: true as const,
    test: { name: "shared", include: files.filter((file) => !needsOwnProcess(file)), isolate: false },
  },
];

/** Only the hottest code runs long enough to repay its optimisation. Later versions of Node.js refuse this flag. */
const optimiseLate = process.versions.node.startsWith("20.") ? ["--interrupt-budget=2000000"] : [];

const quick = {
  projects,
  sequence: { sequencer: ProcessesFirst },
  // A later run transforms only the files that have changed.
  experimental: { fsModuleCache: true },
  // Twice the cores, since many tests wait for a process.
  maxWorkers: 4,
  // No core is free for the collector's helper threads.
  execArgv: ["--single-threaded-gc", "--min-semi-space-size=16", ...optimiseLate],
  env: {
    // The demo agent keeps its conversations in the cache folder.
    HOLDFAST_DEMO_HOME: join(tmpdir(), "holdfast-test-demo"),
    // Each Node.js process would parse these certificates at its start.
    NODE_EXTRA_CA_CERTS: "",
  },
};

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
    ...(suite ? { include: files, maxWorkers: 2 } : quick),
    pool: "forks",
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 30_000, interval: 10 } },
  },
});
