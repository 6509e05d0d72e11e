/** A session whose running turn may change files. */
export interface Writer {
  name: string;
  /** Hears of another that runs in the same directory. */
  meet(other: string): void;
}

/** The sessions of this node that are running and may write, by directory. */
export class Writers {
  readonly #running = new Map<string, Set<Writer>>();

  /** Introduces it to the one that has been there longest, so that each has met another. Returns the way to leave. */
  enter(directory: string, writer: Writer): () => void {
    const present = this.#running.get(directory) ?? new Set<Writer>();
    const [other] = present;
    this.#running.set(directory, present.add(writer));
    if (other) {
      writer.meet(other.name);
      other.meet(writer.name);
    }
    return () => present.delete(writer) && present.size === 0 && this.#running.delete(directory);
  }
}
