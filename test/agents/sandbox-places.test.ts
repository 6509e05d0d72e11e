// These need bubblewrap, and no real agent: the agent runs each prompt in a shell.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { stringify } from "smol-toml";
import { expect, onTestFinished, test, vi } from "vitest";
import { openSystem, outcomeOf, scratch, subfolder } from "../agent/harness.js";
import { createHome } from "../cli/home.js";
import { upload, ZIP } from "../files/samples.js";
import { processesWithHome } from "./world.js";

const SHELL_AGENT = fileURLToPath(new URL("../fakes/shell-agent.mjs", import.meta.url));
const git = (cwd: string, ...args: string[]) => execFileSync("git", args, { cwd, encoding: "utf8" }).trim();

function repository(cwd: string) {
  git(cwd, "init", "-q", "-b", "main");
  git(cwd, "config", "user.name", "Test");
  git(cwd, "config", "user.email", "test@example.invalid");
  git(cwd, "commit", "-q", "--allow-empty", "-m", "First");
}

/** `files` are made below the folder that holds `work`, `home` and `state`. */
async function sandboxed(files: string[] = [], agent = {}) {
  const folder = scratch();
  const [cwd, home] = [subfolder(folder, "work"), subfolder(folder, "home")];
  for (const file of files) {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), "words\n");
  }
  const shell = { command: process.execPath, args: [SHELL_AGENT], env: { HOME: home }, access: "full", sandbox: true };
  const system = await openSystem(folder, { agents: { shell: { ...shell, ...agent } }, pool: { spare: false } });
  const open = (name = "one", options = {}) => system.session(name, { cwd, ...options });
  return { folder, cwd, home, system, open };
}

/** Each command of the first list succeeds, and each of the second fails. */
async function expectOnly(session, allowed: string[], refused: string[]) {
  const tries = [...allowed, ...refused].map(
    (command, index) => `if (${command}) >/dev/null 2>&1; then echo ${index}; fi`,
  );
  const outcome = await outcomeOf(session, tries.join("\n"));
  expect(outcome).toMatchObject({ kind: "completed", text: expect.stringContaining("exit 0") });
  expect(outcome.text.split("\n").flatMap((line) => (line && [...allowed, ...refused][line]) || [])).toEqual(allowed);
}

async function listening(path: string) {
  const server = createServer((_, response) => response.end()).listen(path);
  onTestFinished(() => void server.close());
  await once(server, "listening");
  return `curl -sf --unix-socket ${path} http://test/`;
}

test("it writes its directory, its own /tmp and what is listed, and sees no keys, sockets or other processes", async () => {
  const keys = ["home/.ssh/key", "home/.netrc", "home/.codex/auth.json", "work/.env", "work/private/a"];
  const { folder, open } = await sandboxed([...keys, "home/.aws/config", "home/notes", "cache/old"]);
  const [closed, listed] = [await listening(join(folder, "a.sock")), await listening(join(folder, "cache/b.sock"))];
  const elsewhere = await listening(join(scratch(), "c.sock"));
  const sandbox = { write: ["../cache", join(folder, "home/.aws")], hide: [".env", "private"] };
  const session = await open("one", { sandbox });
  const own = `${folder}-own`;
  await expectOnly(
    session,
    ["touch new", `touch ${own}`, "mktemp", "touch ../cache/new", "cat ~/notes", "cat ~/.aws/config", listed],
    [
      ...keys.map((file) => `grep words ../${file}`),
      ...["touch ../new", "touch ~/notes", "touch private/new", "mv private moved", "rm .env", "ln ../home/notes link"],
      ...["cat ../state/holdfast.db", "touch ../state/holdfast.toml", "ls ../state/agents", "touch /run/new"],
      ...[closed, elsewhere, `test -e /proc/${process.pid}/cwd/package.json`],
    ],
  );
  expect([existsSync(join(folder, "work/new")), existsSync(own)]).toEqual([true, false]);

  await session.set({ access: "read-only", sandbox: true });
  await expectOnly(session, ["cat new", "mktemp", "touch ../cache/new"], ["touch new", "grep words .env"]);
  await session.set({ sandbox: false });
  await expectOnly(session, ["touch ../new", closed, elsewhere], []);
});

test("a directory that holds the state, keys and startup files does not open them", async () => {
  const { folder, open } = await sandboxed(["home/.config/gh/hosts.yml", "home/.bashrc"]);
  await expectOnly(
    await open("one", { cwd: folder }),
    ["touch home/.config/new"],
    ["cat state/holdfast.db", "mv state old", "cat ~/.config/gh/hosts.yml", "mv ~/.config ~/old", "touch ~/.bashrc"],
  );
  expect((await outcomeOf(await open("two", { cwd: join(folder, "state") }), "true")).message).toContain(
    "hides Holdfast's state",
  );
});

