import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { isAlive } from "../fakes/faulty-agent.js";
import { refusal, startHost, temporaryDirectory } from "../session/setup.js";
import { commit, git, newRepository, read, withRepository, write } from "./repository.js";

describe("a new worktree", () => {
  test("is named at once, and at the first turn has the last commit of a dirty checkout, in the same folder", async () => {
    const { host, open, repository, work } = await withRepository();
    const session = await open("v1.2..lock", { cwd: join(repository, "app") });
    const { cwd, branch, worktree } = await session.status();
    expect([branch, cwd, existsSync(cwd)]).toEqual(["holdfast/v1-2--lock", join(worktree.path, "app"), false]);
    commit(repository, { "app/page": "newer\n" });
    write(repository, { "app/page": "uncommitted\n" });
    expect(
      await work(session, (where) => expect([where, read(where, "page")]).toEqual([cwd, "newer\n"])),
    ).toMatchObject({
      kind: "completed",
      notices: [],
    });
    expect(await host.system.list()).toMatchObject([{ cwd, branch, worktree: { isReady: true, into: "main" } }]);
    expect((await open("v1.2..lock", { cwd: join(repository, "app") })).id).toBe(session.id);
    await expect(open("v1.2..lock", { cwd: undefined, worktree: false })).rejects.toMatchObject({
      code: "identity_conflict",
    });
  });

  test("finds a free branch beside one named holdfast, one that is taken, and a name too long for a file", async () => {
    const { repository, worked } = await withRepository();
    for (const taken of ["holdfast", "holdfast-work/s/old"]) git(repository, "branch", taken);
    expect(await worked()).toMatchObject({ outcome: { kind: "completed" }, branch: "holdfast-work/s-2" });
    expect((await worked(undefined, {}, "語".repeat(128))).outcome.kind).toBe("completed");
  });

  test("is refused without a repository or a commit, and setup without a worktree", async () => {
    const { host, open } = await withRepository();
    const cwd = temporaryDirectory();
    await expect(open("s", { cwd })).rejects.toMatchObject(refusal("invalid_argument", /not in a git checkout/));
    git(cwd, "init", "-q");
    await expect(open("s", { cwd })).rejects.toMatchObject(refusal("invalid_argument", /has none yet/));
    await expect(open("s", { worktree: false, setup: "true" })).rejects.toMatchObject(
      refusal("invalid_argument", /^setup:/),
    );
    expect(await host.system.list()).toEqual([]);
  });

  test("has its submodules, also with commits that were never pushed, and names one that cannot be had", async () => {
    const { repository, worked } = await withRepository();
    const [library, lost] = [newRepository(), newRepository()];
    git(repository, "submodule", "-q", "add", library, "lib");
    git(repository, "submodule", "-q", "add", lost, "lost");
    commit(join(repository, "lib"), { code: "unpushed\n" });
    git(repository, "commit", "-qam", "Add submodules");
    git(repository, "submodule", "-q", "deinit", "lost");
    rmSync(lost, { recursive: true });
    const { cwd, outcome, session } = await worked();
    expect(outcome).toMatchObject({ kind: "completed", notices: [expect.stringMatching(/submodule lost could not/)] });
    expect([read(cwd, "lib/code"), git(join(cwd, "lib"), "remote", "get-url", "origin")]).toEqual([
      "unpushed\n",
      library,
    ]);
    await session.close();
    expect([existsSync(cwd), read(repository, "lib/code")]).toEqual([false, "unpushed\n"]);
  });

  test("does without a filter that is missing and a hook that fails, and says so", async () => {
    const { repository, worked } = await withRepository({
      ".gitattributes": "*.bin filter=vault\n",
      "a.bin": "stored",
    });
    for (const [key, value] of Object.entries({ smudge: "no-such-filter", clean: "no-such-filter", required: "true" }))
      git(repository, "config", `filter.vault.${key}`, value);
    write(repository, { ".git/hooks/post-checkout": "#!/bin/sh\necho hook > by-hook; echo no luck; exit 3" }, 0o755);
    const { cwd, outcome, session } = await worked((cwd) => write(cwd, { "b.bin": "secret" }));
    expect(outcome).toMatchObject({
      kind: "completed",
      notices: [
        expect.stringMatching(/filter failed.*no-such-filter/s),
        expect.stringMatching(/hook exited with 3.\nno luck/),
      ],
    });
    expect([read(cwd, "a.bin"), read(cwd, "by-hook")]).toEqual(["stored", "hook\n"]);
    await expect(session.merge()).rejects.toMatchObject(refusal("git_failed", /b.bin .* without the filter vault/));
  });
});

