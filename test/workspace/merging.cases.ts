import { execSync } from "node:child_process";
import { existsSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { refusal, temporaryDirectory } from "../session/setup.js";
import { commit, git, newRepository, read, withRepository, write } from "./repository.js";

/** All that a refusal has to leave alone. */
const stateOf = (...checkouts: string[]) =>
  checkouts.map((it) => [git(it, "for-each-ref"), git(it, "status", "--porcelain"), read(it, "code")]);

describe("diff", () => {
  test("has what is committed, uncommitted and new, and nothing of setup or of others", async () => {
    const { repository, worked } = await withRepository({ lock: "1\n", gone: "gone\n" });
    const { cwd, session } = await worked(
      (cwd) => {
        commit(cwd, { code: "new\n" });
        write(cwd, { "é new": "a\nb\n", image: Buffer.from([0, 1]), "run.log": "", ".gitattributes": "code -diff\n" });
        renameSync(join(cwd, "app/page"), join(cwd, "app/moved"));
        rmSync(join(cwd, "gone"));
      },
      { setup: "echo 2 > lock; echo generated > generated" },
    );
    commit(repository, { theirs: "theirs\n" });
    const before = stateOf(cwd);
    const { files, patch, notes } = await session.diff();
    expect(files).toEqual([
      { path: ".gitattributes", change: "added", added: 1, removed: 0 },
      { path: "app/moved", from: "app/page", change: "renamed", added: 0, removed: 0 },
      { path: "code", change: "modified", added: 1, removed: 1 },
      { path: "gone", change: "deleted", added: 0, removed: 1 },
      { path: "image", change: "added" },
      { path: "é new", change: "added", added: 2, removed: 0 },
    ]);
    expect([patch, notes]).toEqual([expect.stringMatching(/-old\n\+new\n.*Binary files/s), []]);
    expect(await session.diff({ stat: true })).toEqual({ files, patch: "", notes });
    expect(stateOf(cwd)).toEqual(before);
  });

  test("in a plain directory is git's view, with a warning, also before the first commit", async () => {
    const { open } = await withRepository();
    const cwd = temporaryDirectory();
    const session = await open("s", { cwd, worktree: false });
    await expect(session.diff()).rejects.toMatchObject(refusal("invalid_argument", /not in a git checkout/));
    git(cwd, "init", "-q");
    write(cwd, { huge: `${"x".repeat(999)}\n`.repeat(21_000), small: "1\n" });
    const { files, patch, notes } = await session.diff();
    expect(files).toMatchObject([{ path: "huge", added: 21_000 }, { path: "small" }]);
    expect(notes).toEqual([
      expect.stringMatching(/others' changes may be in it/),
      expect.stringMatching(/cut off after 20 MB/),
    ]);
    expect(patch.length).toBeLessThan(20_500_000);
    expect(git(cwd, "count-objects")).toMatch(/^0 objects/);
    await expect(session.merge()).rejects.toMatchObject(refusal("invalid_argument", /has no worktree/));
  });
});

describe("merge", () => {
  test("commits what is uncommitted, moves the branch with its checkout, and can be repeated", async () => {
    const { repository, work, worked } = await withRepository();
    // Git then has no identity, whatever the machine's settings are.
    git(repository, "config", "user.name", "");
    const { cwd, session } = await worked((cwd) => write(cwd, { code: "new\n" }), { setup: "touch generated" });
    write(repository, { notes: "untracked\n" });
    expect(await session.merge({ message: "Renew" })).toMatchObject({ state: "merged", into: "main" });
    expect([git(repository, "log", "-1", "--format=%s"), git(repository, "status", "-s")]).toEqual([
      "Renew",
      "?? notes",
    ]);
    expect([read(repository, "code"), git(cwd, "status", "-s")]).toEqual(["new\n", "?? generated"]);
    expect([(await session.merge()).state, (await session.diff()).files]).toEqual(["unchanged", []]);

    commit(repository, { theirs: "theirs\n" });
    git(repository, "switch", "-qc", "elsewhere");
    await work(session, (cwd) => write(cwd, { more: "more\n" }));
    await session.merge();
    expect(git(repository, "diff", "--name-status", "elsewhere", "main")).toBe("A\tmore");
    expect(existsSync(join(repository, "more"))).toBe(false);
  });

  test("changes nothing during a turn, in a dirty target, or over a file that git ignores", async () => {
    const { repository, work, worked } = await withRepository();
    const { cwd, session } = await worked((cwd) =>
      write(cwd, { code: "new\n", ".gitignore": "", "my.log": "agent's" }),
    );
    const refuses = async (code, message) => {
      const before = stateOf(repository, cwd);
      await expect(session.merge()).rejects.toMatchObject(refusal(code, message));
      expect(stateOf(repository, cwd)).toEqual(before);
    };
    expect((await work(session, () => refuses("turn_running", /middle of a turn/))).kind).toBe("completed");
    write(repository, { "app/page": "edited\n" });
    await refuses("dirty_target", /uncommitted changes \(app\/page\)/);
    git(repository, "checkout", "-q", ".");
    write(repository, { "my.log": "mine" });
    await refuses("dirty_target", /my.log/);
    expect(read(repository, "my.log")).toBe("mine");
  });

  test("takes back what git had written when a filter fails or the branch is locked", async () => {
    const { repository, worked } = await withRepository({ ".gitattributes": "*.big filter=store\n", gone: "gone\n" });
    const filter = { clean: "cat", smudge: "test ! -e .git/offline && cat", required: "true" };
    for (const [key, value] of Object.entries(filter)) git(repository, "config", `filter.store.${key}`, value);
    const { cwd, session } = await worked((cwd) => {
      for (const path of ["gone", "app"]) rmSync(join(cwd, path), { recursive: true });
      write(cwd, { code: "new\n", app: "file\n", "added/é": "new\n", "added/é.log": "", "model.big": "1\n" });
    });
    write(repository, { notes: "untracked\n" });
    const state = () => [stateOf(repository), git(cwd, "log"), readdirSync(repository)];
    const before = state();
    const causes = { offline: /filter 'test ! -e .*failed$/s, "refs/heads/main.lock": /cannot lock ref/ };
    for (const [obstacle, cause] of Object.entries(causes)) {
      write(join(repository, ".git"), { [obstacle]: "" });
      await expect(session.merge()).rejects.toMatchObject(refusal("dirty_target", cause));
      rmSync(join(repository, ".git", obstacle));
      expect(state()).toEqual(before);
    }
    expect((await session.merge()).state).toBe("merged");
  });

  test("refuses a submodule's commit that would go with the worktree, and says how to save it", async () => {
    const { repository, worked } = await withRepository();
    git(repository, "submodule", "-q", "add", newRepository(), "lib");
    git(repository, "commit", "-qm", "Add a submodule");
    const { session } = await worked((cwd) => commit(join(cwd, "lib"), { code: "inner\n" }));
    const before = stateOf(repository);
    const { message } = await session.merge().catch((error) => error);
    expect([message, stateOf(repository)]).toEqual([expect.stringMatching(/lib is at a commit that only/), before]);
    execSync(/`(.*)`/.exec(message)[1], { stdio: "pipe" });
    await session.merge();
    await session.discard();
    git(repository, "submodule", "-q", "update");
    expect(read(repository, "lib/code")).toBe("inner\n");
  });

  test("into another branch lets the worktree go, before or after closing", async () => {
    const { branches, repository, worked } = await withRepository();
    git(repository, "branch", "release");
    const early = await worked((cwd) => write(cwd, { early: "1\n" }), {}, "early");
    const late = await worked((cwd) => write(cwd, { late: "1\n" }), {}, "late");
    await early.session.merge({ into: "release" });
    for (const { session } of [early, late]) await session.close();
    expect(branches()).toBe("holdfast/late");
    await late.session.merge({ into: "release" });
    expect([branches(), git(repository, "diff", "--name-only", "main", "release")]).toEqual(["", "early\nlate"]);
  });

  test("changes nothing on a conflict, which the agent then resolves by editing its own worktree", async () => {
    const { agent, repository, work, worked } = await withRepository();
    const setup = "echo generated | tee other > app/page";
    const { cwd, session } = await worked((cwd) => write(cwd, { code: "ours\n" }), { setup });
    commit(repository, { code: "theirs\n", other: "other\n", "app/page": "theirs\n" });
    const before = stateOf(repository, cwd);
    await expect(session.merge()).rejects.toMatchObject(refusal("merge_conflict", /in code\..*merge s --resolve/));
    expect(stateOf(repository, cwd)).toEqual(before);

    agent.deed = () => {};
    const resolving = await session.merge({ resolve: true });
    expect(resolving).toMatchObject({ state: "resolving", conflicts: ["code"] });
    await (await session.turn(resolving.turn)).outcome;
    expect(agent.prompts.at(-1)).toMatch(/Merge conflict in code/);
    expect(read(cwd, "code")).toBe("<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> refs/heads/main\n");
    await expect(session.merge()).rejects.toMatchObject(refusal("merge_conflict", /markers are left in code/));

    await work(session, (cwd) => write(cwd, { code: "both\n" }));
    expect((await session.diff()).files).toMatchObject([{ path: "code" }]);
    await session.merge();
    expect([read(repository, "code"), git(repository, "status", "-s"), git(cwd, "status", "-s")]).toEqual([
      "both\n",
      "",
      "",
    ]);
    await session.close();
    expect(existsSync(cwd)).toBe(false);
  });

  test("of a worktree from a detached HEAD needs a branch", async () => {
    const { repository, worked } = await withRepository();
    git(repository, "switch", "-q", "--detach");
    const { session } = await worked((cwd) => write(cwd, { code: "new\n" }));
    await expect(session.merge()).rejects.toMatchObject(refusal("invalid_argument", /on no branch.*--into/));
    await expect(session.merge({ into: "--all" })).rejects.toMatchObject(
      refusal("invalid_argument", /no branch --all/),
    );
    await session.merge({ into: "main" });
    expect([git(repository, "show", "main:code"), read(repository, "code")]).toEqual(["new", "old\n"]);
  });

  test("brings a worktree of a worktree into that one", async () => {
    const { repository, worked } = await withRepository();
    const parent = await worked((cwd) => commit(cwd, { code: "parent\n" }));
    const child = await worked((cwd) => write(cwd, { more: read(cwd, "code") }), { cwd: parent.cwd }, "child");
    expect(await child.session.merge()).toMatchObject({ into: "holdfast/s" });
    expect([read(parent.cwd, "more"), existsSync(join(repository, "more"))]).toEqual(["parent\n", false]);
  });
});

test("git runs the person's filter, and nothing that the agent put in the worktree or in git's settings", async () => {
  const { repository, worked } = await withRepository({ ".gitattributes": "*.up filter=upper\n" });
  const marks = temporaryDirectory();
  const mark = (name: string) => `touch ${marks}/${name}; cat`;
  write(repository, { upper: "#!/bin/sh\ntr a-z A-Z" }, 0o755);
  git(repository, "add", "upper");
  git(repository, "commit", "-qm", "Add a filter");
  git(repository, "config", "filter.upper.clean", "./upper");
  const { cwd, session } = await worked((cwd) => {
    write(cwd, { "nested/.gitattributes": "* filter=own\n" });
    newRepository({}, join(cwd, "nested"));
    git(cwd, "add", "nested");
    for (const key of ["filter.own.clean", "core.fsmonitor"]) git(join(cwd, "nested"), "config", key, mark("nested"));
    write(cwd, {
      "nested/code": "odd\n",
      "app/page": "ours\n",
      "a.up": "quiet\n",
      upper: `#!/bin/sh\n${mark("script")}`,
    });
    write(cwd, { ".gitattributes": "* filter=own diff=own merge=own\n*.up filter=upper\n" });
    for (const hook of ["pre-commit", "post-merge", "post-checkout", "post-index-change", "reference-transaction"])
      write(cwd, { [`hooks/${hook}`]: `#!/bin/sh\ntouch ${marks}/${hook}` }, 0o755);
    const keys = ["filter.own.clean", "filter.own.smudge", "diff.own.textconv", "diff.external", "merge.own.driver"];
    for (const key of [...keys, "core.fsmonitor", "gpg.program"]) git(cwd, "config", key, mark(key));
    git(cwd, "config", "commit.gpgsign", "true");
    git(cwd, "config", "core.hooksPath", join(cwd, "hooks"));
  });
  expect((await session.diff()).notes).toEqual([expect.stringMatching(/inside nested\//)]);
  await session.close();
  expect(readdirSync(marks)).toEqual([]);
  await session.merge();
  // Once merged, the script is the person's.
  expect(readdirSync(marks).filter((name) => name !== "script")).toEqual([]);
  expect([git(repository, "cat-file", "blob", "main:a.up"), existsSync(cwd)]).toEqual(["QUIET", true]);
});
