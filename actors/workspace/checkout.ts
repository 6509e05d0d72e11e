import { existsSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import type { MadeWorktree } from "../../machines/workspace/worktree.js";
import { fieldsOf, type GitExit, type GitOptions, git, quoted, tryGit } from "./git.js";

/** A working tree and git's folders for it. They are named outright, because an agent can rewrite a `.git` file. */
export interface Location {
  top: string;
  gitDir: string;
  /** The folder that all worktrees of the repository share. */
  repository: string;
}

export type Settings = Record<string, string>;

const FILTER = /^filter\.(.+)\.(clean|smudge|process|required)$/s;
const MERGE_DRIVER = /^merge\..+\.driver$/s;
const CONFIGURED_HOOK = /^hook\.(.+)\.command$/s;
const LFS_COMMAND = /^git-lfs (filter-process( --skip)?|(clean|smudge)( --skip)? -- %f)$/;
const BEFORE_FILTER = /cd '.*?' \|\| exit; unset [A-Z_ ]+; /g;
const LFS_EXTENSION = /^lfs\.(extension|customtransfer)\./;

export const locationOf = ({ path, made: { gitDir } }: MadeWorktree): Location => ({
  top: path,
  gitDir,
  repository: resolve(gitDir, "../.."),
});

/** What git finds from a directory. `commit` is missing before the first one, and `branch` on a detached HEAD. */
export async function discover(directory: string) {
  const asked = ["--show-toplevel", "--absolute-git-dir", "--git-common-dir", "--show-prefix"];
  const found = await tryGit(
    directory,
    ["rev-parse", ...asked, "HEAD^{commit}", "--symbolic-full-name", "HEAD", "--"],
    { env: { GIT_ALLOW_PROTOCOL: "none" } },
  );
  const [top, gitDir, common, prefix = "", commit, ref] = found.stdout.split("\n");
  if (!top || !gitDir || !common) {
    const cause = found.stderr.trim().replace(/^fatal: /, "");
    throw new HoldfastError("invalid_argument", `${directory} is not in a git checkout (${cause}).`);
  }
  const head = found.code === 0 ? { commit, branch: /^refs\/heads\/(.+)/.exec(ref ?? "")?.[1] } : {};
  return { top, gitDir, repository: resolve(directory, common), prefix, ...head };
}

/** The settings of filters and merge drivers, which name programs. */
export const programsIn = (settings: Settings): Settings =>
  Object.fromEntries(Object.entries(settings).filter(([key]) => FILTER.test(key) || MERGE_DRIVER.test(key)));

/** Those of Git LFS alone, which name no program of the repository's. */
export const lfsIn = (settings: Settings): Settings =>
  Object.fromEntries(Object.entries(settings).filter(([, command]) => LFS_COMMAND.test(command)));

const variablesOf = ({ top, gitDir, repository }: Location) => ({
  GIT_DIR: gitDir,
  GIT_COMMON_DIR: repository,
  GIT_WORK_TREE: top,
});

export async function settingsAt(location: Location): Promise<Settings> {
  const listed = await git(location.top, ["config", "--list", "--null"], {
    env: variablesOf(location),
    isUnguarded: true,
  });
  return Object.fromEntries(
    fieldsOf(listed).map((entry) => {
      const [key = "", ...lines] = entry.split("\n");
      return [key, lines.length > 0 ? lines.join("\n") : "true"];
    }),
  );
}

/** The person's own checkout, or the bare repository. No session's worktree is ever it. */
export const mainDirectoryOf = (repository: string) =>
  basename(repository) === ".git" ? dirname(repository) : repository;

/**
 * Runs git in a working tree that an agent may have had, without executing anything that the agent put there. Only
 * `trusted` filters and merge drivers run, and Git LFS. Callers keep to commands that do not enter submodules, whose
 * settings are the agent's too.
 */
export class Checkout {
  /** Filters that git would insist on, and that are switched off. */
  readonly missingFilters: string[] = [];
  readonly #overrides: Settings = {};

  static async open(location: Location, trusted?: Settings): Promise<Checkout> {
    try {
      return new Checkout(location, await settingsAt(location), trusted);
    } catch (error) {
      throw new HoldfastError("git_failed", `Git cannot read ${location.top}. ${messageOf(error)}`);
    }
  }

  static async of(worktree: MadeWorktree): Promise<Checkout> {
    if (!existsSync(worktree.path)) {
      const problem = `${worktree.path} has been removed. What was committed there is on the branch ${worktree.branch}.`;
      throw new HoldfastError("git_failed", problem);
    }
    return Checkout.open(locationOf(worktree), worktree.made.programs);
  }

  constructor(
    readonly location: Location,
    settings: Settings,
    trusted?: Settings,
  ) {
    const keys = Object.keys(settings);
    const allowed = trusted ?? lfsIn(settings);
    const hasLfsExtension = keys.some(
      (key) => LFS_EXTENSION.test(key) && !/^(true|false|\d+)$/.test(settings[key] ?? ""),
    );
    // A script that a filter names by a relative path is the person's own copy.
    const fromMain = `cd ${quoted(mainDirectoryOf(location.repository)).replaceAll("%", "%%")} || exit; unset GIT_DIR GIT_COMMON_DIR GIT_WORK_TREE GIT_INDEX_FILE; `;
    for (const name of new Set(keys.flatMap((key) => FILTER.exec(key)?.[1] ?? []))) {
      let runs = false;
      for (const step of ["clean", "smudge", "process"]) {
        const key = `filter.${name}.${step}`;
        const command = allowed[key] ?? "";
        const isLfs = LFS_COMMAND.test(command);
        const isOff = !command || (isLfs && hasLfsExtension);
        if (key in settings || command) this.#overrides[key] = isOff ? "" : isLfs ? command : fromMain + command;
        runs ||= !isOff;
      }
      const required = `filter.${name}.required`;
      if (!runs && /^(true|yes|on|1)$/i.test(settings[required] ?? "")) this.missingFilters.push(name);
      if (!runs) this.#overrides[required] = "false";
    }
    for (const key of keys) {
      if (MERGE_DRIVER.test(key))
        this.#overrides[key] = allowed[key] ?? "git merge-file -L HEAD -L base -L refs/heads/theirs %A %O %B";
      if (CONFIGURED_HOOK.test(key)) this.#overrides[key.replace(/command$/, "enabled")] = "false";
      if (/^branch\..+\.mergeoptions$/s.test(key) && !key.includes("=")) this.#overrides[key] = "";
    }
  }

  git(args: string[], options: GitOptions = {}): Promise<string> {
    return git(options.env?.GIT_WORK_TREE ?? this.location.top, args, this.#guarded(options)).catch((error) => {
      // Git quotes a filter that has failed, with the words that were put before its command.
      if (error instanceof HoldfastError) error.message = error.message.replace(BEFORE_FILTER, "");
      throw error;
    });
  }

  tryGit(args: string[], options: GitOptions = {}): Promise<GitExit> {
    return tryGit(options.env?.GIT_WORK_TREE ?? this.location.top, args, this.#guarded(options));
  }

  /** The object that a name stands for, if any. */
  async resolve(name: string): Promise<string | undefined> {
    const { code, stdout } = await this.tryGit(["rev-parse", "--quiet", "--verify", "--end-of-options", name]);
    return code === 0 ? stdout.trim() : undefined;
  }

  async contains(descendant: string, commit: string): Promise<boolean> {
    return descendant === commit || (await this.tryGit(["merge-base", "--is-ancestor", commit, descendant])).code === 0;
  }

  #guarded(options: GitOptions): GitOptions {
    // A partial clone fetches what it lacks with whatever command its settings name.
    const env = { ...variablesOf(this.location), GIT_ALLOW_PROTOCOL: "none", ...options.env };
    return { ...options, env, settings: { ...this.#overrides, ...options.settings } };
  }
}
