import { existsSync } from "node:fs";
import { join } from "node:path";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { type Checkout, mainDirectoryOf } from "./checkout.js";
import { fieldsOf, git, quoted, tryGit } from "./git.js";

interface Populating {
  /** False where an agent may have written the addresses. */
  mayFetch: boolean;
  tell(message: string): void;
  optional(): AbortSignal;
}

/**
 * Fills the submodules of a new checkout, and theirs. Each is cloned from its counterpart under `source` where that
 * is checked out, which needs no network and has commits that were never pushed. One that fails stays empty.
 */
export async function populateSubmodules(top: string, source: string, how: Populating, prefix = ""): Promise<void> {
  if (!existsSync(join(top, ".gitmodules"))) return;
  const listed = await tryGit(top, [
    "config",
    "--null",
    "--file",
    ".gitmodules",
    "--get-regexp",
    "^submodule\\..*\\.path$",
  ]);
  for (const entry of fieldsOf(listed.stdout)) {
    const [, section = "", path = ""] = /^(.*)\.path\n(.*)$/s.exec(entry) ?? [];
    try {
      const isTracked = (await git(top, ["--literal-pathspecs", "ls-files", "--stage", "--", path])).startsWith(
        "160000",
      );
      if (!isTracked) continue;
      await populate(top, section, path, join(source, path), how);
      await populateSubmodules(join(top, path), join(source, path), how, `${prefix}${path}/`);
    } catch (error) {
      how.tell(`The submodule ${prefix}${path} could not be checked out. ${messageOf(error)}`);
    }
  }
}

async function populate(top: string, section: string, path: string, local: string, how: Populating) {
  const signal = how.optional();
  const update = (settings: Record<string, string>, ...flags: string[]) =>
    git(top, ["--literal-pathspecs", "submodule", "--quiet", "update", ...flags, "--", path], { settings, signal });
  if (!existsSync(join(local, ".git"))) {
    if (!how.mayFetch) throw new Error(`It is not checked out in ${local}.`);
    return void (await update({}, "--init", "--checkout"));
  }
  const fromLocal = { [`${section}.url`]: local, [`${section}.active`]: "true", "protocol.file.allow": "always" };
  const cloned = await update(fromLocal, "--checkout").then(
    () => true,
    (error) => (how.mayFetch && existsSync(join(top, path, ".git")) ? false : Promise.reject(error)),
  );
  const origin = (await tryGit(local, ["config", "--get", "remote.origin.url"])).stdout.trim();
  if (origin) await git(join(top, path), ["config", "remote.origin.url", origin]);
  // The counterpart may be behind the commit that is wanted.
  if (!cloned) await update({ [`${section}.active`]: "true" }, "--checkout");
}

/** Whether a branch, a tag or whatever else `refs` selects has the commit. Nothing that the settings name is run. */
async function hasCommit(submodule: string, commit: string, refs: string): Promise<boolean> {
  const env = { GIT_DIR: join(submodule, ".git"), GIT_ALLOW_PROTOCOL: "none" };
  const { code, stdout } = await tryGit(submodule, ["rev-list", "--max-count=1", commit, "--not", refs, "--"], { env });
  return code === 0 && stdout === "";
}

/** Refuses to point a branch at a submodule's commit that only the worktree has, and that would go with it. */
export async function assertSubmodulesShared(
  worktree: Checkout,
  target: { commit: string; checkout: string },
  result: string,
  branch: string,
): Promise<void> {
  const { top, repository } = worktree.location;
  const changes = await worktree.git(["diff-tree", "-r", "-z", "--ignore-submodules=none", target.commit, result]);
  for (const [, commit = "", path = ""] of changes.matchAll(/(?:^|\0):160000 160000 \w+ (\w+) M\0([^\0]+)/g)) {
    const [own, original] = [join(top, path), join(target.checkout || mainDirectoryOf(repository), path)];
    if (!existsSync(join(own, ".git"))) continue;
    if ((await hasCommit(own, commit, "--remotes")) || (await hasCommit(original, commit, "--all"))) continue;
    const fetch = `git -C ${quoted(original)} fetch ${quoted(own)} ${quoted(`${commit}:refs/heads/${branch}`)}`;
    throw new HoldfastError(
      "git_failed",
      `The submodule ${path} is at a commit that only the worktree has. Nothing was merged. Push it from ${own}, or run \`${fetch}\`.`,
    );
  }
}
