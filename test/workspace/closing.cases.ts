import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { commit, git, read, withRepository, write } from "./repository.js";

const INSTALL = "mkdir -p node_modules/a && echo a > node_modules/a/index.js && echo changed > app/page";

describe("closing", () => {
  test("removes a worktree that has only what setup made, and caches in that", async () => {
    const { branches, host, repository, worked } = await withRepository();
    const { cwd, session } = await worked((cwd) => write(cwd, { "node_modules/.cache/x": "" }), { setup: INSTALL });
    await session.close();
    expect([existsSync(cwd), branches(), git(repository, "worktree", "list").includes("\n")]).toEqual([
      false,
      "",
      false,
    ]);
    expect([await host.system.list({ worktrees: true }), (await session.diff()).files]).toEqual([[], []]);
  });

  test.each([
    [/node_modules\/a\/index.js/, (cwd) => write(cwd, { "node_modules/a/index.js": "patched" })],
    [/staged changes/, (cwd) => [write(cwd, { new: "new" }), git(cwd, "add", "new"), rmSync(join(cwd, "new"))]],
    [/1 commit that is not merged/, (cwd) => [git(cwd, "switch", "-q", "--detach"), commit(cwd, { new: "new" })]],
  ])("keeps one with %s", async (holds, deed) => {
    const { worked } = await withRepository();
    const { cwd, session } = await worked(deed, { setup: INSTALL });
    await session.close();
    expect([existsSync(cwd), (await session.status()).explanation]).toEqual([true, expect.stringMatching(holds)]);
  });

  test("keeps work past retention, on its branch and in the list, until it is merged or discarded", async () => {
    const { branches, host, repository, worked } = await withRepository({}, () => ({ retention: "1 minute" }));
    const first = await worked((cwd) => write(cwd, { code: "first\n" }));
    await first.session.close();
    const second = await worked((cwd) => write(cwd, { code: "second\n" }));
    await second.session.close();
    await host.clock.advance("2h");
    const kept = await host.system.list({ worktrees: true });
    expect(kept.map(({ branch, state }) => `${branch} ${state}`).sort()).toEqual([
      "holdfast/s closed",
      "holdfast/s-2 closed",
    ]);
    expect(git(repository, "show", "holdfast/s-2:code")).toBe("second");

    await first.session.merge();
    await expect(second.session.merge({ resolve: true })).rejects.toThrow(/The session is closed/);
    await second.session.discard();
    expect([read(repository, "code"), existsSync(first.cwd), existsSync(second.cwd), branches()]).toEqual([
      "first\n",
      false,
      false,
      "",
    ]);
    expect(await host.system.list({ worktrees: true })).toEqual([]);
  });

  test("waits for a running turn's last writes", async () => {
    const { agent, open } = await withRepository();
    const session = await open();
    const closed = new Promise((resolve) => {
      agent.deed = async (cwd) => {
        resolve(session.close());
        await expect.poll(async () => (await session.status()).state).toBe("cancelling");
        write(cwd, { late: "late" });
      };
    });
    await session.send("work");
    await closed;
    expect((await session.diff()).files).toMatchObject([{ path: "late" }]);
  });
});

test("discarding an open session's worktree gives it a new one, from the branch as it is by then", async () => {
  const { repository, work, worked } = await withRepository();
  const { cwd, session } = await worked((cwd) => commit(cwd, { wrong: "wrong\n" }));
  await session.discard();
  commit(repository, { code: "newer\n" });
  await work(session);
  expect([existsSync(join(cwd, "wrong")), read(cwd, "code")]).toEqual([false, "newer\n"]);
});

test("Holdfast's commit moves no branch but the session's own, wherever the agent has pointed git", async () => {
  const { repository, worked } = await withRepository();
  git(repository, "branch", "release");
  const others = () => git(repository, "rev-parse", "main", "release");
  const before = others();
  const after = async (name: string, ...args: string[]) => {
    const deed = (cwd: string) => {
      commit(cwd, { first: "1\n" });
      git(cwd, ...args);
      write(cwd, { code: "new\n" });
    };
    const { session, cwd } = await worked(deed, {}, name);
    await session.close();
    expect([others(), read(cwd, "code")]).toEqual([before, "new\n"]);
    return session;
  };
  const switched = await after("switched", "switch", "-q", "release");
  const linked = await after("linked", "symbolic-ref", "ORIG_HEAD", "refs/heads/main");
  await expect(linked.merge()).rejects.toThrow(/ORIG_HEAD is a link/);
  await switched.merge();
  expect(read(repository, "code")).toBe("new\n");
});
