import { getHeapStatistics } from "node:v8";

const FLAGS = [process.env.NODE_OPTIONS, ...process.execArgv].join(" ");
const OLD_SPACE_MB = Number([...FLAGS.matchAll(/--max[-_]old[-_]space[-_]size=(\d+)/g)].at(-1)?.[1]) || Infinity;
const YOUNG_SPACE_MB = 48;

// V8's limit includes the young generation, which keeps no reply for long and is 192 MB on Node.js 24.
const HEAP = Math.min(getHeapStatistics().heap_size_limit, (OLD_SPACE_MB + YOUNG_SPACE_MB) * 2 ** 20);

/**
 * The characters of output that all running turns may hold together. A character takes up to two bytes, and a reply
 * is copied several times on its way to the store and to its readers.
 */
export const OUTPUT_ROOM = Math.floor(HEAP / 24);

/** The longest JSON that is taken into memory: an agent's message, a request or a stored record. */
export const LONGEST_JSON = Math.min(Math.floor(HEAP / 12), 500_000_000);

export const MORE_HEAP = "Give Node.js a larger heap with --max-old-space-size.";

const holders = new Set<OutputShare>();
let held = 0;

/** One turn's part of `OUTPUT_ROOM`. The heap is the process's, so all its systems count together. */
export class OutputShare {
  #size = 0;

  grow(characters: number): void {
    holders.add(this);
    this.#size += characters;
    held += characters;
  }

  /** The room is used up, and this turn has more than an equal part of it. */
  get isExceeded(): boolean {
    return held > OUTPUT_ROOM && this.#size > OUTPUT_ROOM / holders.size;
  }

  release(): void {
    holders.delete(this);
    held -= this.#size;
    this.#size = 0;
  }
}
