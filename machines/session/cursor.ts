import { HoldfastError } from "../errors.js";
import type { SessionEvent } from "./events.js";

/**
 * A place in a turn's output. Stored text is cut into other pieces than live text was, so `offset` counts each
 * character of text or thought, and each other event. It starts over with each run, since a crash loses a run's end.
 */
export interface Position {
  run: number;
  offset: number;
}

export const BEGINNING: Position = { run: 0, offset: 0 };

export function positionAfter({ run, offset }: Position, event: SessionEvent): Position {
  if (event.type === "notice" && event.code === "resumed") return { run: run + 1, offset: 1 };
  return { run, offset: offset + (event.type === "text" || event.type === "thought" ? event.text.length : 1) };
}

export const isPast = (a: Position, b: Position) => a.run > b.run || (a.run === b.run && a.offset > b.offset);

/** What a follower has seen: every turn up to the number `latest`, but the `unfinished` ones only in part. */
export interface Cursor {
  latest: number;
  /** By turn number. A turn that has not started has no position. */
  unfinished: ReadonlyMap<number, Position | undefined>;
}

/** The cursor before the newest `turns` turns, and before the first event of each unfinished one. */
export function rewound(cursor: Cursor, turns: number): Cursor {
  const latest = Math.max(0, cursor.latest - turns);
  const older = [...cursor.unfinished.keys()].filter((turn) => turn <= latest);
  return { latest, unfinished: new Map(older.map((turn) => [turn, undefined])) };
}

export const formatPosition = ({ run, offset }: Position) => (run > 0 ? `${run}.${offset}` : `${offset}`);

/** As in `12,7@350,9-12`: the latest turn, the position in a running one, and a range of waiting ones. */
export function formatCursor({ latest, unfinished }: Cursor): string {
  const parts = [`${latest}`];
  const waits = (turn: number) => unfinished.has(turn) && !unfinished.get(turn);
  for (const [turn, position] of unfinished) {
    if (position) parts.push(`${turn}@${formatPosition(position)}`);
    if (position || waits(turn - 1)) continue;
    let last = turn;
    while (waits(last + 1)) last++;
    parts.push(`${turn}-${last}`);
  }
  return parts.join();
}

const MOST_WAITING = 1_000_000;
const invalid = () => new HoldfastError("invalid_argument", "cursor: expected the id of an event of this stream.");

export function parsePosition(text: string): Position {
  const [, run = 0, offset] = /^(?:(\d{1,15})\.)?(\d{1,15})$/.exec(text) ?? [];
  if (offset === undefined) throw invalid();
  return { run: Number(run), offset: Number(offset) };
}

export const isCursor = (text: string) => /^\d{1,15}(,\d{1,15}(@(\d{1,15}\.)?\d{1,15}|-\d{1,15}))*$/.test(text);

export function parseCursor(text: string): Cursor {
  if (!isCursor(text)) throw invalid();
  const [latest, ...parts] = text.split(",");
  const unfinished = new Map<number, Position | undefined>();
  let waiting = 0;
  for (const part of parts) {
    const [first, last = ""] = part.split(/[-@]/);
    if (part.includes("@")) {
      unfinished.set(Number(first), parsePosition(last));
      continue;
    }
    waiting += Math.max(0, Number(last) - Number(first));
    if (waiting > MOST_WAITING) throw invalid();
    for (let turn = Number(first); turn <= Number(last); turn++) unfinished.set(turn, undefined);
  }
  return { latest: Number(latest), unfinished };
}
