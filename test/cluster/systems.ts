import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ScriptedAgent, SimulatedClock } from "holdfast/testing";
import { afterAll, beforeAll, expect, onTestFinished, vi } from "vitest";
import { startSystem } from "../../src/system.js";
import { startPostgres } from "./postgres.js";

/** For a node whose lease a test waits out. Any other gets a long one, which no stall of a busy machine costs it. */
export const SHORT_LEASE = { store: { lease: "8s" } };

/** One server for the tests of a file. */
export function usePostgres() {
  vi.setConfig({ testTimeout: 240_000 });
  const postgres = {} as Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => void Object.assign(postgres, await startPostgres()));
  afterAll(() => postgres.remove());
  return postgres;
}

export function temporaryFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "holdfast-cluster-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

/** A node inside this process, with a scripted agent of its own. It can be closed and started again. */
export async function startNode(url: string, node: string, options = {}) {
  const stateDir = temporaryFolder();
  const agent = new ScriptedAgent(new SimulatedClock());
  const logs = [];
  const record = (fields, message) => logs.push({ ...fields, message });
  const logger = { debug: record, info: record, warn: record, error: record };
  const given = { agents: { scripted: { run: agent.run } }, timeouts: { drain: 0 }, ...options };
  let root;
  const started = (supervisor) => (root = supervisor);
  const start = () =>
    startSystem({ stateDir, logger, ...given, store: { url, node, lease: "30s", ...given.store } }, { started });
  const host = {
    ...{ agent, logs, stateDir, system: await start() },
    fail: (child) => root.children.get(child).fail(new Error(`The test failed ${child}.`)),
    failSchedules: () => root.children.get("leader").latest.leadership.duties.scheduler.fail(new Error("broken")),
    async restart() {
      await host.system.close();
      host.system = await start();
    },
  };
  onTestFinished(() => host.system.close());
  return host;
}

/** Nodes `a` and `b` on a new database, where `a` leads. */
export async function startPair(postgres, options = {}) {
  const url = await postgres.createDatabase();
  const a = await startNode(url, "a", options);
  await expect.poll(() => a.system.nodes()).toMatchObject([{ leader: true }]);
  const b = await startNode(url, "b", options);
  // This is forwarded to the leader, and so waits until `b` knows that it is not alone.
  await b.system.schedules.list();
  return { url, a, b };
}

export async function textOf(turn) {
  let text = "";
  for await (const event of turn) if (event.type === "text") text += event.text;
  return text;
}
