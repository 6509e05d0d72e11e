import { existsSync } from "node:fs";
import { join } from "node:path";
import { HoldfastError } from "../../machines/errors.js";
import type { MadeWorktree } from "../../machines/workspace/worktree.js";
import { type Checkout, discover } from "./checkout.js";
import type { Snapshot } from "./snapshot.js";

/** For a machine on which git has no name for the person. */
const STAND_IN = { "user.name": "Holdfast", "user.email": "holdfast@localhost" };

/** The branch that a worktree came from. For one that came from none, the branch that its source is on now. */
export const targetOf = async ({ made, source }: MadeWorktree) =>
  made.into ?? (await discover(source).catch(() => undefined))?.branch;

/** Writes a commit that no branch has yet. It runs no hook, and is not signed. */
export async function writeCommit(checkout: Checkout, tree: string, parents: string[], message: string) {
  const isKnown = (await checkout.tryGit(["var", "GIT_COMMITTER_IDENT"])).code === 0;
  const args = ["commit-tree", "--no-gpg-sign", ...parents.flatMap((parent) => ["-p", parent]), tree];
  return checkout.git(args, { input: `${message}\n`, settings: isKnown ? {} : STAND_IN });
}

export const isRebasing = (gitDir: string) =>
  ["rebase-merge", "rebase-apply"].some((it) => existsSync(join(gitDir, it)));

export function headOf({ head, top }: Snapshot): string {
  if (head) return head;
  throw new HoldfastError("git_failed", `${top} is on a branch that has no commit.`);
}

/** A commit with the snapshot's tree: its HEAD, or a new one on top of that. Nothing points to it yet. */
export async function commitOf(snapshot: Snapshot, tree: string, message: string): Promise<string> {
  const { checkout, mergeHead } = snapshot;
  const head = headOf(snapshot);
  if (!mergeHead && tree === (await checkout.resolve(`${head}^{tree}`))) return head;
  await snapshot.assertFiltered();
  return writeCommit(checkout, tree, mergeHead ? [head, mergeHead] : [head], message);
}

/**
 * Puts the worktree on that commit, and leaves its files alone. Its own branch follows, if the agent went ahead of it.
 * No other branch moves, though the agent may have switched to one.
 */
export async function advanceTo({ checkout, head }: Snapshot, { branch }: MadeWorktree, commit: string): Promise<void> {
  const own = `refs/heads/${branch}`;
  const isNew = commit !== head;
  const isAway = isNew && (await checkout.tryGit(["symbolic-ref", "--quiet", "HEAD"])).stdout.trim() !== own;
  if (isAway) await checkout.git(["update-ref", "--no-deref", "HEAD", "HEAD"]);
  if (isNew) await checkout.git(["reset", "--quiet", commit, "--"]);
  const tip = await checkout.resolve(own);
  if (tip && !(await checkout.contains(commit, tip))) return;
  if (tip !== commit) await checkout.git(["update-ref", own, commit, tip ?? ""]);
  if (isAway) await checkout.git(["symbolic-ref", "HEAD", own]);
}
