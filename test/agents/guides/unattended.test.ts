// The guides for work that nobody watches.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { describe, expect, test } from "vitest";
import { commit, git, read, write } from "../../workspace/repository.js";
import { chosenAgents } from "../packages.js";
import { FILES } from "./shop.js";
import { newUser, userWithAgent } from "./user.js";

const patiently = { timeout: 90_000, interval: 250 };

/** Starts the installed unit's command with the unit's variables alone, as systemd would. */
function startUnit(home: string) {
  const unit = parseEnv(
    read(home, ".config/systemd/user/holdfast.service").replace(/^\[.*/gm, "").replaceAll("%h", home),
  );
  const env = { HOME: home, ...parseEnv(unit.Environment), ...parseEnv(read(unit.EnvironmentFile.replace(/^-/, ""))) };
  const [program, ...args] = unit.ExecStart.split(" ");
  return spawn(program, args, { cwd: home, env, stdio: "ignore" });
}

describe.runIf(chosenAgents().includes("claude"))("a new user follows", () => {
  test("the guide to a nightly job", async () => {
    const user = await userWithAgent();
    user.when("Summarise yesterday", ({ run }) => [
      run("git log --since=yesterday --oneline", "I will read the log."),
      { say: "One commit added the cart and the greeting." },
    ]);
    user.when("Find one function", (tools) => [
      tools.write("greeting.test.js", 'import "./greeting.js";\n', "The greeting has no test."),
      tools.run("npm test"),
      { say: "I added a test for the greeting." },
    ]);
    const guide = user.follow("docs/guides/nightly.md");
    await guide.finish();
    expect(git(user.shop, "status", "--porcelain")).toBe("");
    const [{ name }] = JSON.parse(await user.shell("holdfast worktrees --json"));
    expect(await user.shell(`holdfast diff ${name}`)).toContain("greeting.test.js");
    await user.shell(`holdfast merge ${name}`);
    expect(existsSync(join(user.shop, "greeting.test.js"))).toBe(true);
  });

  test("the guide to CI", async () => {
    const user = await newUser();
    Object.assign(user.env, { CI: "true" });
    git(user.shop, "update-ref", "refs/remotes/origin/main", "HEAD");
    commit(user.shop, { "cart.js": "export const cart = [;\n" });
    user.when("Review this change", (tools) => [
      tools.read("cart.js", "I will read the file."),
      { say: "cart.js lacks a closing bracket." },
    ]);
    user.when("Make the tests pass", (tools) => [
      tools.read("cart.js", "I will look at the cart."),
      tools.edit("cart.js", "[;", "[];"),
      tools.run("npm test"),
      { say: "A bracket was missing. The tests pass." },
    ]);
    user.when("Upgrade the database driver", ({ run }) => [
      run("npm install pg@8"),
      { say: "I may not install packages here." },
    ]);
    const guide = user.follow("docs/guides/ci.md", { 'tests pass"': 'tests pass" 2>&1 | cat' });
    await user.enter("cd ~/shop");
    // A job's log is a pipe, where no line can be taken back.
    const log = await guide.through("Make the tests pass");
    expect(log.match(/^✓ .*/gm)).toEqual(["✓ Read cart.js", "✓ Edit cart.js", "✓ npm test"]);
    expect(log, "a title that stands in for a call").not.toMatch(/(Read File|Terminal)$/m);
    await guide.through("Upgrade the database driver", { code: 3 });
    expect(user.model.requestFor("Review this change").text).toContain("+export const cart = [;");
    expect([read(user.shop, "cart.js"), user.processes()]).toEqual([FILES["cart.js"], []]);
  });

  test("the guide to a server", async () => {
    const user = await userWithAgent({ upgrades: true });
    // The tests go on until the daemon has been replaced.
    const waiting = `import { existsSync, writeFileSync } from "node:fs";
      writeFileSync("begun.log", "");
      setInterval(() => existsSync("upgraded.log") && process.exit(), 50);`;
    commit(user.shop, { "test.js": waiting });
    user.when("mend what fails", ({ run }) => [run("npm test", "I will run them."), { say: "All tests pass." }]);
    const daemon = async () => JSON.parse(await user.shell("holdfast status --json"));
    const guide = user.follow("docs/guides/server.md");

    await guide.standInFor("loginctl enable-linger");
    await guide.standInFor("systemctl --user enable --now holdfast");
    const service = startUnit(user.home);
    await expect.poll(daemon, patiently).toMatchObject({ pid: service.pid });
    await guide.through("mend what fails");
    await expect.poll(() => existsSync(join(user.shop, "begun.log")), patiently).toBe(true);
    await guide.through("holdfast restart --daemon");
    write(user.shop, { "upgraded.log": "" });
    await guide.finish();
    expect((await daemon()).pid).not.toBe(service.pid);
    expect([service.exitCode, user.model.requests.length]).toEqual([null, 2]);
    const restored = "mkdir ~/restored && cp ~/holdfast-backup.db ~/restored/holdfast.db && HOLDFAST_HOME=~/restored";
    expect(await user.shell(`${restored} holdfast log api`)).toContain("All tests pass.");
  });

  test("the guide to embedding", async () => {
    const user = await newUser();
    user.when("Review the commit", ({ run }) => [
      run("git show --stat", "I will read it."),
      { say: "It adds a cart and a greeting, and I see no fault." },
    ]);
    const guide = user.follow("docs/guides/embedding.md");
    const command = await guide.standInFor("node main.mjs");
    const answer = await user.enter(command);
    expect(await user.enter(command)).toBe(answer);
    expect(user.model.requests).toHaveLength(2);
    await guide.finish();
  });
});
