import { existsSync, lstatSync } from "node:fs";
import { cp, mkdir, mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { HoldfastError } from "../../machines/errors.js";
import { naming } from "../../machines/workspace/wording.js";
import { attempt } from "../paths.js";
import type { Checkout } from "./checkout.js";
import { fieldsOf, type GitOptions } from "./git.js";
import { bytesOf, notBySetup, readable, type SetupFiles } from "./setup-files.js";

const SUBMODULE_MODE = "160000";
/** A setting can make git miss a change that keeps a file's size and time. */
const THOROUGH = { "core.trustctime": "true", "core.checkStat": "default", "core.splitIndex": "false" };

/** A checkout's files as they are now, read through a copy of its index, so that looking changes nothing. */
export class Snapshot {
  /** Missing before the first commit. */
  head: string | undefined;
  /** The other side of a merge that is under way. */
  mergeHead: string | undefined;
  /** Tracked files that differ from the index, and new ones that git does not ignore. */
  changed: string[] = [];
  /** Files that git left in conflict. */
  unmerged: string[] = [];
  /** Submodules, and repositories that git does not track. No commit here holds their files. */
  nested: string[] = [];

  private constructor(
    readonly checkout: Checkout,
    /** A private folder, which lasts as long as the snapshot. */
    readonly scratch: string,
    private readonly env: Record<string, string>,
    private readonly signal: AbortSignal | undefined,
  ) {}

  /** With `isPassing`, even the objects that the snapshot writes are gone afterwards. */
  static async use<Result>(
    checkout: Checkout,
    { isPassing = false, signal }: { isPassing?: boolean; signal?: AbortSignal | undefined },
    use: (snapshot: Snapshot) => Promise<Result>,
  ): Promise<Result> {
    const scratch = await mkdtemp(join(tmpdir(), "holdfast-git-"));
    try {
      const objects = {
        GIT_OBJECT_DIRECTORY: join(scratch, "objects"),
        GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(join(checkout.location.repository, "objects")),
      };
      await mkdir(objects.GIT_OBJECT_DIRECTORY);
      const env = { GIT_INDEX_FILE: join(scratch, "index"), ...(isPassing && objects) };
      const snapshot = new Snapshot(checkout, scratch, env, signal);
      await snapshot.#take();
      return await use(snapshot);
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  }

  get top(): string {
    return this.checkout.location.top;
  }

  /** Options for a call that sees the snapshot's index and objects. */
  options(more: GitOptions = {}): GitOptions {
    return { signal: this.signal, ...more, env: { ...this.env, ...more.env }, settings: THOROUGH };
  }

  /** The tree of what is staged. Only before `writeTree`. */
  async stagedTree(): Promise<string | undefined> {
    return this.unmerged.length > 0 ? undefined : this.checkout.git(["write-tree"], this.options());
  }

  /** The tree of all that git would commit, apart from what `setup` made. */
  async writeTree(bySetup: SetupFiles | undefined): Promise<string> {
    this.changed = [...new Set([...(await notBySetup(this.top, this.changed, bySetup)), ...this.unmerged])];
    await this.#feed(["update-index", "--add", "--remove", "--replace"], this.changed);
    return this.checkout.git(["write-tree"], this.options());
  }

  /** Refuses to commit a file raw that a filter is meant to encrypt, or to keep elsewhere. */
  async assertFiltered(): Promise<void> {
    const { missingFilters } = this.checkout;
    if (missingFilters.length === 0) return;
    const fields = await this.#feed(["check-attr", "filter"], this.changed);
    const raw = fields.filter((_, at) => at % 3 === 0 && missingFilters.includes(fields[at + 2] ?? ""));
    if (raw.length === 0) return;
    throw new HoldfastError(
      "git_failed",
      `${naming(raw.map(readable))} would be committed without the filter ${missingFilters.join(" or ")}, which cannot be used in this worktree. Commit them yourself, in ${this.top}.`,
    );
  }

  ignoredFiles(): Promise<string[]> {
    return this.#list("--others", "--ignored", "--exclude-standard").then((paths) => this.#expand(paths));
  }

  nestedFiles(): Promise<string[]> {
    return this.#expand(this.nested);
  }

  async #take() {
    const { checkout, top } = this;
    [this.head, this.mergeHead] = await Promise.all([
      checkout.resolve("HEAD^{commit}"),
      checkout.resolve("MERGE_HEAD"),
    ]);
    const index = join(checkout.location.gitDir, "index");
    // With its time, by which git knows the files that may have changed within the same instant.
    if (existsSync(index))
      await cp(index, join(this.scratch, "index"), { preserveTimestamps: true, dereference: true });
    else if (this.head) await checkout.git(["read-tree", this.head], this.options());
    const overlooked: string[] = [];
    const unmerged = new Set<string>();
    for (const entry of await this.#list("--stage", "-v")) {
      const [, tag = "", mode, stage, path = ""] = /^(\S) (\d+) \S+ (\d)\t(.+)$/s.exec(entry) ?? [];
      if (mode === SUBMODULE_MODE) this.nested.push(`${path}/`);
      if (stage !== "0") unmerged.add(path);
      // A file that a sparse checkout leaves out has not been deleted.
      else if (tag === "h" || (tag !== "H" && attempt(() => lstatSync(bytesOf(top, path))))) overlooked.push(path);
    }
    for (const flag of ["--no-assume-unchanged", "--no-skip-worktree"])
      await this.#feed(["update-index", flag], overlooked);
    const [modified, others] = await Promise.all([
      this.#list("--modified"),
      this.#list("--others", "--exclude-standard"),
    ]);
    this.unmerged = [...unmerged];
    this.changed = [...modified, ...others.filter((path) => !path.endsWith("/"))];
    this.nested.push(...others.filter((path) => path.endsWith("/")));
  }

  async #list(...flags: string[]) {
    return fieldsOf(await this.checkout.git(["ls-files", "-z", ...flags], this.options({ encoding: "latin1" })));
  }

  async #feed([command = "", ...args]: string[], paths: string[]) {
    if (paths.length === 0) return [];
    const options = this.options({ encoding: "latin1", input: `${paths.join("\0")}\0` });
    const flags = command === "check-attr" ? ["-z", "--stdin", ...args] : [...args, "-z", "--stdin"];
    return fieldsOf(await this.checkout.git([command, ...flags], options));
  }

  /** Puts its files in the place of each folder, which git does not look into. */
  async #expand(paths: string[], files: string[] = []): Promise<string[]> {
    for (const path of paths) {
      if (!path.endsWith("/")) files.push(path);
      else if (attempt(() => lstatSync(bytesOf(this.top, path.slice(0, -1))))?.isDirectory()) {
        const entries = await readdir(bytesOf(this.top, path), { withFileTypes: true, encoding: "latin1" });
        const inside = entries.map((entry) => `${path}${entry.name}${entry.isDirectory() ? "/" : ""}`);
        await this.#expand(inside, files);
      }
    }
    return files;
  }
}
