import type { TranscriptEvent } from "./events.js";
import { supersedes, type ToolEvent } from "./tool-output.js";

const STAGES = { pending: 0, in_progress: 1, completed: 2, failed: 2 };

/** How far a tool call has come. An update that only brings more output is no step. */
interface Progress {
  steps: number;
  latest: ToolEvent;
}

const advance = (before: Progress | undefined, latest: ToolEvent): Progress => ({
  steps: (before?.steps ?? 0) + (before && supersedes(latest, before.latest) ? 0 : 1),
  latest,
});

const speakerOf = (event: { type: string; parent?: string | undefined }) => `${event.type} ${event.parent ?? ""}`;

function kindOf(event: TranscriptEvent): string {
  if (event.type === "notice") return `${event.type} ${event.code} ${event.message}`;
  return "id" in event ? `${event.type} ${event.id}` : event.type;
}

const DIFFERS = "The agent's output differs from what is stored of its turn.";

/**
 * What the store has of a run whose output is being replayed. Each speaker, call and kind of event is compared by
 * itself, since their order among each other depends on how the output was cut into pieces.
 */
export class StoredPart {
  /** By speaker: what the replay has yet to say. */
  readonly #texts = new Map<string, string>();
  readonly #storedCalls = new Map<string, Progress>();
  readonly #replayedCalls = new Map<string, Progress>();
  readonly #counts = new Map<string, number>();

  /** Takes the turn's stored events, in order. */
  add(event: TranscriptEvent): void {
    if (event.type === "notice" && event.code === "resumed")
      for (const ofEarlierRun of [this.#texts, this.#storedCalls, this.#counts]) ofEarlierRun.clear();
    if (event.type === "text" || event.type === "thought")
      this.#texts.set(speakerOf(event), (this.#texts.get(speakerOf(event)) ?? "") + event.text);
    else if (event.type === "tool") this.#storedCalls.set(event.id, advance(this.#storedCalls.get(event.id), event));
    else this.#counts.set(kindOf(event), (this.#counts.get(kindOf(event)) ?? 0) + 1);
  }

  /** What the store lacks of a replayed event. Throws if the store says something else. */
  newsIn(event: TranscriptEvent): TranscriptEvent | undefined {
    if (event.type === "tool") return this.#isNewUpdate(event) ? event : undefined;
    if (event.type !== "text" && event.type !== "thought") {
      const count = this.#counts.get(kindOf(event));
      if (count) this.#counts.set(kindOf(event), count - 1);
      return count ? undefined : event;
    }
    const stored = this.#texts.get(speakerOf(event));
    if (!stored) return event;
    if (!stored.startsWith(event.text.slice(0, stored.length))) throw new Error(DIFFERS);
    this.#texts.set(speakerOf(event), stored.slice(event.text.length));
    return event.text.length > stored.length ? { ...event, text: event.text.slice(stored.length) } : undefined;
  }

  /** For the run's end. */
  assertReplayed(): void {
    if ([...this.#texts.values()].some(Boolean)) throw new Error(DIFFERS);
  }

  #isNewUpdate(event: ToolEvent): boolean {
    const stored = this.#storedCalls.get(event.id);
    if (!stored) return true;
    const replayed = advance(this.#replayedCalls.get(event.id), event);
    this.#replayedCalls.set(event.id, replayed);
    const { output = "", status } = stored.latest;
    const isLevel = replayed.steps === stored.steps;
    const hasMore = isLevel && (event.output ?? "").length > output.length;
    const isNew = hasMore || replayed.steps > stored.steps || STAGES[event.status] > STAGES[status];
    if (isNew || (isLevel && (event.output ?? "") === output)) {
      this.#storedCalls.delete(event.id);
      this.#replayedCalls.delete(event.id);
    }
    return isNew;
  }
}
