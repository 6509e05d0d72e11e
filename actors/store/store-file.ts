import { randomUUID } from "node:crypto";
import {
  closeSync,
  existsSync,
  openSync,
  readSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { HoldfastError } from "../../machines/errors.js";
import { Database } from "./database.js";
import { type OnLost, StateDirectory } from "./directory.js";
import { hasFileLocks, lockFile } from "./file-lock.js";
import type { HeldFile } from "./held-file.js";

/** Offsets that SQLite's file format fixes: in `-shm`, the byte that each connection locks; in the header, the mode. */
const IN_USE_BYTE = 128;
const WRITE_VERSION = { offset: 18, wal: 2 };
const LARGEST_RESTING_WAL = 8 * 2 ** 20;

/** `fullfsync` is for macOS, whose plain `fsync` leaves a commit in the drive's cache. */
const DURABLE = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON";

export const storePath = (stateDir: string) => join(stateDir, "holdfast.db");

const createPrivately = (file: string) => writeFileSync(file, "", { mode: 0o600 });

const sizeOf = (file: string) => (existsSync(file) ? statSync(file).size : 0);

/** SQLite would take an empty file for a new store, and discard the log. */
export function assertNoStrayLog(file: string): void {
  if (sizeOf(`${file}-wal`) === 0 || sizeOf(file) > 0) return;
  throw new HoldfastError(
    "store_failed",
    `${file} is ${existsSync(file) ? "empty" : "missing"}, but holdfast.db-wal beside it holds recent changes. Nothing was touched. Put the file back; or, to use a backup or start afresh, first move holdfast.db-wal away.`,
  );
}

/** Writes the store as it is at one instant. The copy gets its name when whole, so that no part passes for it. */
export function copyDatabase(database: Database, target: string): void {
  const partial = `${target}.${randomUUID()}.partial`;
  createPrivately(partial);
  try {
    database.exec(DURABLE);
    database.prepare("VACUUM INTO ?").run(partial);
    renameSync(partial, target);
  } finally {
    rmSync(partial, { force: true });
  }
}

/** A closed connection lives on until its prepared statements are collected, and needs its locks for as long. */
const collected = new FinalizationRegistry<() => void>((unlock) => unlock());

/** A state directory's database on disk: open, owned, and known to be where it was. */
export class StoreFile {
  readonly path: string;
  readonly database: Database;
  readonly #directory: StateDirectory;
  readonly #main: HeldFile;
  readonly #sideFiles: HeldFile[];
  /** As the latest write of ours left it. */
  #written: Stats;

  constructor(stateDir: string, onLost?: OnLost) {
    this.path = storePath(stateDir);
    assertNoStrayLog(this.path);
    this.#directory = new StateDirectory(stateDir, onLost);
    let database: Database | undefined;
    try {
      // SQLite gives its side files the mode of the main one.
      if (!existsSync(this.path)) createPrivately(this.path);
      this.database = database = new Database(this.path);
      database.exec(`PRAGMA busy_timeout = 2000; PRAGMA journal_mode = WAL; ${DURABLE}`);
      // The first read opens the side files.
      database.exec(`PRAGMA journal_size_limit = ${LARGEST_RESTING_WAL}; PRAGMA schema_version`);
      if (hasFileLocks) this.#markInUse();
      this.#main = this.#directory.hold(this.path);
      this.#sideFiles = ["wal", "shm"].map((side) => this.#directory.hold(`${this.path}-${side}`));
      this.#written = statSync(this.path);
    } catch (error) {
      database?.close();
      this.#directory.release();
      throw error;
    }
  }

  /** Returns only if what `change` wrote went to the files that the next start will read. */
  write(change: () => void): void {
    this.#directory.assertOwned();
    if (this.#isOverwritten()) throw this.#directory.lose(this.path);
    try {
      change();
    } finally {
      this.#directory.assertOwned();
      this.#written = statSync(this.path);
    }
  }

  close(): void {
    try {
      // Prepared statements keep the connection open until they are collected, so closing would not do this.
      // It goes through the open files, so it also saves the commits in a log that was removed.
      this.database.exec("PRAGMA wal_checkpoint(TRUNCATE)");
      if (this.#directory.lock.isInPlace) this.#mend();
    } finally {
      this.database.close();
      this.#directory.release();
    }
  }

  /** Puts back a database that was removed, and clears away side files that the next start must not pair with it. */
  #mend() {
    if ([this.#main, ...this.#sideFiles].every((file) => file.isInPlace)) return;
    for (const side of this.#sideFiles) if (side.isInPlace) rmSync(side.path);
    if (!existsSync(this.path)) copyDatabase(this.database, this.path);
  }

  /** Doubles SQLite's locks, without which a reader would think itself alone, and reset or delete the side files. */
  #markInUse() {
    const locks = [lockFile(this.path, { shared: true })];
    // Elsewhere the library locks only whole files, which would shut out SQLite itself.
    if (process.platform === "linux") locks.push(lockFile(`${this.path}-shm`, { shared: true, byte: IN_USE_BYTE }));
    for (const unlock of locks) if (unlock) collected.register(this.database, unlock);
  }

  /** Another program's checkpoint changes the file too, but neither shortens it nor takes it out of WAL mode. */
  #isOverwritten() {
    const { size, mtimeMs } = statSync(this.path);
    if (size < this.#written.size) return true;
    return mtimeMs !== this.#written.mtimeMs && byteAt(this.path, WRITE_VERSION.offset) !== WRITE_VERSION.wal;
  }
}

function byteAt(file: string, offset: number) {
  const [descriptor, byte] = [openSync(file, "r"), Buffer.alloc(1)];
  try {
    readSync(descriptor, byte, 0, 1, offset);
    return byte[0];
  } finally {
    closeSync(descriptor);
  }
}
