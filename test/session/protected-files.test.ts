import { execFileSync } from "node:child_process";
import { linkSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { startSession, temporaryDirectory } from "./setup.js";

function make(root, ...files) {
  for (const file of files) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), "");
  }
}

/** The paths that a session at `edit` changes without asking. */
async function unasked(cwd, paths, options = {}, kind = "edit") {
  const { begin } = await startSession({ onPermission: () => false, ...options }, { cwd, access: "edit" });
  const { received } = await begin("hold");
  const allowed = [];
  for (const path of paths) if (await received.ask({ title: "Change", kind, paths: [path] })) allowed.push(path);
  return allowed;
}

const ORDINARY = ["src/a.ts", ".gitignore", ".github/workflows/ci.yml", "git/config", "head/a", ".env.example"];

test("edit asks about files that carry execution or permissions, however they are spelt", async () => {
  const git = [".git", ".git/config", "lib/.git/hooks/pre-commit", "lib/.git", "HEAD", ".husky/pre-commit"];
  const spellings = [".GIT/config", ".g\u200cit/config", "./.git//config", " .git/config", ".Claude/Settings.json"];
  const agents = [".claude/settings.local.json", ".mcp.json", ".codex/config.toml", ".gemini/settings.json", ".env"];
  const more = ["opencode.json", ".opencode/plugin/a.js", ".github/hooks/a.json", "app/.claude/settings.json"];
  const paths = [...ORDINARY, ...git, ...spellings, ...agents, ...more];
  expect(await unasked(temporaryDirectory(), paths)).toEqual(ORDINARY);
});

test("edit asks about such files under any other name", async () => {
  const cwd = temporaryDirectory();
  make(cwd, ".git/config", ".git/hooks/a", "scripts/hook", "scripts/other", "dotfiles/claude/a", "twin/a");
  make(cwd, "bare/HEAD", "bare/objects/a");
  symlinkSync(".git", join(cwd, "alias"));
  symlinkSync("dotfiles/claude", join(cwd, ".claude"));
  symlinkSync("../../scripts/hook", join(cwd, ".git/hooks/pre-commit"));
  linkSync(join(cwd, ".git/config"), join(cwd, "twin/config"));
  const names = ["alias/config", "dotfiles/claude/settings.json", "scripts/hook", "twin/config", "bare/config"];
  expect(await unasked(cwd, [...names, "scripts/other", "twin/a"])).toEqual(["scripts/other", "twin/a"]);
});

test("edit asks about the hooks and settings that git's settings name, also from a subdirectory", async () => {
  const top = temporaryDirectory();
  make(top, "app/hooks/a", "app/lint.sh");
  symlinkSync("../lint.sh", join(top, "app/hooks/pre-push"));
  const git = (...args) => execFileSync("git", args, { cwd: top });
  git("init", "-q");
  git("config", "core.hooksPath", "app/hooks");
  git("config", "core.fsmonitor", "app/watch.sh");
  git("config", "include.path", "../app/shared.config");
  const paths = ["hooks/pre-commit", "lint.sh", "watch.sh", "shared.config", "src/hooks/use.ts"];
  expect(await unasked(join(top, "app"), paths)).toEqual(["src/hooks/use.ts"]);
  const fromTop = paths.map((path) => `app/${path}`);
  expect(await unasked(top, fromTop)).toEqual(["app/src/hooks/use.ts"]);
});

test.each([
  ["delete", ["lib/a"]],
  ["move", ["lib/a"]],
  ["read", [".", "lib", "lib/.git/config", "lib/a"]],
])("%s goes unasked for %j", async (kind, allowed) => {
  const cwd = temporaryDirectory();
  make(cwd, "lib/.git/config", "lib/a");
  expect(await unasked(cwd, [".", "lib", "lib/.git/config", "lib/a"], {}, kind)).toEqual(allowed);
});

test("edit asks about Holdfast's state, except in a worktree that is kept there", async () => {
  const home = temporaryDirectory();
  make(home, "state/worktrees/w/.git");
  const options = { stateDir: join(home, "state") };
  expect(await unasked(home, ["state/holdfast.db", "state/new", "stated"], options)).toEqual(["stated"]);
  const worktree = join(home, "state/worktrees/w");
  expect(await unasked(worktree, [".git", "../../new", "a"], options)).toEqual(["a"]);
});

test("edit asks about the daemon's state also in a host that has its own", async () => {
  const home = temporaryDirectory();
  vi.stubEnv("HOME", home).stubEnv("HOLDFAST_HOME", "~/daemon");
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(await unasked(home, ["daemon/workflows/a.js", "daemon/mcp.json", "a"])).toEqual(["a"]);
});

test("edit asks about an agent's settings where a variable has moved them", async () => {
  const cwd = temporaryDirectory();
  const { host, begin } = await startSession({ onPermission: () => false }, { cwd, access: "edit" });
  await host.system.configure({ agents: { scripted: { run: host.agent.run, env: { CODEX_HOME: join(cwd, "own") } } } });
  const { received } = await begin("hold");
  const edits = ["own/config.toml", "other"].map((path) => received.ask({ title: "E", kind: "edit", paths: [path] }));
  expect(await Promise.all(edits)).toEqual([false, true]);
});
