import { execFileSync } from "node:child_process";
import { dirname, resolve } from "node:path";
import { attempt } from "../paths.js";
import { gitEnvironment } from "./git.js";

const PLACE_SETTINGS = "^(core\\.(hookspath|fsmonitor)|include(if\\..*)?\\.path)$";
const LONGEST_CALL = 2000;

/** Nothing where git fails, as it does outside a repository or without such a setting. */
const git = (cwd: string, ...args: string[]) =>
  attempt(() =>
    execFileSync("git", args, { cwd, env: gitEnvironment(), encoding: "utf8", stdio: "pipe", timeout: LONGEST_CALL }),
  );

/** The hooks, and the further settings, that git's settings for this directory name. They need not exist yet. */
export function placesInGitSettings(cwd: string): string[] {
  const settings = git(cwd, "config", "--null", "--show-origin", "--type=path", "--get-regexp", PLACE_SETTINGS);
  if (!settings) return [];
  const top = git(cwd, "rev-parse", "--show-toplevel")?.replace(/\n$/, "") ?? cwd;
  return [...settings.matchAll(/file:([^\0]*)\0([^\n]*)\n([^\0]+)\0/g)].map(([, file = "", name = "", path = ""]) =>
    resolve(name.startsWith("include") ? dirname(resolve(top, file)) : top, path),
  );
}
