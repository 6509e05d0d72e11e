import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import type { Observable, Subscription } from "rxjs";
import type { Scope } from "../../actors/supervisor/scope.js";
import { frame } from "./sse.js";

/** In characters of frames. */
const KEPT = 4_000_000;
const BATCH = 64_000;
/** How long events are still kept after the last viewer left, for its return. */
const LINGER = 60_000;

/**
 * Serves a live source to any number of viewers from one bounded backlog. A viewer whose cursor has fallen
 * out of it gets `{ type: "gap" }`, and should read the present state again. Unwatched, it costs nothing.
 */
export class LiveStream<Event> {
  readonly #backlog = new Map<number, string>();
  readonly #arrivals = new EventEmitter().setMaxListeners(0);
  /** Names an unbroken stretch of listening, so that a cursor from another is known for what it is. */
  #stretch = "";
  #end = 0;
  #size = 0;
  #viewers = 0;
  #subscription: Subscription | undefined;
  #lingering: unknown;

  constructor(
    private readonly scope: Scope,
    private readonly source: Observable<Event>,
  ) {
    scope.defer(() => this.#forget());
  }

  /** For `eventStream`. Without a cursor it begins with the next event. */
  async *frames(cursor: string | undefined, gone: AbortSignal) {
    this.#join();
    try {
      let next = cursor === undefined ? this.#end : this.#positionOf(cursor);
      if (cursor === undefined) yield `id: ${this.#cursorAt(next)}\n\n`;
      while (!gone.aborted) {
        let batch = "";
        if (next !== this.#end && !this.#backlog.has(next)) {
          next = this.#end;
          batch = frame({ type: "gap" }, this.#cursorAt(next));
        }
        for (; next < this.#end && batch.length < BATCH; next++) batch += this.#backlog.get(next);
        if (batch) yield batch;
        else await once(this.#arrivals, "event", { signal: gone }).catch(() => {});
      }
    } finally {
      if (--this.#viewers === 0) this.#lingering = this.scope.clock.setTimeout(() => this.#forget(), LINGER);
    }
  }

  #cursorAt = (position: number) => `${this.#stretch}-${position}`;

  #positionOf(cursor: string) {
    const [stretch, position] = cursor.split("-");
    return stretch === this.#stretch ? Number(position) : Number.NaN;
  }

  #join() {
    this.#viewers++;
    this.scope.clock.clearTimeout(this.#lingering);
    if (this.#subscription) return;
    this.#stretch = randomUUID().slice(0, 8);
    this.#subscription = this.source.subscribe((event) => this.#keep(event));
  }

  #keep(event: Event) {
    const entry = frame(event, this.#cursorAt(this.#end + 1));
    this.#backlog.set(this.#end++, entry);
    this.#size += entry.length;
    while (this.#size > KEPT && this.#backlog.size > 1) {
      const oldest = this.#end - this.#backlog.size;
      this.#size -= this.#backlog.get(oldest)?.length ?? 0;
      this.#backlog.delete(oldest);
    }
    this.#arrivals.emit("event");
  }

  #forget() {
    this.#subscription?.unsubscribe();
    this.#subscription = undefined;
    this.#backlog.clear();
    this.#size = 0;
  }
}
