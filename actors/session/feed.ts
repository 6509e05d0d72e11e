import type { EventSource, SessionEvent } from "../../machines/session/events.js";
import type { Outcome } from "../../machines/session/outcome.js";
import { isSameSpeaker, supersedes, type ToolEvent } from "../../machines/session/tool-output.js";
import { type Deferred, deferred } from "../deferred.js";

/** In characters. Text is joined up to this length and read in pieces of it, so no reader holds a whole reply. */
export const TEXT_PIECE = 64_000;

export type TurnSource = EventSource & { turn: string };

/** Adds an event to a list. Text is joined to a last event past `from` that has the same turn and speaker. */
export function coalesce(events: (SessionEvent | undefined)[], event: SessionEvent, from = 0) {
  const last = events.length > from ? events.at(-1) : undefined;
  const isText = event.type === "text" || event.type === "thought";
  const isSameKind = isText && last && last.turn === event.turn && isSameSpeaker(last, event);
  if (isSameKind && "text" in last && last.text.length < TEXT_PIECE) {
    events[events.length - 1] = Object.assign({}, last, { text: last.text + event.text });
  } else events.push(event);
}

/** The events of an unfinished turn on its own node, which spares its readers the wait for the store. */
export class Feed {
  /** Resolves once the turn is on disk. */
  stored: Promise<void> = Promise.resolve();
  /** A tool's progress that a later update has replaced leaves a hole. */
  readonly #events: (SessionEvent | undefined)[] = [];
  /** By tool call: its latest update, and where that is if it only brought more output. */
  readonly #tools = new Map<string, { latest: ToolEvent; progressAt?: number }>();
  readonly #outcome = deferred<Outcome | undefined>();
  /** How many events some reader has seen, which therefore are not joined to. */
  #seen = 0;
  #more: Deferred<void> | undefined;

  /** `isWhole` is false if the store has events of the turn that the feed lacks. */
  constructor(
    readonly source: TurnSource,
    public isWhole: boolean,
  ) {}

  /** Resolves to nothing if the turn has moved to another node. */
  get outcome(): Promise<Outcome | undefined> {
    return this.#outcome.promise;
  }

  get length(): number {
    return this.#events.length;
  }

  /** Whether the turn has its outcome. A deferred one is still to run. */
  get hasEnded(): boolean {
    const last = this.#events.at(-1);
    return last?.type === "outcome" && last.outcome.kind !== "deferred";
  }

  at(index: number): SessionEvent | undefined {
    this.#seen = Math.max(this.#seen, index + 1);
    return this.#events[index];
  }

  changed(): Promise<void> {
    this.#more ??= deferred();
    return this.#more.promise;
  }

  push(event: SessionEvent): void {
    if (event.type === "tool") this.#replaceProgress(event);
    coalesce(this.#events, event, this.#seen);
    if (event.type === "outcome") this.#outcome.resolve(event.outcome);
    this.#wakeReaders();
  }

  /** Sends its readers to the store. */
  detach(): void {
    this.isWhole = false;
    this.#outcome.resolve(undefined);
    this.#wakeReaders();
  }

  #replaceProgress(event: ToolEvent) {
    const { latest, progressAt } = this.#tools.get(event.id) ?? {};
    const isProgress = latest && supersedes(event, latest);
    if (progressAt !== undefined) this.#events[progressAt] = undefined;
    this.#tools.set(event.id, { latest: event, ...(isProgress && { progressAt: this.#events.length }) });
  }

  #wakeReaders() {
    this.#more?.resolve();
    this.#more = undefined;
  }
}

/** The feeds of all unfinished turns. They outlive a session's actor, so that readers survive its rebuild. */
export class Feeds {
  readonly #bySession = new Map<string, Map<string, Feed>>();

  get(sessionId: string, turn: string): Feed | undefined {
    return this.#bySession.get(sessionId)?.get(turn);
  }

  /** The feeds of one session, or of all. */
  list(sessionId?: string): Feed[] {
    const sessions = sessionId === undefined ? [...this.#bySession.values()] : [this.#bySession.get(sessionId)];
    return sessions.flatMap((feeds) => [...(feeds?.values() ?? [])]);
  }

  open(source: TurnSource, { hasOutput = false } = {}): Feed {
    const feeds = this.#bySession.get(source.sessionId) ?? new Map<string, Feed>();
    const feed = feeds.get(source.turn) ?? new Feed(source, !hasOutput);
    this.#bySession.set(source.sessionId, feeds.set(source.turn, feed));
    return feed;
  }

  remove(sessionId: string, turn: string): void {
    const feeds = this.#bySession.get(sessionId);
    if (feeds?.delete(turn) && feeds.size === 0) this.#bySession.delete(sessionId);
  }
}