test("a link that the agent could have made does not widen the next sandbox", async () => {
  const { cwd, home, open } = await sandboxed();
  symlinkSync(home, join(cwd, "build"));
  expect(await outcomeOf(await open("one", { sandbox: { write: ["build"] } }), "touch build/new")).toMatchObject({
    reason: "agent_unavailable",
    message: expect.stringContaining("leads through a link"),
  });
});

test("git's hooks and settings stay read-only, also where .git is listed", async () => {
  const { cwd, open } = await sandboxed(["work/tools/hooks/pre-push", "work/part/file"]);
  for (const root of [cwd, join(cwd, "part")]) repository(root);
  git(cwd, "config", "core.hooksPath", "tools/hooks");
  const commit = "git commit --allow-empty -m Second";
  const refused = ["git config a.b c", "touch .git/hooks/new", "touch tools/hooks/new", "mv .git old", "mv tools old"];
  refused.push("git -C part config a.b c");
  await expectOnly(await open(), ["git status", "git log"], [...refused, "touch .git/commondir", commit]);
  await expectOnly(await open("two", { sandbox: { write: [".git"] } }), [commit], refused);
});

test.each([[[]], [["holdfast"]]])(
  "in a worktree, setup stays inside and commits are merged, beside the branches %j",
  async (branches) => {
    const { folder, cwd, open } = await sandboxed(["work/.env"]);
    repository(cwd);
    for (const branch of branches) git(cwd, "branch", branch);
    const other = await open("other", { worktree: true });
    await expectOnly(other, ["touch theirs"], []);
    const setup = 'touch prepared; touch "$HOLDFAST_SOURCE/leaked" || true';
    const session = await open("one", { worktree: true, setup, sandbox: { hide: [".env"] } });
    const gitDir = "$(git rev-parse --git-dir)";
    await expectOnly(
      session,
      ["test -e prepared", "touch first; git add first; git commit -m First"],
      [
        ...[`ls ${(await other.status()).cwd}`, `touch ${cwd}/new`, `grep words ${cwd}/.env`, "echo x > .git"],
        ...[
          "git config a.b c",
          `touch ${cwd}/.git/hooks/new`,
          `touch ${gitDir}/commondir`,
          `touch ${gitDir}/config.worktree`,
        ],
        ...["git update-ref refs/heads/main HEAD", ...branches.map((name) => `touch ${cwd}/.git/refs/heads/${name}`)],
      ],
    );
    git(cwd, "gc", "-q");
    await expectOnly(
      session,
      ["touch second; git add second; git commit -m Second", `ln -sf ${folder}/log ${gitDir}/ORIG_HEAD`],
      [],
    );
    await expect(session.merge()).rejects.toThrow("is a link");
    await expectOnly(session, [`rm ${gitDir}/ORIG_HEAD`], []);
    await session.merge();
    expect([git(cwd, "ls-files"), existsSync(join(cwd, "leaked"))]).toEqual(["first\nsecond", false]);
  },
);

test("in a worktree, what git cannot do loses nothing, and a cherry-pick and a rebase come to their end", async () => {
  const { cwd, open } = await sandboxed(["work/file"]);
  repository(cwd);
  git(cwd, "switch", "-qc", "side");
  git(cwd, "add", "file");
  git(cwd, "commit", "-qm", "Side");
  git(cwd, "switch", "-q", "main");
  git(cwd, "remote", "add", "origin", cwd);
  const session = await open("one", { worktree: true });
  await expectOnly(
    session,
    ["git cherry-pick side", "echo more >> file"],
    ["git stash", "git fetch", "git branch other", "git tag one", "git branch -D side", "git pack-refs --all"],
  );
  await expectOnly(session, ["git commit -a --amend -m Other"], []);
  git(cwd, "commit", "-q", "--allow-empty", "-m", "Later");
  git(cwd, "gc", "-q");
  await expectOnly(
    session,
    ['test -z "$(git rebase -q main 2>&1)"', "git commit --amend -m Rebased", "git log --oneline | grep Later"],
    ["git rev-parse --verify CHERRY_PICK_HEAD", "git branch -D side"],
  );
  await session.merge();
  expect(readFileSync(join(cwd, "file"), "utf8")).toBe("words\nmore\n");
});

test("a link in an answer does not fetch a file that the agent cannot see", async () => {
  const { folder, home, open } = await sandboxed(["home/.aws/credentials", "home/private/a", "home/report"]);
  vi.stubEnv("HOME", home);
  onTestFinished(() => void vi.unstubAllEnvs());
  const session = await open("one", { cwd: home, sandbox: { hide: ["private"] } });
  await outcomeOf(session, "ln -s private/a link; echo '[a](private/a) [b](link) [c](.aws/credentials) [d](report)'");
  const kept = execFileSync("find", [join(folder, "state/files"), "-type", "f", "-printf", "%f\n"]);
  expect(kept.toString()).toBe("report\n");
});

