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

const OWN_BRANCHES = ["refs/heads/holdfast", "refs/heads/holdfast-work"];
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

/** Lets a linked worktree commit. A ref is replaced through its folder, so the branches beside its own can be moved too. */
export function allowCommits(mounts: Mounts, { gitDir, common }: NonNullable<Checkout["linked"]>, isOwn: boolean) {
  const head = regularText(join(gitDir, "HEAD"));
  const current = OWN_BRANCHES.filter((folder) => head.startsWith(`ref: ${folder}/`));
  // `git gc` would remove an empty folder from under its mount. Git passes over a name with a dot.
  for (const folder of isOwn ? current.flatMap((folder) => [join(folder, ".keep"), join("logs", folder)]) : [])
    attempt(() => mkdirSync(join(common, folder), { recursive: true }));
  const branches = (isOwn ? OWN_BRANCHES : ["refs/heads"]).flatMap((folder) => [folder, join("logs", folder)]);
  // With its slash, a folder's name does not match a branch of that name.
  for (const part of ["objects", ...branches, "reftable", "lfs", "rr-cache"])
    if (existsSync(`${join(common, part)}/`)) mounts.set(canonical(join(common, part)), "write");
  mounts.set(gitDir, "write");
  // Only a file that exists can be made read-only.
  attempt(() => writeFileSync(join(gitDir, "config.worktree"), "", { flag: "wx" }));
  for (const part of ["commondir", "gitdir", "config.worktree", "modules"]) mounts.protect(join(gitDir, part));
  for (const part of ["objects/info", "objects/pack"]) mounts.protect(canonical(join(common, part)));
}

/**
 * A link or a symbolic ref among what `allowCommits` opens, through which git would write elsewhere when it runs
 * outside the sandbox.
 */
export function linkInGitData(gitDir: string): string | undefined {
  const common = dirname(dirname(gitDir));
  const isSymbolicRef = (path: string) =>
    (contains(join(common, "refs"), path) || /(_HEAD|AUTO_MERGE)$/.test(path)) && regularText(path).startsWith("ref:");
  const linksIn = (folder: string): string[] =>
    entriesOf(folder).flatMap((entry) => {
      const path = join(folder, entry.name);
      if (entry.isSymbolicLink() || isSymbolicRef(path)) return path;
      return entry.isDirectory() && entry.name !== "modules" ? linksIn(path) : [];
    });
  const objects = entriesOf(join(common, "objects")).filter(
    (entry) => entry.isSymbolicLink() && entry.name.length === 2,
  );
  const folders = [gitDir, ...OWN_BRANCHES.flatMap((folder) => [join(common, folder), join(common, "logs", folder)])];
  return [...folders.flatMap(linksIn), ...objects.map(({ name }) => join(common, "objects", name))][0];
}

/** Whether git's answer for a directory is its own repository, rather than one that an agent has pointed it at. */
export function isOwnRepository(directory: string, { top, repository }: { top: string; repository: string }): boolean {
  const { root, linked } = checkoutOf(directory) ?? {};
  return root === top && canonical(repository) === (linked?.common ?? join(top, ".git"));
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
