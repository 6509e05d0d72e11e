import { type Observable, Subscription } from "rxjs";
import { HoldfastError } from "../../machines/errors.js";
import type { EventSource, SessionEvent } from "../../machines/session/events.js";
import type { SessionStatus } from "../../machines/session/status.js";
import { type Deferred, deferred } from "../deferred.js";
import type { Store } from "../store/store.js";
import type { Follower } from "./api.js";
import type { Feed } from "./feed.js";
import type { Hint } from "./services.js";

/** The parts of a session that a follower reads. */
export interface FollowedSession {
  source(): EventSource;
  store(): Store;
  feed(turn: string): Feed | undefined;
  status(): Promise<SessionStatus>;
  events: Observable<SessionEvent>;
  /** Completes when the system closes. */
  hints: Observable<Hint>;
  /** Resolves when the store is worth another try. */
  pause(): Promise<void>;
}

/** Past this many, a slow follower's backlog is dropped, and the follower reads the store instead. */
const LONGEST_BACKLOG = 1000;
export const RESYNC: Hint = { type: "resync" };

export const isOutage = (error: unknown) =>
  error instanceof HoldfastError &&
  ["store_failed", "session_unavailable", "session_moved", "restarting", "shutting_down"].includes(error.code);

/** The hints and events that a follower has yet to handle. */
export class Backlog {
  readonly items: (Hint | SessionEvent)[] = [RESYNC];
  readonly #subscription = new Subscription(() => this.#arrival?.resolve());
  #arrival: Deferred<void> | undefined;

  get isClosed(): boolean {
    return this.#subscription.closed;
  }

  /** The backlog closes when the hints complete. */
  listen(hints: Observable<Hint>, events?: Observable<Hint | SessionEvent>): void {
    const next = (item: Hint | SessionEvent) => {
      const last = this.items.at(-1);
      if (item.type === "turn" && last?.type === "turn" && last.turn === item.turn) return;
      if (this.items.push(item) > LONGEST_BACKLOG) this.items.splice(0, this.items.length, RESYNC);
      this.#arrival?.resolve();
    };
    this.#subscription.add(hints.subscribe({ next, complete: () => this.close() }));
    this.#subscription.add(events?.subscribe(next));
  }

  /** Resolves once there is an item, the backlog is closed, or `other` has resolved. */
  async wait(other?: Promise<void>): Promise<void> {
    if (this.items.length > 0 || this.isClosed) return;
    this.#arrival = deferred();
    void other?.then(this.#arrival.resolve);
    await this.#arrival.promise;
  }

  close(): void {
    this.#subscription.unsubscribe();
  }
}

/** A generator's own `return` would wait behind a pending `next`, so leaving closes the generator's backlog instead. */
export function follower<Event>(
  read: (backlog: Backlog) => AsyncGenerator<Event>,
  cursor: () => string,
  signal: AbortSignal | undefined,
): Follower<Event> {
  function iterate(): AsyncIterator<Event> {
    const backlog = new Backlog();
    const events = read(backlog);
    let hasLeft = signal?.aborted;
    function leave() {
      hasLeft = true;
      backlog.close();
      signal?.removeEventListener("abort", leave);
      return { done: true, value: undefined } as const;
    }
    async function next() {
      try {
        const result = hasLeft ? undefined : await events.next();
        return !result || result.done || hasLeft ? leave() : result;
      } catch (error) {
        leave();
        throw error;
      }
    }
    signal?.addEventListener("abort", leave);
    return { next, return: async () => leave() };
  }
  return { cursor, [Symbol.asyncIterator]: iterate };
}
