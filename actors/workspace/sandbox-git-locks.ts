import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Checkout, regularText } from "./sandbox-git.js";

/** Only in the sandbox, where it stands in for the repository's folder. */
const STAND_IN = "/run/holdfast/.git";
/** What git may add to a repository while the sandbox lasts. */
const LATER_ENTRIES = ["shallow", "info", "logs", "lfs"];
/** Git follows this many links to find the folder for a file's lock. */
const LINKS_FOLLOWED = 5;

/**
 * Bubblewrap's arguments that let git delete a worktree's own refs, such as the `CHERRY_PICK_HEAD` of a rebase. Git
 * locks `packed-refs` to delete any ref, and the repository's folder is read-only. So the worktree is pointed at a
 * private folder of links to the repository, which has room for the lock and opens nothing else.
 */
export function roomForLocks({ gitDir, common }: NonNullable<Checkout["linked"]>, stateDir: string): string[] {
  if (existsSync(join(common, "reftable"))) return [];
  const pointer = join(stateDir, "sandbox-commondir");
  if (regularText(pointer) !== STAND_IN) writeFileSync(pointer, `${STAND_IN}\n`);
  const link = (name: string, target: string) => ["--symlink", target, join(STAND_IN, name)];
  const entries = new Set([...readdirSync(common), ...LATER_ENTRIES]);
  const linked = [...entries].filter((name) => !name.startsWith("packed-refs") && !name.endsWith(".lock"));
  const hop = (count: number) => (count === 0 ? "packed-refs" : `packed-refs-${count}`);
  const hops = Array.from({ length: LINKS_FOLLOWED }, (_, count) => link(hop(count), join(STAND_IN, hop(count + 1))));
  return [
    ...["--tmpfs", STAND_IN],
    ...linked.flatMap((name) => link(name, join(common, name))),
    ...hops.flat(),
    ...link(hop(LINKS_FOLLOWED), join(common, "packed-refs")),
    // With this name taken, git fails to rewrite the packed refs, rather than go on with a private copy.
    ...["--dir", join(STAND_IN, `${hop(LINKS_FOLLOWED)}.new`)],
    ...["--ro-bind", pointer, join(gitDir, "commondir")],
  ];
}
