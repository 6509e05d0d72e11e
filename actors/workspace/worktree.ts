import { execFile } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { hostname } from "node:os";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../../machines/errors.js";
import type { Worktree } from "../../machines/workspace/worktree.js";
import { Sequences } from "../sequence.js";

/** For a call that no run's deadline covers. */
const LONGEST_CALL = 120_000;

const SUBMODULE_MODE = "160000";
const OVERLOOK_NOTHING = ["-c", "core.fsmonitor=false", "-c", "core.ignoreStat=false"];

const changes = new Sequences();

/** A repository's list of worktrees does not bear two changes at once. */
async function inTurn<Result>(source: string, change: () => Promise<Result>): Promise<Result> {
  const repository = await git(source, ["rev-parse", "--git-common-dir"]).catch(() => "");
  return changes.run(resolve(source, repository), change);
}

/** A host that was started from a git hook has variables that point at another repository. */
export const gitEnvironment = () =>
  Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX)$/.test(name)),
  );

async function git(cwd: string, args: string[], signal?: AbortSignal): Promise<string> {
  const env = gitEnvironment();
  const options = {
    env: { ...env, GIT_TERMINAL_PROMPT: "0" },
    signal,
    timeout: signal ? 0 : LONGEST_CALL,
    maxBuffer: 2 ** 26,
  };
  try {
    const { stdout } = await promisify(execFile)("git", ["-C", cwd, ...OVERLOOK_NOTHING, ...args], options);
    return stdout.replace(/\n$/, "");
  } catch (error) {
    const { code, stderr } = error as { code?: unknown; stderr?: string };
    throw new Error(code === "ENOENT" ? "git is not installed" : `git: ${stderr?.trim() || messageOf(error)}`);
  }
}

/** The commit that a new worktree of this directory would begin at. */
export const headOf = (directory: string) => git(directory, ["rev-parse", "--verify", "HEAD^{commit}"]);

export function planWorktree(stateDir: string, source: string, session: string): Worktree {
  const name = session.replaceAll(".", "-");
  return { path: join(stateDir, "worktrees", name), branch: `holdfast/${name}`, source };
}

/** Resolves to the directory in it that corresponds to the source. */
export function makeWorktree(plan: Worktree, signal: AbortSignal): Promise<{ worktree: Worktree; cwd: string }> {
  const { path, branch, source } = plan;
  return inTurn(source, async () => {
    const base = await headOf(source);
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await git(source, ["worktree", "add", "--quiet", "-b", branch, path, base], signal);
    const gitDir = await git(path, ["rev-parse", "--absolute-git-dir"]);
    const cwd = resolve(path, await git(source, ["rev-parse", "--show-prefix"]));
    await mkdir(cwd, { recursive: true });
    return { worktree: { ...plan, made: { base, gitDir, host: hostname() } }, cwd };
  });
}

/**
 * Removes a worktree and its branch, unless they hold commits, changed files or new ones. Resolves to whether
 * it is gone. Files that git ignores count, since they can be a job's only result.
 */
export function removeIfUnchanged(worktree: Worktree): Promise<boolean> {
  const { path, branch, source } = worktree;
  return inTurn(source, async () => {
    if (await holdsChanges(worktree)) return false;
    await rm(path, { recursive: true, force: true });
    // Either may be gone already, or never have been made.
    await git(source, ["worktree", "remove", "--force", "--force", path]).catch(() => {});
    await git(source, ["branch", "--delete", "--force", branch]).catch(() => {});
    return true;
  });
}

/** Rejects when git cannot tell. */
async function holdsChanges({ path, branch, source, made }: Worktree) {
  // No prompt is sent before `made` is on disk.
  if (!made) return false;
  const movedOn = (commits: string) => commits.split("\n").some((commit) => commit && commit !== made.base);
  const tip = ["for-each-ref", "--format=%(objectname)", `refs/heads/${branch}`];
  if (!existsSync(path)) return made.host !== hostname() || (existsSync(source) && movedOn(await git(source, tip)));
  // Named outright, because the agent could have rewritten the `.git` file.
  const inside = (...args: string[]) => git(path, ["--git-dir", made.gitDir, "--work-tree", path, ...args]);
  if (movedOn(await inside(...tip)) || movedOn(await inside("rev-parse", "HEAD"))) return true;
  const everything = ["--untracked-files=normal", "--ignore-submodules=none", "--ignored"];
  if (await inside("status", "--porcelain", ...everything)) return true;
  return (await inside("ls-files", "--stage", "-v", "-z")).split("\0").some((entry) => mayHideWork(path, entry));
}

/** `git status` looks neither into a submodule that is not checked out, nor at a file that is marked to be passed over. */
function mayHideWork(root: string, indexEntry: string) {
  const [, tag, mode, name] = /^(\S) (\d+) [^\t]+\t(.+)$/s.exec(indexEntry) ?? [];
  if (!name || (tag === "H" && mode !== SUBMODULE_MODE)) return false;
  const path = join(root, name);
  if (!existsSync(path)) return false;
  return mode !== SUBMODULE_MODE || (readdirSync(path).length > 0 && !existsSync(join(path, ".git")));
}
