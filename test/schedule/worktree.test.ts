import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { subfolder } from "../agent/harness.js";
import { isAlive } from "../fakes/faulty-agent.js";
import { scheduled } from "./harness.js";

const git = (cwd: string, ...args: string[]) =>
  execFileSync(
    "git",
    ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false", ...args],
    { cwd, encoding: "utf8" },
  );

/** The schedule `job` works in a folder of a repository, where its agent does `deed`. Git takes real time. */
async function inRepository(job = {}, options = {}) {
  const deeds = { next: (_cwd: string) => {} };
  const seen = [];
  async function* run({ cwd }) {
    seen.push(cwd);
    deeds.next(cwd);
    yield "Done.";
  }
  const world = await scheduled(null, { agents: { local: { run } }, ...options });
  const { cwd: repository, define, schedules } = world;
  writeFileSync(join(subfolder(repository, "app"), "code"), "old");
  writeFileSync(join(repository, ".gitignore"), "*.log\n");
  for (const step of ["init -q", "add .", "commit -qm first"]) git(repository, ...step.split(" "));
  await schedules().add("job", define({ every: "100d", cwd: join(repository, "app"), worktree: true, ...job }));
  return {
    ...{ ...world, repository, seen },
    branches: () => git(repository, "branch", "--list", "--format=%(refname:short)", "holdfast/*").trim(),
    async perform(deed = deeds.next) {
      deeds.next = deed;
      return schedules().wait("job", (await schedules().run("job")).id);
    },
  };
}

describe("a worktree", () => {
  test("is the run's own, and goes with its branch when it holds no changes", async () => {
    const { branches, perform, repository, seen } = await inRepository();
    const run = await perform((cwd) => expect(readFileSync(join(cwd, "code"), "utf8")).toBe("old"));
    expect(run).toMatchObject({ outcome: "completed", worktree: undefined });
    expect(seen).toEqual([expect.stringMatching(/worktrees\/job-.*\/app$/)]);
    expect([existsSync(seen[0]), branches(), git(repository, "worktree", "list").trim().split("\n").length]).toEqual([
      false,
      "",
      1,
    ]);
  });

  test.each([
    ["a changed file", (cwd) => writeFileSync(join(cwd, "code"), "new")],
    ["an ignored file", (cwd) => writeFileSync(join(cwd, "report.log"), "new")],
    ["a commit", (cwd) => git(cwd, "commit", "-q", "--allow-empty", "-m", "more")],
    [
      "a commit that was left behind on its branch",
      (cwd) => [git(cwd, "commit", "-q", "--allow-empty", "-m", "more"), git(cwd, "checkout", "-q", "HEAD~")],
    ],
    [
      "a new file and a broken link to git",
      (cwd) => [writeFileSync(join(cwd, "new"), ""), rmSync(join(cwd, "../.git"))],
    ],
  ])("with %s is kept and named in the result", async (_, deed) => {
    const { branches, perform, repository, seen, told } = await inRepository({}, { chat: true });
    const { worktree } = await perform(deed);
    expect([join(worktree.path, "app"), worktree.branch, existsSync(seen[0])]).toEqual([seen[0], branches(), true]);
    expect(await told()).toEqual([expect.stringContaining(worktree.path)]);
    expect(git(repository, "status", "--porcelain", "--ignored")).toBe("");
  });

  test("is kept for a file in the empty folder of a submodule, which git's status overlooks", async () => {
    const { perform, repository } = await inRepository();
    const commit = git(repository, "rev-parse", "HEAD").trim();
    git(repository, "update-index", "--add", "--cacheinfo", `160000,${commit},app/bibliothèque`);
    git(repository, "commit", "-qm", "submodule");
    expect((await perform()).worktree).toBeUndefined();
    const { worktree } = await perform((cwd) => writeFileSync(join(cwd, "bibliothèque/patch"), "new"));
    expect(readFileSync(join(worktree.path, "app/bibliothèque/patch"), "utf8")).toBe("new");
  });

  test.each([
    ["by a setting", (repository) => git(repository, "config", "core.ignoreStat", "true"), () => {}],
    ["as unchanged", () => {}, (cwd) => git(cwd, "update-index", "--assume-unchanged", "code")],
    ["as skipped", () => {}, (cwd) => git(cwd, "update-index", "--skip-worktree", "code")],
  ])("is kept for a changed file that git was told to overlook %s", async (_, configure, hide) => {
    const { perform, repository } = await inRepository();
    configure(repository);
    expect((await perform()).worktree).toBeUndefined();
    const { worktree } = await perform((cwd) => [hide(cwd), writeFileSync(join(cwd, "code"), "newer")]);
    expect(readFileSync(join(worktree.path, "app/code"), "utf8")).toBe("newer");
  });

  test("outlasts retention, with its run's record, for as long as it holds anything, ignored files too", async () => {
    const { clock, perform, runs } = await inRepository({}, { retention: "1 minute" });
    const changed = await perform((cwd) => writeFileSync(join(cwd, "new"), ""));
    const ignored = await perform((cwd) => writeFileSync(join(cwd, "report.log"), ""));
    const emptied = await perform((cwd) => writeFileSync(join(cwd, "taken.log"), ""));
    rmSync(join(emptied.worktree.path, "app/taken.log"));
    const afterAnHour = async () => [await clock.advance("61m"), ...(await runs()).map(({ id }) => id)];
    await expect.poll(afterAnHour).not.toContain(emptied.id);
    expect((await runs()).map(({ id }) => id)).toEqual([changed.id, ignored.id]);
    expect([changed, ignored, emptied].map(({ worktree }) => existsSync(worktree.path))).toEqual([true, true, false]);
  });

  test("that a crash left before any prompt is cleared away, and the run starts again", async () => {
    const { branches, host, schedules, seen } = await inRepository({ setup: "touch built" });
    const crashed = new Promise((resolve) => {
      host.disk.hooks.after = (statements) => JSON.stringify(statements).includes("gitDir") && resolve(host.crash());
    });
    const { id } = await schedules().run("job");
    await crashed;
    expect(branches()).not.toBe("");
    host.disk.hooks = {};
    await host.start();
    expect(await schedules().wait("job", id)).toMatchObject({ outcome: "completed" });
    expect([seen.length, branches(), (await host.system.list({ all: true })).length]).toEqual([1, "", 1]);
  });
});