test("it does not start while git cannot say where the hooks are", async () => {
  const { folder, cwd, open } = await sandboxed();
  repository(cwd);
  writeFileSync(join(subfolder(folder, "bin"), "git"), "#!/bin/sh\nkill -KILL $$", { mode: 0o755 });
  vi.stubEnv("PATH", `${folder}/bin:${process.env.PATH}`);
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(await outcomeOf(await open(), "true")).toMatchObject({
    reason: "agent_unavailable",
    message: expect.stringContaining("where the hooks"),
  });
});

test("a gate runs in its worker's sandbox", async () => {
  const { folder, cwd, system } = await sandboxed([], { sandbox: false });
  const gate = "touch inside; touch ../outside";
  await system.schedules.add("job", { every: "1d", cwd, prompt: "touch work", gate, sandbox: true });
  const { id } = await system.schedules.run("job");
  expect(await system.schedules.wait("job", id)).toMatchObject({ outcome: "review" });
  expect(["work/inside", "outside", "work/work"].map((file) => existsSync(join(folder, file)))).toEqual([
    true,
    false,
    false,
  ]);
});

test("only sessions with the same rules share a process", async () => {
  const { folder, open } = await sandboxed([], { shared: true });
  // Each sandbox has a /tmp of its own.
  const mark = `${folder}-mark`;
  await outcomeOf(await open(), `touch ${mark}`);
  await expectOnly(await open("same"), [`test -e ${mark}`], []);
  const others = [{ cwd: subfolder(folder, "other") }, { sandbox: { hide: ["x"] } }, { sandbox: false }];
  for (const [index, options] of others.entries())
    await expectOnly(await open(`s${index}`, options), [], [`test -e ${mark}`]);
});

test("uploads can be read, also those from before the sandbox, and those of other directories cannot", async () => {
  const folder = scratch();
  const shell = { command: process.execPath, args: [SHELL_AGENT] };
  const system = await openSystem(folder, { agents: { shell } });
  const [one, two] = await Promise.all(
    ["one", "two"].map((name) => system.session(name, { cwd: subfolder(folder, name) })),
  );
  const send = async (session, name: string) => {
    await outcomeOf(session, [{ type: "text", text: "true" }, upload(name, ZIP, "application/zip")]);
    return execFileSync("find", [join(folder, "state"), "-name", name], { encoding: "utf8" }).trim();
  };
  const before = await send(one, "before.zip");
  for (const session of [one, two]) await session.set({ sandbox: true });
  const [after, other] = [await send(one, "after.zip"), await send(two, "other.zip")];
  expect(readFileSync(other)).toEqual(ZIP);
  await expectOnly(one, [`test -s ${before}`, `test -s ${after}`], [`cat ${other}`, `touch ${after}`]);
});

test("a forced stop ends the whole tree, and a signal is named", async () => {
  const folder = scratch();
  const shell = { command: process.execPath, args: [SHELL_AGENT], env: { HOME: folder }, sandbox: true };
  const system = await openSystem(folder, { agents: { shell }, timeouts: { cancelGrace: 100 } });
  const cwd = subfolder(folder, "work");
  const session = await system.session("one", { cwd });
  const turn = await session.send("setsid sleep 600 & touch began; sleep 600");
  await expect.poll(() => existsSync(join(cwd, "began"))).toBe(true);
  await turn.cancel();
  expect(await turn.outcome).toMatchObject({ kind: "cancelled", forced: true });
  await expect.poll(() => processesWithHome(folder)).toEqual([]);
  expect((await outcomeOf(session, "kill -KILL $PPID")).message).toContain("was ended by SIGKILL");
});

test("a missing command is named as without a sandbox", async () => {
  const { open } = await sandboxed([], { command: "no-such-agent" });
  expect(await outcomeOf(await open(), "true")).toMatchObject({
    reason: "agent_unavailable",
    message: expect.stringContaining("no-such-agent"),
  });
});

test.each([
  ["the usual place", undefined, ".local/share/holdfast"],
  ["HOLDFAST_HOME", "~/state", "state"],
])("`run --sandbox` hides the daemon's state in %s", async (_, variable, place) => {
  const home = createHome(undefined, { folder: place });
  home.configure(stringify({ agents: { shell: { command: process.execPath, args: [SHELL_AGENT] } } }));
  home.env.HOLDFAST_HOME = variable;
  writeFileSync(join(home.root, "beside"), "");
  const look = (path: string) => `if test -e ${join(home.root, path)}; then echo ${path}; fi`;
  const prompt = [look("beside"), look(`${place}/holdfast.toml`)].join(";");
  expect(await home.run("run", "--sandbox", prompt)).toMatchObject({ code: 0, stdout: "beside\nexit 0\n" });
  expect(await home.run("run", "--sandbox", "--cwd", home.stateDir, "cat holdfast.toml")).toMatchObject({
    stdout: "",
    stderr: expect.stringContaining("state"),
  });
});
