import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createSystem } from "holdfast";
import { expect, onTestFinished, vi } from "vitest";
import { temporaryDirectory } from "../../session/setup.js";
import { newRepository } from "../../workspace/repository.js";
import { createWorld } from "./world.js";

/** Minutes after the stores were written, so that their waiting work is within its deadlines. */
const OPENED_AT = Date.parse("2027-01-04T18:55:00Z");

/** `restore` rebuilds the store from its SQL. Expects what format 2 added, and all its waiting work to go on once. */
export async function expectFormatTwoToOpenWhole(
  database: "sqlite" | "postgres",
  restore: (sql: string, stateDir: string) => Promise<object>,
) {
  const [now, shift] = [Date.now, OPENED_AT - Date.now()];
  const clock = vi.spyOn(Date, "now").mockImplementation(() => now() + shift);
  onTestFinished(() => clock.mockRestore());
  const [cwd, stateDir] = [newRepository(), temporaryDirectory()];
  const dump = readFileSync(new URL(`${database}.sql`, import.meta.url), "utf8");
  const stored = await restore(dump.replaceAll("/WORK_DIR", cwd).replaceAll("/STATE_DIR", stateDir), stateDir);
  const world = createWorld(cwd);
  const system = await createSystem({ ...world.options, stateDir, ...stored });
  onTestFinished(() => system.close());
  const told = (chat) => world.posts.filter((post) => post.chat === chat).map(({ text }) => text);
  const { workflows, schedules } = system;

  // Usage, and a request that was allowed for the session.
  const review = await system.get("review");
  expect(await review.status()).toMatchObject({
    ...{ model: "small", usage: { inputTokens: 7 }, remembered: [{ subject: "deploy" }] },
    lastTurn: { id: "asked", outcome: "completed" },
  });

  // A worktree that was only planned.
  const branch = await system.get("branch");
  await (await branch.send("begin")).outcome;
  expect(existsSync(join((await branch.status()).cwd, "prepared"))).toBe(true);

  // A child that the kill cut off is reported, and the chat that prompted its parent gets the answer.
  await expect.poll(() => told("alice")).toEqual([expect.stringMatching(/helper.*interrupted/s)]);
  expect(await (await system.get("boss")).status()).toMatchObject({ spent: { tokens: 30 } });

  // Runs that ended, and runs that wait for a person.
  expect(await workflows.status("done")).toMatchObject({ output: { work: "echo done", by: "library" } });
  expect(await workflows.history("done")).toHaveLength(4);
  await workflows.retry("failed");
  const waiting = async () => (await system.list()).filter(({ needs }) => needs === "question");
  await expect.poll(waiting).toHaveLength(3);
  for (const { id } of await waiting()) {
    const session = await system.get(id);
    await session.approve((await session.status()).questions[0].id);
  }
  expect(await workflows.wait("failed")).toMatchObject({ state: "done", output: { work: "echo failed" } });
  expect(await schedules.wait("nightly", "run-1")).toMatchObject({ output: expect.stringContaining("echo scheduled") });
  await expect.poll(() => told("bob")).toEqual([expect.stringMatching(/is done.*echo typed/s)]);

  // Turns that nobody watched.
  const ofDesk = () => told("notices").filter((text) => text.includes("desk"));
  await expect.poll(() => ofDesk().sort()).toHaveLength(2);
  expect(ofDesk().join()).toMatch(/(?=.*interrupted)(?=.*echo queued)/is);

  expect(world.prompts).toHaveLength(3);
}
