import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { Database } from "./database.js";
import { hasFileLocks, lockFile } from "./file-lock.js";
import { HeldFile, lockPath, watchPath } from "./held-file.js";

/** Told once that the state directory is no longer the one that was opened. Nothing can be stored after that. */
export type OnLost = (error: HoldfastError) => void;

/** One process's ownership of a state directory. The lock ends with the process, however that ends. */
export class StateDirectory {
  readonly lock: HeldFile;
  readonly #files: HeldFile[] = [];
  readonly #releases: (() => void)[] = [];
  #loss: HoldfastError | undefined;

  constructor(
    path: string,
    private readonly onLost: OnLost = () => {},
  ) {
    const isNew = mkdirSync(path, { recursive: true, mode: 0o700 }) !== undefined;
    // Or `git add -A` would commit prompts, keys and unmasked output. A folder that was there may hold the user's files.
    if (isNew && isInCheckout(path)) writeFileSync(join(path, ".gitignore"), "/*\n");
    const unlock = (hasFileLocks ? lockFile : lockThroughSqlite)(lockPath(path));
    if (!unlock) {
      throw new HoldfastError(
        "state_locked",
        `Another Holdfast is already using ${path}. Stop it (holdfast shutdown), or choose another state directory.`,
      );
    }
    this.#releases.push(unlock);
    this.lock = this.hold(lockPath(path));
  }

  /** From now on, the directory is lost if this open file leaves its place. */
  hold(path: string): HeldFile {
    const file = new HeldFile(path);
    this.#files.push(file);
    const check = () => {
      try {
        this.assertOwned();
      } catch {
        // A loss has been reported, and any other error is the next commit's to report.
      }
    };
    this.#releases.push(watchPath(path, check));
    return file;
  }

  assertOwned(): void {
    if (this.#loss) throw this.#loss;
    const gone = this.#files.find((file) => !file.isInPlace);
    if (gone) throw this.lose(gone.path);
  }

  lose(path: string): HoldfastError {
    const problem = `${path} was removed or replaced while Holdfast was using it, so Holdfast stops. Start it again.`;
    const loss = new HoldfastError("store_failed", problem);
    // Later, so that the callers who wait for a commit hear the cause first.
    if (!this.#loss) setImmediate(() => this.onLost(loss));
    this.#loss ??= loss;
    return this.#loss;
  }

  release(): void {
    for (const release of this.#releases.splice(0).reverse()) release();
  }
}

const isInCheckout = (path: string): boolean =>
  existsSync(join(path, ".git")) || (dirname(path) !== path && isInCheckout(dirname(path)));

function lockThroughSqlite(file: string) {
  const lock = new Database(file);
  try {
    // The short wait settles two starts at the same instant, which could otherwise refuse each other.
    lock.exec("PRAGMA busy_timeout = 100; PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    return () => lock.close();
  } catch (error) {
    lock.close();
    if (messageOf(error).includes("locked")) return undefined;
    throw error;
  }
}
