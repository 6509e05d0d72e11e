import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { accessSync, constants, existsSync, readFileSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { hostname } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { type ErrorCode, HoldfastError, messageOf } from "../../machines/errors.js";
import {
  freeBranch,
  isMade,
  labelOf,
  type MadeWorktree,
  type Workspace,
  type Worktree,
} from "../../machines/workspace/worktree.js";
import { attempt, canonical, expandHome } from "../paths.js";
import { Sequences } from "../sequence.js";
import {
  Checkout,
  discover,
  type Location,
  lfsIn,
  locationOf,
  programsIn,
  type Settings,
  settingsAt,
} from "./checkout.js";
import { type GitOptions, git, gitEnvironment } from "./git.js";
import { isOwnRepository } from "./sandbox-git.js";
import { forgetSetupFiles } from "./setup-files.js";
import { populateSubmodules } from "./submodules.js";

/** By a worktree's path, or by a repository, whose list of worktrees does not bear two changes at once. */
export const exclusively = new Sequences();

/** Every worktree is a folder directly in this one. */
export const worktreesIn = (stateDir: string) => join(stateDir, "worktrees");

export const inRepository = (repository: string, args: string[], options: GitOptions = {}) =>
  git(repository, args, { ...options, env: { GIT_DIR: repository, GIT_ALLOW_PROTOCOL: "none", ...options.env } });

/** Each branch that matches, with its commit and the directory in which it is checked out. */
export async function branchesOf(repository: string, ...patterns: string[]) {
  const format = "--format=%(refname:lstrip=2)%00%(objectname)%00%(worktreepath)";
  const listed = await inRepository(repository, ["for-each-ref", format, ...patterns.map((it) => `refs/heads/${it}`)]);
  return listed
    .split("\n")
    .filter(Boolean)
    .map((line) => {
      const [name = "", commit = "", checkout = ""] = line.split("\0");
      return { name, commit, checkout };
    });
}

const ownBranches = (repository: string) => branchesOf(repository, "holdfast", "holdfast-work");

/** What a worktree of this directory would begin with. `field` names the option in a refusal. */
export async function surveySource(source: string, field = "worktree", code: ErrorCode = "invalid_argument") {
  const { commit, ...found } = await discover(source).catch((error) => {
    throw new HoldfastError(code, `${field}: it needs a git repository with a commit. ${messageOf(error)}`);
  });
  if (commit) return { ...found, commit };
  throw new HoldfastError(code, `${field}: it needs a git repository with a commit, and ${found.top} has none yet.`);
}

/** Chooses a folder and a branch, and changes nothing. */
export async function planWorktree(
  stateDir: string,
  source: string,
  session: string,
  declaration?: string,
): Promise<Workspace> {
  const listing = ["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/holdfast", "refs/heads/holdfast-work"];
  const [{ prefix }, listed] = await Promise.all([
    surveySource(source, declaration, declaration ? "invalid_options" : undefined),
    // The survey says what is wrong with the directory.
    git(source, listing, { env: { GIT_ALLOW_PROTOCOL: "none" } }).catch(() => ""),
  ]);
  const [label, taken] = [labelOf(session), listed.split("\n")];
  const path = join(canonical(worktreesIn(stateDir)), `${label}-${randomBytes(3).toString("hex")}`);
  return { cwd: resolve(path, prefix), worktree: { path, branch: freeBranch(label, taken), source } };
}

export interface Making {
  cwd: string;
  /** The session's worktree that the source lies in. An agent has had that, so nothing in it is trusted. */
  parent: Worktree | undefined;
  /** An agent in a sandbox asked for it, and may have made the repository, so nothing that its settings name is run. */
  isSuspect?: boolean;
  /** Hears what could not be done. */
  tell(message: string): void;
  signal: AbortSignal;
  /** A signal for a step that the worktree can do without. It aborts sooner. */
  optional(): AbortSignal;
}

/** Checks out the source's HEAD on a new branch. Whatever an earlier try has left is cleared away first. */
export async function makeWorktree(plan: Worktree, making: Making): Promise<MadeWorktree> {
  const { path, source } = plan;
  const { parent, isSuspect, signal } = making;
  if (existsSync(path)) await removeWorktree(plan);
  const { commit: base, branch: into, ...found } = await surveySource(source);
  const { repository } = found;
  if (isMade(parent) && canonical(locationOf(parent).repository) !== canonical(repository))
    throw new Error(`${source} no longer belongs to the repository that its worktree was made from.`);
  if (isSuspect && !isOwnRepository(source, found))
    throw new Error(`Its .git leads to ${repository}, outside the sandbox.`);
  const branch = await exclusively.run(repository, () => register(repository, plan, base));
  const link = readFileSync(join(path, ".git"), "utf8");
  const location = { top: path, gitDir: resolve(path, link.replace(/^gitdir: |\n$/g, "")), repository };
  const settings = await settingsAt(location);
  const programs = await checkOut(
    location,
    settings,
    parent?.made?.programs ?? (isSuspect ? lfsIn : programsIn)(settings),
    making,
  );
  await populateSubmodules(path, found.top, { ...making, mayFetch: !parent && !isSuspect });
  signal.throwIfAborted();
  await mkdir(making.cwd, { recursive: true });
  const hook = parent ? parent.made?.hook : hookOf(found.top, repository, settings);
  return { ...plan, branch, made: { base, gitDir: location.gitDir, host: hostname(), into, programs, hook } };
}

/** Adds an empty worktree to the repository. Resolves to its branch, which is another if the planned one is taken by now. */
async function register(repository: string, { path, branch }: Worktree, base: string): Promise<string> {
  const add = (flag: string, name: string) =>
    inRepository(repository, ["worktree", "add", "--quiet", "--no-checkout", flag, name, path, base]).then(() => name);
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  return add("-b", branch).catch(async () => {
    const others = await ownBranches(repository);
    // A branch at the same commit that nobody has checked out is what a crash leaves, and holds nothing.
    const taken = others.filter((it) => it.name !== branch || it.commit !== base || it.checkout);
    const names = taken.map(({ name }) => name);
    return add("-B", freeBranch(basename(branch), names));
  });
}

/** Resolves to the programs that can be used: no filter, if the checkout fails with them. */
async function checkOut(location: Location, settings: Settings, programs: Settings, making: Making) {
  const { tell, signal, parent, isSuspect } = making;
  const fill = (trusted: Settings, signal: AbortSignal) =>
    new Checkout(location, settings, trusted).git(["reset", "--hard", "--quiet"], {
      signal,
      // A partial clone has to fetch its files.
      env:
        parent || isSuspect
          ? {}
          : { GIT_ALLOW_PROTOCOL: gitEnvironment().GIT_ALLOW_PROTOCOL ?? "file:git:http:https:ssh" },
    });
  const withoutFilters = Object.fromEntries(Object.entries(programs).filter(([key]) => !key.startsWith("filter.")));
  const hasFilters = Object.keys(withoutFilters).length < Object.keys(programs).length;
  try {
    await fill(programs, hasFilters ? making.optional() : signal);
  } catch (error) {
    if (!hasFilters) throw error;
    await fill(withoutFilters, signal);
    tell(`A filter failed, so the files that need one are as git stores them. ${messageOf(error)}`);
    return withoutFilters;
  }
  const attributes = attempt(() => readFileSync(join(location.top, ".gitattributes"), "utf8")) ?? "";
  if (/^[^#\n]*\sfilter=lfs\b/m.test(attributes) && !programs["filter.lfs.smudge"] && !programs["filter.lfs.process"])
    tell("Git LFS is not set up, so the files that it keeps are only pointers. See `git lfs install`.");
  return programs;
}

function hookOf(top: string, repository: string, settings: Settings): string | undefined {
  const hook = resolve(top, expandHome(settings["core.hookspath"] ?? join(repository, "hooks")), "post-checkout");
  return attempt(() => accessSync(hook, constants.X_OK) ?? hook);
}

/** Removes a worktree and its branch, whatever they hold. */
export async function removeWorktree(worktree: Worktree): Promise<void> {
  const { path, source, made } = worktree;
  if (!made && !existsSync(path)) return;
  const repository = isMade(worktree)
    ? locationOf(worktree).repository
    : (await discover(source).catch(() => undefined))?.repository;
  await rm(path, { recursive: true, force: true }).catch(async () => {
    // Some package managers make their folders read-only.
    await new Promise((done) => execFile("chmod", ["-R", "u+w", path], done));
    await rm(path, { recursive: true, force: true });
  });
  await forgetSetupFiles(path);
  if (!repository || !existsSync(repository)) return;
  await exclusively.run(repository, async () => {
    // Until it is made, the planned name may be somebody else's.
    const branch = made ? worktree.branch : (await ownBranches(repository)).find((it) => it.checkout === path)?.name;
    // Either may be gone already.
    await inRepository(repository, ["worktree", "remove", "--force", "--force", path]).catch(() => {});
    if (branch) await inRepository(repository, ["branch", "--delete", "--force", branch]).catch(() => {});
  });
}
