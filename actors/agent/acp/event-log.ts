import { open } from "node:fs/promises";

const TAIL = 4096;
const LONGEST_EVENT = 64 * 1024 * 1024;
const NEWLINE = 0x0a;

export interface LastEvent {
  /** Nothing for a line that is half written, or no event. */
  type: string | undefined;
  /** Tells this line from every other that the log has ended in. */
  mark: string;
}

/** The last line of a log of JSON events; nothing if the log is missing, unreadable or empty. It reads only the tail. */
export async function readLastEvent(path: string): Promise<LastEvent | undefined> {
  const file = await open(path).catch(() => undefined);
  if (!file) return undefined;
  try {
    const { size } = await file.stat();
    for (let wanted = TAIL; wanted <= LONGEST_EVENT; wanted *= 4) {
      const position = Math.max(0, size - wanted);
      const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(size - position), position });
      const end = buffer.subarray(0, bytesRead).findLastIndex((byte) => byte > 0x20) + 1;
      const start = buffer.subarray(0, end).lastIndexOf(NEWLINE) + 1;
      if (start === 0 && position > 0) continue;
      const line = buffer.toString("utf8", start, end).trim();
      return line ? { type: typeOf(line), mark: `${position + start} ${line.slice(0, TAIL)}` } : undefined;
    }
    return undefined;
  } catch {
    return undefined;
  } finally {
    await file.close();
  }
}

function typeOf(line: string): string | undefined {
  try {
    return JSON.parse(line).type;
  } catch {
    return undefined;
  }
}
