import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { attempt, canonical, contains } from "../paths.js";
import { placesInGitSettings } from "./git-settings.js";
import type { Mounts } from "./sandbox-mounts.js";

/** The checkout that a directory is in. */
export interface Checkout {
  root: string;
  /** Only for a linked worktree: git's folder for it, and the repository's own. */
  linked?: { gitDir: string; common: string };
}

const OWN_BRANCHES = "refs/heads/holdfast";
const LARGEST_FILE = 1_000_000;

/** Reading a FIFO of that name would never end. */
export function regularText(path: string): string {
  const found = attempt(() => statSync(path));
  return (found?.isFile() && found.size <= LARGEST_FILE && attempt(() => readFileSync(path, "utf8").trim())) || "";
}

const entriesOf = (folder: string) => attempt(() => readdirSync(folder, { withFileTypes: true })) ?? [];

/** An agent may have written a `.git` file, so one counts only if a repository elsewhere points back at it. */
export function checkoutOf(directory: string): Checkout | undefined {
  const dotGit = join(directory, ".git");
  if (!existsSync(dotGit)) return directory === "/" ? undefined : checkoutOf(dirname(directory));
  const named = /^gitdir: (.+)$/.exec(regularText(dotGit))?.[1];
  const gitDir = named && canonical(resolve(directory, named));
  const isLinked =
    gitDir &&
    !contains(directory, gitDir) &&
    basename(dirname(gitDir)) === "worktrees" &&
    resolve(gitDir, regularText(join(gitDir, "gitdir"))) === dotGit;
  return { root: directory, ...(isLinked && { linked: { gitDir, common: dirname(dirname(gitDir)) } }) };
}

/** Beside a branch named `holdfast`, there can be no folder of that name. */
const hasPlainBranch = (common: string) =>
  regularText(join(common, OWN_BRANCHES)) !== "" ||
  attempt(() => readFileSync(join(common, "packed-refs")).includes(` ${OWN_BRANCHES}\n`));

/** Lets a linked worktree commit. A ref is replaced through its folder, so the branches beside its own can be moved too. */
export function allowCommits(mounts: Mounts, { gitDir, common }: NonNullable<Checkout["linked"]>, isOwn: boolean) {
  const branches = isOwn && !hasPlainBranch(common) ? OWN_BRANCHES : "refs/heads";
  // `git gc` would remove an empty folder from under its mount. Git passes over a name with a dot.
  for (const folder of branches === OWN_BRANCHES ? [join(branches, ".keep"), join("logs", branches)] : [])
    attempt(() => mkdirSync(join(common, folder), { recursive: true }));
  for (const part of ["objects", branches, join("logs", branches), "reftable", "lfs", "rr-cache"])
    mounts.set(canonical(join(common, part)), "write");
  mounts.set(gitDir, "write");
  // Only a file that exists can be made read-only.
  attempt(() => writeFileSync(join(gitDir, "config.worktree"), "", { flag: "wx" }));
  for (const part of ["commondir", "gitdir", "config.worktree", "modules"]) mounts.protect(join(gitDir, part));
  for (const part of ["objects/info", "objects/pack"]) mounts.protect(canonical(join(common, part)));
}

/**
 * Makes read-only whatever tells git what to run. That is all of a `.git` folder, unless it is `named` in `write`,
 * since a new file in it, `commondir`, would make git read its settings from elsewhere.
 */
export function protectGit(mounts: Mounts, workspace: string, checkout: Checkout | undefined, named: string[]) {
  const folders = [workspace, ...named].flatMap((folder) => [folder, ...foldersIn(folder), ...submodulesOf(folder)]);
  const dotGits = [
    ...folders.map((folder) => join(folder, ".git")),
    ...named.filter((path) => basename(path) === ".git"),
  ];
  const repositories = [
    ...dotGits.filter(existsSync).map(canonical),
    ...(checkout?.linked ? [checkout.linked.common] : []),
  ];
  const hooks = repositories.map((repository) => join(repository, "hooks"));
  for (const repository of repositories) {
    if (!named.includes(repository)) mounts.protect(repository);
    else attempt(() => mkdirSync(join(repository, "hooks")));
    for (const part of ["config", "config.worktree", "modules", "worktrees"]) mounts.protect(join(repository, part));
  }
  for (const place of [...hooks, ...(checkout ? placesInGitSettings(workspace) : [])]) {
    const links = entriesOf(place).filter((entry) => entry.isSymbolicLink());
    for (const path of [place, ...links.map(({ name }) => join(place, name))]) mounts.protect(canonical(path));
  }
}

const foldersIn = (folder: string) =>
  entriesOf(folder).flatMap((entry) => (entry.isDirectory() ? join(folder, entry.name) : []));

const submodulesOf = (folder: string) =>
  [...regularText(join(folder, ".gitmodules")).matchAll(/^\s*path\s*=\s*(.+?)\s*$/gm)].map(([, path = ""]) =>
    join(folder, path),
  );
