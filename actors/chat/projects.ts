import { statSync } from "node:fs";
import { literal } from "../../machines/chat/split.js";
import { HoldfastError } from "../../machines/errors.js";
import { attempt, canonical, contains, landingOf } from "../paths.js";
import { isUnfitDefault } from "../session/default-directory.js";

/** The existing folders that `typed` can mean. Links and ".." are followed first, so neither leads out of `projects`. */
export function foldersFor(typed: string, projects: readonly string[], stateDir: string): string[] {
  const roots = projects.map(canonical);
  const isFit = (folder: string) =>
    roots.some((root) => contains(root, folder)) &&
    !isUnfitDefault(folder, stateDir) &&
    attempt(() => statSync(folder))?.isDirectory();
  return [...new Set(roots.flatMap((root) => landingOf(root, typed) ?? []))].filter(isFit);
}

/** The one folder under `projects` that `typed` means. */
export function projectFolder(typed: string, projects: readonly string[], stateDir: string): string {
  const [folder, ...others] = foldersFor(typed, projects, stateDir);
  if (folder && others.length === 0) return folder;
  const list = (paths: readonly string[]) => paths.map((path) => literal(path, 1000)).join(", ");
  const problem = folder
    ? `${literal(typed)} could be any of ${list([folder, ...others])}. Give the whole path.`
    : projects.length > 0
      ? `${literal(typed)} is no folder under \`projects\`: ${list(projects)}.`
      : "To start sessions from here, list their folders under the platform's `projects`, and reload.";
  throw new HoldfastError("invalid_argument", problem);
}
