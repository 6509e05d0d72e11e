import { join } from "node:path";
import type { ChangedFile, Diff, DiffOptions } from "../../machines/workspace/changes.js";
import { naming } from "../../machines/workspace/wording.js";
import { isMade, type MadeWorktree, type Workspace } from "../../machines/workspace/worktree.js";
import { Checkout, discover } from "./checkout.js";
import { targetOf } from "./commits.js";
import { fieldsOf, gitFailure } from "./git.js";
import { notBySetup, readable, readSetupFiles, type SetupFiles } from "./setup-files.js";
import { Snapshot } from "./snapshot.js";

/** In bytes. */
const LONGEST_PATCH = 20_000_000;

const CHANGES: Record<string, ChangedFile["change"]> = { A: "added", D: "deleted", R: "renamed" };

/** What has changed in a workspace: committed, uncommitted and new files. It changes nothing, not even the index. */
export async function diffOf({ cwd, worktree }: Workspace, options: DiffOptions): Promise<Diff> {
  if (!worktree) return diffOfDirectory(cwd, options);
  const bySetup = await readSetupFiles(worktree.path);
  if (!isMade(worktree) || (!worktree.ready && !bySetup))
    return { files: [], patch: "", notes: ["Its worktree is prepared at its first turn."] };
  return Snapshot.use(await Checkout.of(worktree), { isPassing: true }, async (snapshot) => {
    const diff = await compare(snapshot, await startOf(snapshot, worktree), await snapshot.writeTree(bySetup), options);
    return { ...diff, notes: [...(await notesOnNested(snapshot, bySetup)), ...diff.notes] };
  });
}

async function diffOfDirectory(cwd: string, options: DiffOptions): Promise<Diff> {
  const checkout = await Checkout.open(await discover(cwd));
  return Snapshot.use(checkout, { isPassing: true }, async (snapshot) => {
    const start = snapshot.head ?? (await checkout.git(["mktree"], snapshot.options()));
    const diff = await compare(snapshot, start, await snapshot.writeTree(undefined), options);
    const note = `The session has no worktree. This is all that is uncommitted in ${snapshot.top}, and others' changes may be in it.`;
    return { ...diff, notes: [note, ...diff.notes] };
  });
}

/** The commit that the worktree began at, or the latest that it has since shared with its target. */
async function startOf({ checkout, head, mergeHead }: Snapshot, worktree: MadeWorktree): Promise<string> {
  const { base } = worktree.made;
  const into = await targetOf(worktree);
  const target = into && into !== worktree.branch && (await checkout.resolve(`refs/heads/${into}`));
  if (!target || !head) return base;
  if (mergeHead && (await checkout.contains(target, mergeHead))) return mergeHead;
  const { code, stdout } = await checkout.tryGit(["merge-base", head, target, base]);
  return code === 0 ? stdout.trim() : base;
}

export async function notesOnNested(snapshot: Snapshot, bySetup: SetupFiles | undefined): Promise<string[]> {
  const changed = await notBySetup(snapshot.top, await snapshot.nestedFiles(), bySetup);
  const folders = snapshot.nested.filter((folder) => changed.some((path) => path.startsWith(folder)));
  if (folders.length === 0) return [];
  return [
    `Files changed inside ${naming(folders.map(readable))} are left out, since they belong to another repository.`,
  ];
}

async function compare(snapshot: Snapshot, from: string, to: string, { stat }: DiffOptions): Promise<Diff> {
  const { checkout, scratch } = snapshot;
  // Away from the checkout's attributes, by which an agent could have its changes shown as binary.
  const env = { GIT_WORK_TREE: scratch, GIT_INDEX_FILE: join(scratch, "none") };
  const command = ["diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"];
  const [listed, shown] = await Promise.all([
    checkout.git([...command, "--raw", "--numstat", "-z", from, to], snapshot.options({ env })),
    stat
      ? undefined
      : checkout.tryGit([...command, "--patch", from, to], snapshot.options({ env, longest: LONGEST_PATCH })),
  ]);
  const files = filesIn(fieldsOf(listed));
  if (!shown?.isCut) {
    if (shown && shown.code !== 0) throw gitFailure(shown);
    return { files, patch: shown?.stdout ?? "", notes: [] };
  }
  const note = `The patch is cut off after ${LONGEST_PATCH / 1e6} MB. The list of files is whole.`;
  return { files, patch: shown.stdout.slice(0, shown.stdout.lastIndexOf("\n") + 1), notes: [note] };
}

/** Git lists each file's kind of change first, and then each one's numbers. */
function filesIn(fields: string[]): ChangedFile[] {
  const files: ChangedFile[] = [];
  let at = 0;
  const next = () => fields[at++] ?? "";
  while (fields[at]?.startsWith(":")) {
    const change = CHANGES[next().split(" ")[4]?.[0] ?? ""] ?? "modified";
    files.push(change === "renamed" ? { from: next(), path: next(), change } : { path: next(), change });
  }
  for (const file of files) {
    const [added, removed] = next().split("\t");
    if (file.change === "renamed") at += 2;
    if (added !== "-") Object.assign(file, { added: Number(added), removed: Number(removed) });
  }
  return files;
}
