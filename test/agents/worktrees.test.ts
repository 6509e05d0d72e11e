import { existsSync } from "node:fs";
import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { createHome } from "../cli/home.js";
import { git, newRepository, read } from "../workspace/repository.js";
import { chosenAgents } from "./packages.js";
import { installation } from "./world.js";

// The commands are those of docs/worktrees.md. Nothing in them depends on the agent, so one is enough.
test.each(chosenAgents().slice(0, 1))(
  "three sessions of %s change one repository at once, and are reviewed and merged, one through a conflict",
  async (name) => {
    const { agent, model } = await installation(name);
    const home = createHome(
      stringify({ agents: { real: { ...agent, access: "full" } }, pool: { spare: false }, timeouts: { handover: 0 } }),
    );
    const { cwd, run } = home;
    newRepository({ "greeting.txt": "hello\n" }, cwd);
    await home.serve();
    // No agent goes on before all three are at work.
    const together = (who: string) =>
      `touch ${home.root}/at-${who}; until [ $(ls ${home.root}/at-* | wc -l) = 3 ]; do sleep 0.1; done`;
    const tasks = {
      docs: "cat node_modules/installed > README.md",
      loud: "echo HELLO > greeting.txt && git -c user.name=A -c user.email=a@example.invalid commit -qam Shout",
      polite: "echo 'hello, please' > greeting.txt",
    };
    const setup = "mkdir node_modules && echo installed > node_modules/installed";
    const sent = Object.entries(tasks).map(([session, task]) => {
      const steps = [{ say: "I will look.", calls: [["run", `${together(session)}; ${task}`]] }, { say: "Done." }];
      return run("send", session, "--worktree", "--setup", setup, model.script(session, steps));
    });
    for (const turn of await Promise.all(sent)) {
      expect(turn).toMatchObject({ code: 0, stdout: "I will look.\n\nDone.\n" });
      expect(turn.stderr).not.toContain("overwrite");
    }
    expect(git(cwd, "status", "--porcelain", "--ignored")).toBe("");
    const worktrees = await home.json("worktrees");
    expect(worktrees.map(({ branch }) => branch)).toEqual(["holdfast/docs", "holdfast/loud", "holdfast/polite"]);

    expect((await run("diff", "docs", "--stat")).stdout).toBe("A  README.md  +1 -0\n1 file changed, +1 -0\n");
    expect((await run("diff", "loud")).stdout).toContain("-hello\n+HELLO\n");
    for (const session of ["docs", "loud"]) {
      expect(await run("merge", session)).toMatchObject({
        code: 0,
        stdout: expect.stringMatching(/^Merged .* into main/),
      });
    }
    const refused = await run("merge", "polite");
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/greeting.txt.*merge polite --resolve/) });
    expect(read(cwd, "greeting.txt")).toBe("HELLO\n");

    // Holdfast's prompt has no order for the model, which therefore goes on with the session's script.
    const resolving = "grep -q '^<<<<<<< HEAD' greeting.txt && echo 'HELLO, PLEASE' > greeting.txt";
    model.script("polite", [{ calls: [["run", "true"]] }, { calls: [["run", resolving]] }, { say: "I kept both." }]);
    expect(await run("merge", "polite", "--resolve")).toMatchObject({ code: 0, stdout: "I kept both.\n" });
    expect(model.requestFor("polite").text).toContain("Merge conflict in greeting.txt");
    expect((await run("diff", "polite")).stdout).toContain("-HELLO\n+HELLO, PLEASE\n");

    expect((await run("close", "polite")).stdout).toMatch(/worktree is kept.*holdfast discard polite/);
    expect(await run("merge", "polite")).toMatchObject({ code: 0, stderr: "Its worktree is removed.\n" });
    for (const session of ["docs", "loud"])
      expect((await run("close", session)).stdout).toBe(`${session} is closed.\n`);
    expect([read(cwd, "greeting.txt"), read(cwd, "README.md")]).toEqual(["HELLO, PLEASE\n", "installed\n"]);
    expect([git(cwd, "status", "--porcelain"), git(cwd, "branch"), await home.json("worktrees")]).toEqual([
      "",
      "* main",
      [],
    ]);
    expect(worktrees.filter(({ cwd }) => existsSync(cwd))).toEqual([]);
  },
  180_000,
);
