import { closeSync, type FSWatcher, fstatSync, openSync, readSync, watch } from "node:fs";
import { createRequire } from "node:module";
import { Readable } from "node:stream";
import { setImmediate as nextTask } from "node:timers/promises";
import { attempt } from "../../paths.js";
import type { ReplayMark } from "./transport.js";

const NEWLINE = 0x0a;
const buffer = Buffer.allocUnsafe(65_536);

const native = (): { trimSync(descriptor: number, offset: number, length: number): void } =>
  createRequire(import.meta.url)("fs-native-extensions");

/** Streams a file that another process appends to. */
export class GrowingFile {
  readonly stream = new Readable({ read() {} });
  /** The offset after the last whole line that has been delivered. */
  lineEnd = 0;
  offset = 0;
  #descriptor: number | undefined;
  #watcher: FSWatcher | undefined;
  #marks: ReplayMark[] | undefined;
  #reading: Promise<void> | undefined;
  #erased = 0;

  /** `beforeDelivery` is called once `lineEnd` counts the piece. */
  constructor(
    private readonly path: string,
    private readonly beforeDelivery?: () => void,
  ) {
    this.#descriptor = openSync(path, "r+");
  }

  get size(): number {
    return this.#descriptor === undefined ? 0 : fstatSync(this.#descriptor).size;
  }

  /** In bytes. Nothing counts before `follow`. */
  get unread(): number {
    return this.#marks ? this.size - this.offset : 0;
  }

  /** Resolves at the file's present end. */
  follow(from: number, marks: ReplayMark[] = []): Promise<void> {
    if (this.#descriptor === undefined) return Promise.resolve();
    this.offset = this.lineEnd = from;
    this.#marks = marks.toSorted((a, b) => a.offset - b.offset);
    // The system limits watches. Without one, the owner's regular `read` still delivers everything.
    this.#watcher = attempt(() => watch(this.path, () => void this.read()).on("error", () => {}));
    return this.read();
  }

  /** Delivers what is new. It never rejects: the stream has the error. */
  read(): Promise<void> {
    this.#reading ??= this.#readToEnd();
    return this.#reading;
  }

  /** Gives what lies before `offset` back to the disk. Later offsets stay as they are. */
  erase(offset: number): void {
    if (this.#descriptor === undefined || offset <= this.#erased) return;
    // From the beginning, since only a range that covers a whole block frees it.
    native().trimSync(this.#descriptor, 0, offset);
    this.#erased = offset;
  }

  close(): void {
    this.#watcher?.close();
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    this.#descriptor = undefined;
  }

  async #readToEnd() {
    await Promise.resolve();
    try {
      while (this.#deliverPiece()) await nextTask();
    } catch (error) {
      this.stream.destroy(error as Error);
    }
    this.#reading = undefined;
  }

  #deliverPiece(): boolean {
    const marks = this.#marks;
    if (!marks || this.#descriptor === undefined || this.stream.destroyed) return false;
    // A piece that is still in the stream has not been delivered.
    if (this.stream.readableLength > 0) return this.stream.readableFlowing === true;
    while (marks[0] && marks[0].offset <= this.offset) marks.shift()?.reached();
    const room = Math.min(buffer.length, (marks[0]?.offset ?? Number.POSITIVE_INFINITY) - this.offset);
    const piece = Buffer.from(buffer.subarray(0, readSync(this.#descriptor, buffer, 0, room, this.offset)));
    if (piece.length === 0) return false;
    const last = piece.lastIndexOf(NEWLINE);
    if (last >= 0) this.lineEnd = this.offset + last + 1;
    this.offset += piece.length;
    this.beforeDelivery?.();
    this.stream.push(piece);
    return true;
  }
}
