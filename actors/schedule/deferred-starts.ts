import type { StoredSchedule } from "../store/schedules.js";
import type { Scope } from "../supervisor/scope.js";

/** These get their actors at once, so that the inspector shows them. */
const STARTED_AT_ONCE = 100;
/** Long enough that thousands which are due together have their actors by then. */
const LEAD = 60_000;

/** A paused or finished schedule waits only for a command. */
const dueAt = ({ standing }: StoredSchedule) => (standing.paused ? undefined : standing.nextAt) ?? Number.MAX_VALUE;

/** Schedules with no run under way whose actors are not needed yet. One timer waits for all of them. */
export class DeferredStarts {
  /** Soonest first. */
  #rows = new Map<string, StoredSchedule>();
  #timer: unknown;

  /** `start` is to `release` the schedule. */
  constructor(
    private readonly scope: Scope,
    private readonly start: (name: string) => void,
  ) {
    scope.clock.onWake(() => this.#startDue());
  }

  /** Starts the soonest of these now, and each of the others shortly before it is due. */
  hold(rows: StoredSchedule[]): void {
    const sorted = rows.toSorted((a, b) => dueAt(a) - dueAt(b));
    this.#rows = new Map(sorted.map((row) => [row.name, row]));
    for (const { name } of sorted.slice(0, STARTED_AT_ONCE)) this.start(name);
    this.#startDue();
  }

  get(name: string): StoredSchedule | undefined {
    return this.#rows.get(name);
  }

  release(name: string): void {
    this.#rows.delete(name);
  }

  #startDue() {
    const { clock } = this.scope;
    clock.clearTimeout(this.#timer);
    for (const row of this.#rows.values()) {
      if (dueAt(row) === Number.MAX_VALUE) return;
      const wait = dueAt(row) - LEAD - clock.now();
      if (wait > 0) {
        this.#timer = clock.setTimeout(() => this.#startDue(), wait);
        return;
      }
      this.start(row.name);
    }
  }
}
