import type { Readable } from "node:stream";
import { LONGEST_JSON } from "../../heap.js";

const LONGEST_LINE = Math.min(256_000_000, LONGEST_JSON);
const NEWLINE = 0x0a;

export class LineTooLong extends Error {
  constructor() {
    super(`sent a single message of over ${Math.floor(LONGEST_LINE / 1_000_000)} MB`);
  }
}

/** Calls back for each line. `readline` will not do: it also splits at U+2028, which JSON leaves unescaped. */
export function readLines(stream: Readable, onLine: (line: string) => void): void {
  // As bytes, which are outside the heap: many agents can be in the middle of a long line at once.
  let unfinished: Buffer[] = [];
  let size = 0;
  stream.on("data", (data: Buffer) => {
    const end = data.lastIndexOf(NEWLINE);
    if (end < 0) {
      unfinished.push(data);
      size += data.length;
      if (size <= LONGEST_LINE) return;
      unfinished = [];
      stream.destroy(new LineTooLong());
      return;
    }
    const text = size > 0 ? Buffer.concat([...unfinished, data], size + end).toString() : data.toString("utf8", 0, end);
    unfinished = [data.subarray(end + 1)];
    size = data.length - end - 1;
    for (const line of text.split("\n")) onLine(line);
  });
  stream.on("end", () => size > 0 && onLine(Buffer.concat(unfinished).toString()));
}
