import { existsSync } from "node:fs";
import { hostname } from "node:os";
import { messageOf } from "../../machines/errors.js";
import { counted, naming } from "../../machines/workspace/wording.js";
import { isMade, type MadeWorktree, type Worktree } from "../../machines/workspace/worktree.js";
import { Checkout, locationOf } from "./checkout.js";
import { advanceTo, commitOf, headOf, isRebasing, targetOf } from "./commits.js";
import { linkInGitData } from "./sandbox-git.js";
import { notBySetup, readable, readSetupFiles, type SetupFiles } from "./setup-files.js";
import { Snapshot } from "./snapshot.js";
import { inRepository, removeWorktree } from "./worktree.js";

type Kept = NonNullable<Worktree["kept"]>;

/** What tools write among the dependencies when they merely run. */
const CACHE = /^(.*?node_modules\/)\.(cache|vite|vite-temp|vitest|tmp)\/|^(.*?\/)__pycache__\//;

/**
 * Removes a worktree and its branch if everything in them is merged, or was made by `setup`. Otherwise it commits
 * what is uncommitted, so that the branch has the work, and says what is kept. In doubt, it keeps.
 */
export async function clearWorktree(worktree: Worktree, message: string): Promise<Kept | undefined> {
  try {
    const kept = isMade(worktree) ? await findWork(worktree, message) : undefined;
    if (!kept) await removeWorktree(worktree);
    return kept;
  } catch (error) {
    return { holds: `files that could not be checked (${messageOf(error)})`, hasCommits: false };
  }
}

async function findWork(worktree: MadeWorktree, message: string): Promise<Kept | undefined> {
  const { path, made, branch } = worktree;
  const bySetup = await readSetupFiles(path);
  // Its setup was cut off, and nobody has been told of it since.
  if (!worktree.ready && !bySetup) return undefined;
  const isHere = existsSync(path);
  if (!isHere && made.host !== hostname()) return { holds: `whatever is on ${made.host}`, hasCommits: false };
  if (!isHere && !existsSync(locationOf(worktree).repository)) return undefined;
  const { head, holds } = isHere ? await commitFiles(worktree, bySetup, message) : { holds: [] };
  const own = await countUnmerged(worktree, [`refs/heads/${branch}`]);
  const all = head ? await countUnmerged(worktree, [`refs/heads/${branch}`, head]) : own;
  if (all > 0) holds.unshift(`${counted(all, "commit")} that ${all === 1 ? "is" : "are"} not merged`);
  return holds.length > 0 ? { holds: holds.join(", and "), hasCommits: own > 0 } : undefined;
}

async function countUnmerged(worktree: MadeWorktree, tips: string[]): Promise<number> {
  const targets = [await targetOf(worktree), ...(worktree.alsoInto ?? [])].filter((it) => it && it !== worktree.branch);
  const merged = [worktree.made.base, ...targets.map((branch) => `refs/heads/${branch}`)];
  const args = ["rev-list", "--count", "--ignore-missing", ...tips, "--not", ...merged, "--"];
  return Number(await inRepository(locationOf(worktree).repository, args, { env: { GIT_ALLOW_PROTOCOL: "none" } }));
}

/** Resolves to the worktree's commit afterwards, and to what no commit holds. */
async function commitFiles(worktree: MadeWorktree, bySetup: SetupFiles | undefined, message: string) {
  const link = linkInGitData(worktree.made.gitDir);
  if (link) throw new Error(`${link} is a link, which git would write through`);
  const checkout = await Checkout.of(worktree);
  return Snapshot.use(checkout, {}, async (snapshot): Promise<{ head?: string; holds: string[] }> => {
    const head = headOf(snapshot);
    if (snapshot.mergeHead || snapshot.unmerged.length > 0 || isRebasing(worktree.made.gitDir))
      return { head, holds: ["a merge or rebase that is not finished"] };
    const staged = await snapshot.stagedTree();
    const tree = await snapshot.writeTree(bySetup);
    const commit = await commitOf(snapshot, tree, message);
    await advanceTo(snapshot, worktree, commit);
    const loose = [...(await snapshot.ignoredFiles()), ...(await snapshot.nestedFiles())];
    const left = withoutCaches(await notBySetup(snapshot.top, loose, bySetup), bySetup);
    const holds = left.length > 0 ? [`files that no commit has (${naming(left.map(readable))})`] : [];
    return { head: commit, holds: commit === head && staged !== tree ? ["staged changes", ...holds] : holds };
  });
}

/** Leaves out the caches in folders that `setup` filled, or every job that runs its tests would keep its worktree. */
function withoutCaches(paths: string[], bySetup: SetupFiles | undefined): string[] {
  const filled = new Set<string>();
  for (const path of paths.length > 0 ? (bySetup?.keys() ?? []) : []) {
    filled.add(path.slice(0, path.lastIndexOf("/") + 1));
    filled.add(/^.*?node_modules\//.exec(path)?.[0] ?? "");
  }
  return paths.filter((path) => {
    const [, modules, , python] = CACHE.exec(path) ?? [];
    const folder = modules ?? python;
    return !folder || !filled.has(folder);
  });
}
