import { existsSync, readFileSync, unlinkSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import type { Merge, MergeOptions } from "../../machines/workspace/changes.js";
import { naming } from "../../machines/workspace/wording.js";
import type { MadeWorktree } from "../../machines/workspace/worktree.js";
import { attempt, canonical } from "../paths.js";
import { Checkout, discover, mainDirectoryOf } from "./checkout.js";
import { advanceTo, commitOf, isRebasing, targetOf, writeCommit } from "./commits.js";
import { notesOnNested } from "./diff.js";
import { fastForward } from "./fast-forward.js";
import { fieldsOf, gitFailure } from "./git.js";
import { linkInGitData } from "./sandbox-git.js";
import { bytesOf, notBySetup, readable, readSetupFiles } from "./setup-files.js";
import { Snapshot } from "./snapshot.js";
import { assertSubmodulesShared } from "./submodules.js";
import { branchesOf, exclusively, inRepository } from "./worktree.js";

export interface Merging extends MergeOptions {
  /** How a person names the session in a command. */
  session: string;
  /** A closed session has no agent to resolve a conflict. */
  isOpen: boolean;
  message: string;
  signal?: AbortSignal | undefined;
}

/** The conflicts are in the worktree now, and `reports` are git's words for them. */
export type Conflicted = { state: "conflicted"; into: string; conflicts: string[]; reports: string[] };

type Target = Awaited<ReturnType<typeof branchesOf>>[number];

/**
 * Brings all of a worktree's changes into a branch. The result is computed apart from every checkout, and the branch
 * only ever moves forward to it, so that a refusal has changed nothing.
 */
export async function mergeWorktree(worktree: MadeWorktree, how: Merging): Promise<Merge | Conflicted> {
  assertNoLink(worktree.made.gitDir);
  const checkout = await Checkout.of(worktree);
  const bySetup = await readSetupFiles(worktree.path);
  const merge = async (snapshot: Snapshot): Promise<Merge | Conflicted> => {
    const target = await findTarget(checkout, worktree, how);
    const into = target.name;
    const tree = await snapshot.writeTree(bySetup);
    await assertResolved(snapshot, tree, how);
    const commit = await commitOf(snapshot, tree, how.message);
    const notes = await notesOnNested(snapshot, bySetup);
    if (await checkout.contains(target.commit, commit))
      return { state: "unchanged", into, commit: target.commit, notes };
    const home = target.checkout ? await openClean(target, worktree) : undefined;
    let result = commit;
    if (!(await checkout.contains(commit, target.commit))) {
      const { tree, conflicts } = await combine(checkout, commit, target.commit);
      if (conflicts && !how.resolve) throw conflictError(into, conflicts, worktree, how);
      if (conflicts) return bringConflicts(snapshot, worktree, commit, target);
      result = await writeCommit(
        checkout,
        tree,
        [target.commit, commit],
        `Merge branch '${worktree.branch}' into ${into}`,
      );
    }
    await assertSubmodulesShared(checkout, target, result, worktree.branch);
    how.signal?.throwIfAborted();
    // First, since after a crash in between, merging again only repeats the same changes.
    await moveTarget(checkout, target, home, result);
    await advanceTo(snapshot, worktree, commit);
    return { state: "merged", into, commit: result, notes };
  };
  return exclusively.run(`merge ${checkout.location.repository}`, () => Snapshot.use(checkout, how, merge));
}

function assertNoLink(gitDir: string) {
  const link = linkInGitData(gitDir);
  if (!link) return;
  throw new HoldfastError(
    "git_failed",
    `${link} is a link, which git would write through. Nothing was merged. Remove it.`,
  );
}

async function findTarget({ location }: Checkout, worktree: MadeWorktree, how: Merging): Promise<Target> {
  const refusal = (cause: string) =>
    new HoldfastError("invalid_argument", `${cause} Name a branch: \`holdfast merge ${how.session} --into BRANCH\`.`);
  const into = how.into ?? (await targetOf(worktree));
  if (!into) throw refusal(`${worktree.source} is on no branch.`);
  const target = (await branchesOf(location.repository, into)).find(({ name }) => name === into);
  if (!target) throw refusal(`There is no branch ${into}.`);
  if (into === worktree.branch || target.checkout === worktree.path)
    throw refusal(`The worktree is on ${into} itself.`);
  return target;
}

/** Markers would be merged like any other text. */
async function assertResolved(snapshot: Snapshot, tree: string, { session }: Merging) {
  const { checkout, top, unmerged, mergeHead, head = tree } = snapshot;
  const refusal = (cause: string) =>
    new HoldfastError("merge_conflict", `${cause} Nothing was merged. Tell ${session} to finish, or do so in ${top}.`);
  if (isRebasing(checkout.location.gitDir)) throw refusal("A rebase is under way in the worktree.");
  const hasMarkers = (path: string) => /^>{7} /m.test(attempt(() => readFileSync(bytesOf(top, path), "latin1")) ?? "");
  // The agent may have committed what `bringConflicts` left.
  const args = ["grep", "-l", "-z", "-a", "-E", "^>{7} refs/heads/"];
  const markedIn = async (tree: string) =>
    fieldsOf((await checkout.tryGit([...args, tree], snapshot.options())).stdout).map((it) =>
      it.slice(tree.length + 1),
    );
  const lastMerge = mergeHead ?? (await checkout.git(["rev-list", "--merges", "--max-count=1", head, "--"]));
  const marked = lastMerge ? await markedIn(tree) : [];
  const inherited = marked.length > 0 ? await markedIn(mergeHead ?? `${lastMerge}^2`) : [];
  const open = [...unmerged.filter(hasMarkers).map(readable), ...marked.filter((path) => !inherited.includes(path))];
  if (open.length > 0) throw refusal(`Conflict markers are left in ${naming([...new Set(open)])}.`);
}

/** The checkout that has the target's branch, unless something is uncommitted there. */
async function openClean({ name, checkout: top }: Target, worktree: MadeWorktree): Promise<Checkout | undefined> {
  if (!existsSync(top)) return undefined;
  const found = await discover(top);
  const repository = join(worktree.made.gitDir, "../..");
  if (canonical(found.repository) !== canonical(repository) || found.branch !== name)
    throw new HoldfastError("git_failed", `${name} is checked out in ${top}, which git no longer recognises.`);
  // The target may be another session's worktree.
  if (canonical(found.gitDir) !== canonical(repository)) assertNoLink(found.gitDir);
  const home = await Checkout.open({ ...found, repository }, worktree.made.programs);
  const dirty = await Snapshot.use(home, { isPassing: true }, async ({ checkout, mergeHead, nested }) => {
    const list = async (...args: string[]) => fieldsOf(await checkout.git(args, { encoding: "latin1" }));
    const modified = (await list("ls-files", "-z", "--modified")).filter((path) => !nested.includes(`${path}/`));
    const staged = await list("diff-index", "-z", "--cached", "--name-only", "HEAD", "--");
    const paths = new Set([...staged, ...(await notBySetup(top, modified, await readSetupFiles(top)))]);
    return mergeHead
      ? "a merge under way"
      : paths.size > 0 && `uncommitted changes (${naming([...paths].map(readable))})`;
  });
  if (!dirty) return home;
  throw new HoldfastError(
    "dirty_target",
    `${name} is checked out in ${top}, which has ${dirty}. Nothing was merged. Commit or stash them first.`,
  );
}

async function combine(checkout: Checkout, ours: string, theirs: string) {
  // Attributes and merge drivers are those of the person's checkout.
  const env = { GIT_WORK_TREE: mainDirectoryOf(checkout.location.repository) };
  const exit = await checkout.tryGit(["merge-tree", "--write-tree", "--name-only", ours, theirs], { env });
  if (/usage: git merge-tree|unknown rev --write-tree/.test(exit.stderr + exit.stdout))
    throw new HoldfastError("git_failed", "Merging into a branch that has moved on needs git 2.38 or later.");
  const [named = "", ...said] = exit.stdout.trim().split("\n\n");
  const [tree, ...conflicts] = named.split("\n");
  if (!tree || (exit.code !== 0 && exit.code !== 1)) throw gitFailure(exit);
  const reports = said.flatMap((part) => part.split("\n")).filter((line) => !line.startsWith("Auto-merging "));
  return { tree, conflicts: exit.code === 1 ? conflicts : undefined, reports };
}

function conflictError(into: string, conflicts: string[], { path }: MadeWorktree, { session, isOpen }: Merging) {
  const offer = isOpen
    ? `To have the agent resolve it in its worktree, run \`holdfast merge ${session} --resolve\`.`
    : `The session is closed, so commit in ${path}, merge ${into} there, and try again.`;
  const where = conflicts.length > 0 ? ` in ${naming(conflicts)}` : "";
  return new HoldfastError("merge_conflict", `The changes conflict with ${into}${where}. Nothing was merged. ${offer}`);
}

/** Leaves the worktree as `git merge` would, which itself may run commands in submodules. */
async function bringConflicts(snapshot: Snapshot, worktree: MadeWorktree, commit: string, target: Target) {
  const { checkout } = snapshot;
  await advanceTo(snapshot, worktree, commit);
  // By these names, since they label the markers.
  const { tree, conflicts = [], reports } = await combine(checkout, "HEAD", `refs/heads/${target.name}`);
  // What `setup` wrote, such as a lockfile, is nobody's work and gives way.
  const incoming = fieldsOf(
    await checkout.git(["diff-tree", "-r", "-z", "--name-only", commit, tree], { encoding: "latin1" }),
  );
  const others = new Set(await notBySetup(worktree.path, incoming, await readSetupFiles(worktree.path)));
  for (const path of incoming) if (!others.has(path)) attempt(() => unlinkSync(bytesOf(worktree.path, path)));
  await checkout.tryGit(["update-index", "-q", "--ignore-submodules", "--refresh"]);
  await checkout.git(["read-tree", "-m", "-u", commit, tree]);
  const mergeHead = join(checkout.location.gitDir, "MERGE_HEAD");
  await rm(mergeHead, { force: true });
  await writeFile(mergeHead, `${target.commit}\n`, { flag: "wx" });
  return { state: "conflicted", into: target.name, conflicts, reports } satisfies Conflicted;
}

async function moveTarget({ location }: Checkout, target: Target, home: Checkout | undefined, commit: string) {
  const { name, checkout: top } = target;
  try {
    const [now] = await branchesOf(location.repository, name);
    if (now?.commit !== target.commit) throw new Error("It has just got another commit. Try again.");
    if (home) await fastForward(home, target.commit, commit);
    // Unlike `update-ref`, this refuses a branch that is being rebased or bisected somewhere.
    else await inRepository(location.repository, ["branch", "--force", "--no-track", "--", name, commit]);
  } catch (error) {
    throw new HoldfastError(
      "dirty_target",
      `${name} could not be moved${top && ` in ${top}`}, so nothing was merged. ${messageOf(error)}`,
    );
  }
}
