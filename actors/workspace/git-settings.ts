import { spawnSync } from "node:child_process";
import { dirname, resolve } from "node:path";
import { gitEnvironment } from "./git.js";

const PLACE_SETTINGS = "^(core\\.(hookspath|fsmonitor)|include(if\\..*)?\\.path)$";
const LONGEST_CALL = 2000;

/** Empty where git fails, as it does outside a repository or without such a setting. Throws if git gives no answer. */
function git(cwd: string, ...args: string[]): string {
  const { status, stdout, error } = spawnSync("git", args, { cwd, env: gitEnvironment(), timeout: LONGEST_CALL });
  if (status !== null) return status === 0 ? stdout.toString() : "";
  if ((error as NodeJS.ErrnoException | undefined)?.code === "ENOENT") return "";
  throw new Error(`git did not say where the hooks of ${cwd} are (${error?.message ?? "it was ended"}). Try again`);
}

/** The hooks, and the further settings, that git's settings for this directory name. They need not exist yet. */
export function placesInGitSettings(cwd: string): string[] {
  const settings = git(cwd, "config", "--null", "--show-origin", "--type=path", "--get-regexp", PLACE_SETTINGS);
  if (!settings) return [];
  const top = git(cwd, "rev-parse", "--show-toplevel").replace(/\n$/, "") || cwd;
  return [...settings.matchAll(/file:([^\0]*)\0([^\n]*)\n([^\0]+)\0/g)].map(([, file = "", name = "", path = ""]) =>
    resolve(name.startsWith("include") ? dirname(resolve(top, file)) : top, path),
  );
}
