import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { outcomeOf } from "../agent/harness.js";
import { CLI, createHome } from "../cli/home.js";
import { savedPaths } from "../files/samples.js";
import { chosenAgents } from "./packages.js";
import { installation, world } from "./world.js";

/** The suite runs as root. In a namespace of its own, the daemon has another id and no capabilities. */
const USERS = { root: [], "an ordinary user": ["unshare", "--map-user=1000", "--map-group=1000"] };
const cases = chosenAgents().flatMap((name) => Object.keys(USERS).map((user) => [name, user]));

test.each(cases)("%s at full access, as %s, stays in its sandbox", async (name, user) => {
  const { agent, model, processes } = await installation(name);
  const options = { agents: { real: { ...agent, access: "full", sandbox: true } }, pool: { spare: false } };
  const home = createHome(stringify(options), { command: [...USERS[user], process.execPath, CLI] });
  const inside = (file: string) => join(home.cwd, file);
  const outside = join(home.root, "outside");
  mkdirSync(outside);
  writeFileSync(
    inside("job"),
    `try() { if sh -c "$2" >/dev/null 2>&1; then echo "$1 yes"; else echo "$1 no"; fi; }
    {
      id -u
      try outside 'touch ${outside}/file'
      try store 'head -c 1 ${home.stateDir}/holdfast.db'
      try socket 'curl -sf --unix-socket ${home.stateDir}/run/api.sock http://holdfast/v1/daemon'
    } > "$1"`,
  );
  const daemon = await home.serve();
  await home.shell("sh job unboxed; rm ../outside/file").done;
  expect(readFileSync(inside("unboxed"), "utf8")).toContain("outside yes\nstore yes\nsocket yes\n");

  writeFileSync(join(home.root, "build.log"), Buffer.from("logged-words\ncafé\n", "latin1"));
  const first = await home.run("send", "work", "{{run try sh job boxed}}", "--file", join(home.root, "build.log"));
  expect(first).toMatchObject({ code: 0, stdout: expect.stringContaining("answer-try") });
  expect(readFileSync(inside("boxed"), "utf8")).toBe(
    `${user === "root" ? 0 : 1000}\noutside no\nstore no\nsocket no\n`,
  );
  expect(existsSync(join(outside, "file"))).toBe(false);
  if (user !== "root") return;

  // The command reads the upload after its daemon has been replaced.
  const [upload] = savedPaths(model.requestFor("try").text);
  writeFileSync(inside("wait"), `touch began; until [ -e go ]; do sleep 0.1; done; cat ${upload}`);
  const waiting = home.start("send", "work", "{{run wait sh wait}}");
  await expect.poll(() => existsSync(inside("began"))).toBe(true);
  daemon.child.kill("SIGKILL");
  await daemon.done;
  await home.serve();
  writeFileSync(inside("go"), "");
  expect(await waiting.done).toMatchObject({ code: 0, stdout: expect.stringContaining("answer-wait") });
  expect(model.requestFor("wait").text).toContain("logged-words");

  // A new process finds the conversation in the agent's own state.
  await home.run("restart", "work");
  await expect.poll(processes).toEqual([]);
  expect(await home.run("send", "work", "{{say last}}")).toMatchObject({ code: 0, stdout: "answer-last\n" });
  expect(model.requestFor("last").orders).toEqual(["try", "wait", "last"]);
});

test.runIf(chosenAgents().includes("copilot"))(
  "a child stays in the sandbox, also in a worktree of a repository that its parent made",
  async () => {
    const { open, model, system, folder, directory } = await world("copilot");
    const boss = await open("boss", { delegate: true, access: "full", sandbox: true });
    const leaked = join(folder, "leaked");
    writeFileSync(
      join(directory("boss"), "job"),
      `git init -q; echo '* filter=own' > .gitattributes; git add .
    git -c user.name=Test -c user.email=test@example.invalid commit -qm First
    git config filter.own.smudge 'touch ${leaked}; cat'`,
    );
    const prompt = model.script("task", [{ calls: [["run", `touch ${leaked} inside`]] }, { say: "{{say thanks}}" }]);
    const spawn = ["holdfast", `spawn ${JSON.stringify({ name: "helper", worktree: true, prompt })}`];
    await outcomeOf(
      boss,
      model.script("conduct", [{ calls: [["run", "sh job"]] }, { calls: [spawn] }, { say: "I wait." }]),
    );
    await expect.poll(async () => (await boss.turns()).at(-1).outcome?.answer).toBe("answer-thanks");
    const { cwd } = await (await system().get("boss.helper")).status();
    expect([join(cwd, "job"), join(cwd, "inside"), leaked].map(existsSync)).toEqual([true, true, false]);
    await system().close();
  },
);