describe("setup", () => {
  test("runs once, before the agent, and its output is kept with the turn", async () => {
    const { repository, work, worked } = await withRepository();
    const setup = 'echo ran >> runs.log; echo "from $HOLDFAST_SOURCE"';
    const { cwd, outcome, session } = await worked((cwd) => expect(read(cwd, "runs.log")).toBe("ran\n"), { setup });
    const stored = [];
    for await (const event of await session.turn(outcome.events[0].turn)) stored.push(event);
    expect(stored.findLast(({ type }) => type === "tool")).toMatchObject({
      status: "completed",
      output: `from ${repository}\n`,
    });
    expect([outcome.text, (await work(session)).kind, read(cwd, "runs.log")]).toEqual(["Done.", "completed", "ran\n"]);
  });

  test("that fails fails the turn, and is tried again without taking a person's repair for its own", async () => {
    const { agent, open, work, worked } = await withRepository();
    const { cwd, outcome, session } = await worked(undefined, { setup: "echo half > built; echo broken; exit 2" });
    expect(outcome).toMatchObject({
      kind: "failed",
      reason: "setup_failed",
      message: expect.stringMatching(/2.\nbroken$/),
    });
    expect(agent.prompts).toEqual([]);
    write(cwd, { code: "mended\n" });
    await open("s", { setup: "echo whole > built" });
    expect((await work(session)).kind).toBe("completed");
    expect((await session.diff()).files).toMatchObject([{ path: "code" }]);
  });

  test.each([
    ["is cancelled", ({ session }) => session.cancel(), { kind: "cancelled" }],
    ["passes its deadline", ({ host }) => host.clock.advance("20m"), { kind: "failed", reason: "setup_failed" }],
  ])("is seen, and ends with what it started when it %s", async (_, stop, outcome) => {
    const { host, open, work } = await withRepository();
    const session = await open("s", { setup: "echo fetching; sleep 600 & sleep 0.05; echo $! > pid; wait" });
    const { cwd } = await session.status();
    const ended = work(session);
    const pid = () => Number(read(cwd, "pid"));
    await expect.poll(pid).toBeGreaterThan(0);
    const started = pid();
    expect(await session.status()).toMatchObject({ state: "running", wait: { on: "setup" } });
    await stop({ host, session });
    expect(await ended).toMatchObject(outcome);
    expect((await ended).events.findLast(({ type }) => type === "tool")).toMatchObject({
      status: "failed",
      output: "fetching\n",
    });
    await session.close();
    expect([isAlive(started), existsSync(cwd)]).toEqual([false, false]);
  });

  test.each(["made", "ready"])("goes on after a crash just before the worktree is stored as %s", async (step) => {
    const { agent, branches, host, open } = await withRepository();
    const session = await open("s", { setup: "echo built > built" });
    const crashed = new Promise((resolve) => {
      host.disk.hooks.before = (statements) => {
        if (JSON.stringify(statements).includes(`\\"${step}\\":`)) resolve(host.crash());
      };
    });
    const { id } = await session.send("work");
    await crashed;
    host.disk.hooks = {};
    const again = await (await host.start()).get("s");
    expect(await (await again.turn(id)).outcome).toMatchObject({ kind: "completed" });
    expect([agent.prompts.length, branches(), (await again.diff()).files]).toEqual([1, "holdfast/s", []]);
  });
});

test("a declared session keeps its worktree across restarts and resets, and leaves it only without work", async () => {
  const declare = (cwd, worktree = true) => ({ sessions: { ops: { cwd, worktree } } });
  const { branches, host, repository, work } = await withRepository({}, declare);
  await work(await host.system.get("ops"), (cwd) => write(cwd, { code: "new\n" }));
  const session = await (await host.restart()).get("ops");
  await session.reset();
  const { cwd, state } = await session.status();
  expect([state, read(cwd, "code")]).toEqual(["idle", "new\n"]);

  await host.system.configure(declare(repository, false));
  await expect(session.reset()).rejects.toMatchObject(refusal("unmerged_work", /holdfast merge ops/));
  await session.merge();
  await session.reset();
  expect([(await session.status()).cwd, existsSync(cwd), branches()]).toEqual([repository, false, ""]);
  expect(await host.system.list({ worktrees: true })).toEqual([]);

  await host.system.configure(declare(repository));
  await session.reset();
  await work(session, (cwd) => write(cwd, { code: "newer\n" }));
  expect([branches(), read(repository, "code")]).toEqual(["holdfast/ops", "new\n"]);
});

test("sessions that may write are told once that they run in the same directory", async () => {
  const host = await startHost();
  const [cwd, elsewhere] = [temporaryDirectory(), temporaryDirectory()];
  const places = { reader: { cwd, access: "read-only" }, apart: { cwd: elsewhere }, a: { cwd }, b: { cwd } };
  for (const round of [1, 2]) {
    for (const [name, place] of Object.entries(places)) {
      await (await host.system.session(name, place)).send(`hold ${name} ${round}`);
      await host.agent.received(`hold ${name} ${round}`);
    }
    host.agent.release();
    await host.clock.advance(0);
  }
  await host.clock.until((await (await host.system.session("later", { cwd })).send("alone")).outcome);
  expect(host.events.filter(({ type }) => type === "notice")).toMatchObject([
    { session: "b", code: "shared_directory", message: expect.stringMatching(/^a is running in .* --worktree/) },
    { session: "a", code: "shared_directory", message: expect.stringMatching(/^b is running in /) },
  ]);
});
