import { z } from "zod";
import { ToolHeading } from "../agent/content.js";
import { TranscriptEvent } from "./events.js";

export type ToolEvent = Extract<TranscriptEvent, { type: "tool" }>;

/** A tool call's update, as its difference from the one before. The output is the `keep` ranges of that, then `add`. */
const ToolChange = z.object({
  type: z.literal("tool_output"),
  id: z.string(),
  status: z.enum(["pending", "in_progress", "completed", "failed"]),
  set: ToolHeading.partial().optional(),
  keep: z.array(z.tuple([z.number(), z.number()])),
  /** Missing if the call has no output. */
  add: z.string().optional(),
});
type ToolChange = z.output<typeof ToolChange>;

/** What the store holds of a transcript. */
export const StoredEvent = z.discriminatedUnion("type", [...TranscriptEvent.options, ToolChange]);
export type StoredEvent = z.output<typeof StoredEvent>;

/** Enough text to tell where in the earlier output a window that has moved on begins. */
const ANCHOR = 256;

const HEADING = ToolHeading.keyof().options;

const changedFields = (before: ToolEvent | undefined, after: ToolEvent) =>
  HEADING.filter(
    (field) => before?.[field] !== after[field] && JSON.stringify(before?.[field]) !== JSON.stringify(after[field]),
  );

/** The parts of a call's heading that an update changes. One that it removes is `undefined`. */
export const headingChange = (before: ToolEvent | undefined, after: ToolEvent): Partial<z.output<typeof ToolHeading>> =>
  Object.fromEntries(changedFields(before, after).map((field) => [field, after[field]]));

/** Whether two pieces of text or thought can be joined. */
export const isSameSpeaker = (a: { type: string; parent?: string | undefined }, b: typeof a): boolean =>
  a.type === b.type && a.parent === b.parent;

/** Whether `earlier` says nothing that `next` does not: they are the same call, and differ only in their output. */
export const supersedes = (next: ToolEvent, earlier: ToolEvent): boolean =>
  next.id === earlier.id && next.status === earlier.status && changedFields(earlier, next).length === 0;

export function sharedLength(a: string, b: string): number {
  if (b.startsWith(a)) return a.length;
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/** Agents send all the output so far, or a fixed heading and the end of it. */
function difference(before: string, after: string): Pick<ToolChange, "keep" | "add"> {
  const head = sharedLength(before, after);
  const rest = after.slice(head);
  const from = rest.length < ANCHOR ? -1 : before.indexOf(rest.slice(0, ANCHOR), head);
  if (from < 0) return { keep: [[0, head]], add: rest };
  const length = sharedLength(before.slice(from), rest);
  return {
    keep: [
      [0, head],
      [from, from + length],
    ],
    add: rest.slice(length),
  };
}

/** Converts one turn's events to or from their stored form. It must see all of them, in order. */
export class ToolOutputs {
  readonly #latest = new Map<string, ToolEvent>();

  encode(event: TranscriptEvent): StoredEvent {
    if (event.type !== "tool") return event;
    const { id, status, output } = event;
    const before = this.#latest.get(id);
    this.#latest.set(id, event);
    const set = headingChange(before, event);
    const changes = Object.values(set);
    if (!before || changes.includes(undefined)) return event;
    const rest = output === undefined ? { keep: [] } : difference(before.output ?? "", output);
    return { type: "tool_output", id, status, ...(changes.length > 0 && { set }), ...rest };
  }

  decode(stored: StoredEvent): TranscriptEvent {
    const event = stored.type === "tool_output" ? this.#apply(stored) : stored;
    if (event.type === "tool") this.#latest.set(event.id, event);
    return event;
  }

  /** After a gap, a difference would be applied to the wrong text. */
  forget(): void {
    this.#latest.clear();
  }

  #apply({ id, status, set, keep, add }: ToolChange): ToolEvent {
    const lost = { type: "tool", id, status, title: "A tool", kind: "other" } as const;
    const { output: before, ...heading }: ToolEvent = this.#latest.get(id) ?? lost;
    const call = Object.assign(heading, set, { status });
    if (add === undefined || (before === undefined && keep.some(([from, to]) => to > from))) return call;
    return { ...call, output: keep.reduce((text, [from, to]) => text + (before ?? "").slice(from, to), "") + add };
  }
}

/** Events in order, with neighbouring text joined and each superseded tool update replaced in its place. */
export class MergedEvents {
  #events: TranscriptEvent[] = [];
  readonly #toolAt = new Map<string, number>();

  add(event: TranscriptEvent): void {
    const events = this.#events;
    const last = events.at(-1);
    if (
      (event.type === "text" || event.type === "thought") &&
      last?.type === event.type &&
      isSameSpeaker(last, event)
    ) {
      events[events.length - 1] = Object.assign({}, last, { text: last.text + event.text });
      return;
    }
    if (event.type !== "tool") return void events.push(event);
    const at = this.#toolAt.get(event.id) ?? events.length;
    const earlier = events[at];
    if (earlier?.type === "tool" && supersedes(event, earlier)) events[at] = event;
    else this.#toolAt.set(event.id, events.push(event) - 1);
  }

  take(): TranscriptEvent[] {
    const events = this.#events;
    this.#events = [];
    this.#toolAt.clear();
    return events;
  }
}
