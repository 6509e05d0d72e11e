import { type Deferred, deferred } from "../../actors/deferred.js";
import type { Driver, Query, Row, Statement, Value } from "../../actors/store/driver.js";
import { openMemory } from "../../actors/store/sqlite.js";

/** Called around each commit, with its SQL. It may wait; if `before` throws, the commit fails. */
export interface CommitHooks {
  before?(statements: readonly Statement[]): unknown;
  after?(statements: readonly Statement[]): unknown;
  /** Called before each read, which fails if this throws. */
  read?: (() => void) | undefined;
}

const never = new Promise<never>(() => {});

/** The real SQLite store in memory. It outlives the systems that use it, and can be slow or broken. */
export class MemoryDisk {
  commits = 0;
  /** While set, every read fails. */
  unreadable = false;
  hooks: CommitHooks = {};
  readonly #database = openMemory();
  #failures = 0;
  #gate: Deferred<void> | undefined;

  /** Makes the next `count` commits fail. `Infinity` is a full disk, and 0 mends it. */
  failCommits(count = 1): void {
    this.#failures = count;
  }

  /** Commits wait until `release`. */
  hold(): void {
    this.#gate ??= deferred();
  }

  release(): void {
    this.#gate?.resolve();
    this.#gate = undefined;
  }

  /** Reads or changes what is stored, behind the system's back. */
  sql(sql: string, ...params: Value[]): Promise<Row[]> {
    return this.#database.rows({ sql, params });
  }

  /** What is on the disk at the instant of the call. */
  async read<Result>(query: Query<Result>): Promise<Result> {
    return query.read(await this.#database.rows(query));
  }

  /** A connection for one life of the host. Once `crashed` aborts, nothing reaches the disk or comes back from it. */
  connect(crashed: AbortSignal = new AbortController().signal): Driver {
    const database = this.#database;
    const alive = () => (crashed.aborted ? never : undefined);
    return {
      ...database,
      rows: async (statement) => {
        if (this.unreadable) throw new Error("disk I/O error");
        if (!crashed.aborted) this.hooks.read?.();
        return alive() ?? database.rows(statement);
      },
      transact: async (statements) => {
        await (alive() ?? this.#gate?.promise);
        await (alive() ?? this.hooks.before?.(statements));
        if (!crashed.aborted && this.#failures > 0) {
          this.#failures--;
          throw new Error("database or disk is full");
        }
        await (alive() ?? database.transact(statements));
        this.commits++;
        await (alive() ?? this.hooks.after?.(statements));
        await alive();
      },
      close: async () => {},
    };
  }

  close(): Promise<void> {
    return this.#database.close();
  }
}
