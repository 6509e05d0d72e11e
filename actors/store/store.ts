import { HoldfastError, messageOf } from "../../machines/errors.js";
import { type Deferred, deferred } from "../deferred.js";
import { type Driver, type Query, type Statement, write } from "./driver.js";
import { migrate } from "./migrations.js";

/** A change to the store. The files beside this one make them. */
export type Write = Statement;
export type { Query };

/** One writer's ordered path to the disk. After one failure it refuses everything, so no change skips an earlier one. */
export interface Journal {
  /** Resolves once these and all earlier writes are on disk. What is written in one tick is stored together. */
  write(...writes: Write[]): Promise<void>;
  /** Drops what has not begun to commit, and resolves once the rest has ended. */
  close(): Promise<void>;
}

/** The storage port. Every failure is a `store_failed`. */
export interface Store {
  /** Rises with each start. */
  readonly epoch: number;
  /** Sees what has been committed. */
  read<Result>(query: Query<Result>): Promise<Result>;
  /** All or nothing; resolves once on disk. */
  commit(...writes: Write[]): Promise<void>;
  journal(): Journal;
  /** Resolves once the commit that is under way, if there is one, has ended either way. */
  caughtUp(): Promise<void>;
  /** Gives some of the space of removed rows back to the disk. Resolves to whether there may be more. */
  shrink(): Promise<boolean>;
  close(): Promise<void>;
}

interface Batch extends Deferred<void> {
  writes: Write[];
}

interface Writer {
  staged?: Batch | undefined;
  committing?: Promise<void> | undefined;
  failure?: HoldfastError;
}

const failed = (error: unknown) =>
  new HoldfastError("store_failed", `The store failed: ${messageOf(error)}`, { cause: error });

/** SQLite's words, or PostgreSQL's. Unlike most failures of the store, this one does not pass by itself. */
export const isDiskFull = (error: unknown): error is HoldfastError =>
  error instanceof HoldfastError && error.code === "store_failed" && /disk is full|No space left/.test(error.message);

/** Made once, since every session's journal ends with it and hardly any has a write to refuse. */
const WRITER_ENDED = failed("its writer ended before the change was stored");

const closed = () => new HoldfastError("shutting_down", "Holdfast has been shut down.");

export async function openStore(driver: Driver): Promise<Store> {
  try {
    await migrate(driver);
    await driver.transact([write("UPDATE store SET epoch = epoch + 1")]);
    const [row] = await driver.rows(write("SELECT epoch FROM store"));
    return new GroupCommitStore(driver, Number(row?.epoch));
  } catch (error) {
    await driver.close();
    throw error instanceof HoldfastError ? error : failed(error);
  }
}

/** Stores what all writers staged in one turn of the event loop with one sync of the disk. */
class GroupCommitStore implements Store {
  readonly #dirty = new Set<Writer>();
  #flushing: Promise<void> | undefined;
  #committing: Promise<void> = Promise.resolve();
  #closing: Promise<void> | undefined;

  constructor(
    private readonly driver: Driver,
    readonly epoch: number,
  ) {}

  async read<Result>(query: Query<Result>): Promise<Result> {
    if (this.#closing) throw closed();
    return query.read(await this.driver.rows(query).catch((error) => Promise.reject(failed(error))));
  }

  commit(...writes: Write[]) {
    return this.#stage({}, writes);
  }

  journal(): Journal {
    const writer: Writer = {};
    return {
      write: (...writes) => this.#stage(writer, writes),
      close: async () => {
        this.#refuse(writer, WRITER_ENDED);
        await writer.committing?.catch(() => {});
      },
    };
  }

  caughtUp() {
    return this.#committing;
  }

  async shrink() {
    // Commits get their turn between the steps of a long shrink.
    await new Promise((resolve) => setImmediate(resolve));
    if (this.#closing) return false;
    return (await this.driver.shrink?.().catch((error) => Promise.reject(failed(error)))) ?? false;
  }

  close() {
    this.#closing ??= Promise.resolve(this.#flushing).then(() => this.driver.close());
    return this.#closing;
  }

  #stage(writer: Writer, writes: Write[]): Promise<void> {
    if (this.#closing) return Promise.reject(closed());
    if (writer.failure) return Promise.reject(writer.failure);
    if (writes.length === 0) return writer.staged?.promise ?? writer.committing ?? Promise.resolve();
    writer.staged ??= { writes: [], ...deferred() };
    for (const write of writes) writer.staged.writes.push(write);
    this.#dirty.add(writer);
    this.#flushing ??= this.#flush();
    return writer.staged.promise;
  }

  async #flush() {
    do {
      await new Promise((resolve) => setImmediate(resolve));
      const group = [...this.#dirty].flatMap((writer) => (writer.staged ? [{ writer, batch: writer.staged }] : []));
      this.#dirty.clear();
      for (const { writer, batch } of group) {
        writer.staged = undefined;
        writer.committing = batch.promise;
      }
      if (group.length > 0) this.#committing = this.#commit(group);
      await this.#committing;
    } while (this.#dirty.size > 0);
    this.#flushing = undefined;
  }

  async #commit(group: { writer: Writer; batch: Batch }[]) {
    try {
      await this.driver.transact(group.flatMap(({ batch }) => batch.writes));
      for (const { batch } of group) batch.resolve();
    } catch (error) {
      const [only] = group;
      // One writer's bad change must not fail its neighbours.
      if (!only || group.length > 1) for (const member of group) await this.#commit([member]);
      else only.batch.reject(this.#refuse(only.writer, failed(error)));
    }
  }

  #refuse(writer: Writer, failure: HoldfastError) {
    writer.failure ??= failure;
    writer.staged?.reject(failure);
    writer.staged = undefined;
    return failure;
  }
}
