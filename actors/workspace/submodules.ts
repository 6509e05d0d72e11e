import { existsSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../machines/errors.js";
import { fieldsOf, git, tryGit } from "./git.js";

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