describe("a gate", () => {
  test("that fails leaves the run for review, with its last words", async () => {
    const { perform, status } = await inRepository({ gate: "cat code; grep -q new code" });
    expect(await perform()).toMatchObject({
      outcome: "review",
      output: "Done.",
      message: expect.stringMatching(/exited with 1\.\nold$/),
    });
    expect((await status()).failures).toBe(0);
    expect(await perform((cwd) => writeFileSync(join(cwd, "code"), "new"))).toMatchObject({ outcome: "completed" });
  });

  test("that hangs ends at the run's deadline, with what it started", async () => {
    const { clock, perform, repository } = await inRepository({
      worktree: false,
      gate: "sleep 600 & echo $! > pid; wait",
    });
    const ended = perform();
    const pid = () => Number(readFileSync(join(repository, "app/pid"), "utf8"));
    await expect.poll(pid).toBeGreaterThan(0);
    await clock.advance("1h");
    expect(await ended).toMatchObject({ outcome: "timed_out", output: "Done." });
    expect(isAlive(pid())).toBe(false);
  });

  test("that a restart cuts off runs again in what is left of the deadline, and the next time is an overlap", async () => {
    const { clock, cwd, restartInRealTime, runs, schedules, story } = await scheduled({
      every: "55m",
      gate: "echo >> begun; exec sleep 600",
    });
    const begun = () => readFileSync(join(cwd, "begun"), "utf8").length;
    await schedules().run("job");
    await expect.poll(begun).toBe(1);
    await clock.advance("50m");
    await restartInRealTime();
    await expect.poll(begun).toBe(2);
    await clock.advance("10m");
    await schedules().wait("job", (await runs())[0].id);
    expect(await story()).toEqual(["timed_out", "overlap"]);
  });

  test("that the host slept through still has the last word after a restart", async () => {
    const gate = "test -e begun && exit 1; echo > begun; exec sleep 600";
    const { clock, cwd, restartInRealTime, schedules } = await scheduled({ every: "100d", gate });
    const { id } = await schedules().run("job");
    await expect.poll(() => existsSync(join(cwd, "begun"))).toBe(true);
    await clock.suspend("2h");
    await restartInRealTime();
    await clock.advance(0);
    expect(await schedules().wait("job", id)).toMatchObject({ outcome: "review" });
  });

  test("does not turn a run that a long outage interrupted into a timeout", async () => {
    const { agent, clock, outage, story } = await scheduled({ at: "2030-01-01T00:01Z", gate: "false" });
    agent.when("work", { hold: true });
    await clock.advance("2m");
    await outage("2h");
    expect(await story()).toEqual(["interrupted"]);
  });
});
