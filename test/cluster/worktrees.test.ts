import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { outcomeOf } from "../agent/harness.js";
import { newRepository, read, write } from "../workspace/repository.js";
import { startPair, usePostgres } from "./systems.js";

const SHELL_AGENT = fileURLToPath(new URL("../fakes/shell-agent.mjs", import.meta.url));
const postgres = usePostgres();

test("a worktree is made at its session's home, and any node reviews, closes and merges it", async () => {
  const source = newRepository();
  async function* run({ cwd }) {
    write(cwd, { code: "new\n" });
    yield "Done.";
  }
  const { a, b } = await startPair(postgres, { agents: { local: { run } } });
  const session = await a.system.session("s", { cwd: source, node: "b", worktree: true, setup: "touch built" });
  expect((await outcomeOf(session, "go")).kind).toBe("completed");
  const { cwd } = await session.status();
  expect([cwd.startsWith(b.stateDir), (await session.diff()).files]).toMatchObject([true, [{ path: "code" }]]);
  await expect(a.system.move("s", { node: "a" })).rejects.toThrow(/has a worktree on b/);

  write(source, { code: "dirty\n" });
  await expect(session.merge()).rejects.toMatchObject({ code: "dirty_target" });
  write(source, { code: "old\n" });
  await session.close();
  expect(await a.system.list({ worktrees: true })).toMatchObject([{ state: "closed", worktree: { hasCommits: true } }]);
  await session.merge();
  expect([read(source, "code"), existsSync(cwd), await a.system.list({ worktrees: true })]).toEqual([
    "new\n",
    false,
    [],
  ]);
});

test("a sandbox that is asked for on one node holds at the session's home", async () => {
  const source = newRepository();
  const shell = { command: process.execPath, args: [SHELL_AGENT], access: "full" };
  const { a, b } = await startPair(postgres, { agents: { shell } });
  const session = await a.system.session("s", { cwd: source, node: "b", worktree: true, sandbox: true });
  const { text } = await outcomeOf(session, `echo new > code; touch ${source}/outside; ls ${b.stateDir}`);
  expect(text).toMatch(/^worktrees\n.*Read-only file system/m);
  await session.merge();
  expect([read(source, "code"), existsSync(join(source, "outside"))]).toEqual(["new\n", false]);
});
