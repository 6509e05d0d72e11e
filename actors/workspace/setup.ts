import { existsSync } from "node:fs";
import { join } from "node:path";
import type { MadeWorktree } from "../../machines/workspace/worktree.js";
import { Checkout } from "./checkout.js";
import { forgetSetupFiles, notBySetup, readSetupFiles, stampsOf, writeSetupFiles } from "./setup-files.js";
import { Snapshot } from "./snapshot.js";

/** Every file that is not as the last commit has it. */
const looseFiles = async (worktree: MadeWorktree) =>
  Snapshot.use(await Checkout.of(worktree), { isPassing: true }, async (snapshot) => [
    ...snapshot.changed,
    ...(await snapshot.ignoredFiles()),
    ...(await snapshot.nestedFiles()),
  ]);

/** Runs the commands that prepare a worktree, if there are any, and lists the files that are not anybody's work. */
export async function recordSetup(worktree: MadeWorktree, commands: (() => Promise<void>) | undefined): Promise<void> {
  const { path } = worktree;
  if (!commands && !existsSync(join(path, ".gitmodules"))) return;
  // After a failure, a person may have mended something here.
  const earlier = await readSetupFiles(path);
  const byHand = new Set(earlier && (await notBySetup(path, await looseFiles(worktree), earlier)));
  if (byHand.size === 0) await forgetSetupFiles(path);
  try {
    await commands?.();
  } finally {
    const made = (await looseFiles(worktree)).filter((file) => !byHand.has(file));
    await writeSetupFiles(path, await stampsOf(path, made));
  }
}
