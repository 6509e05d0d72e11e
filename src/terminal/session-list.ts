import type { SessionEvent } from "../../machines/session/events.js";
import type { SessionStatus } from "../../machines/session/status.js";
import { call, route, wholeListing } from "../cli/client.js";
import { ignoring } from "../cli/failure.js";
import { arrange, isBusy, type ListedSession, type SessionRow } from "./session-rows.js";
import { coalesced, keepFollowing, streamOf } from "./streams.js";

/** Past this many changed sessions, the whole list is the cheaper read. */
const MOST_STATUSES = 50;
/** For each thousand sessions: how often all are read again, for changes without an event, such as a rename. */
const REREAD = 30_000;

/** All open sessions, kept current by the daemon's events. It outlasts daemons. */
export class SessionList {
  /** Why the daemon cannot be followed at the moment. */
  problem: Error | undefined;
  /** The ids of the sessions that have ended a turn since the person last looked at them. */
  readonly unread = new Set<string>();
  /** By id, or by name for a declared session that could not be identified. Missing until it has been read. */
  #sessions: Map<string, ListedSession> | undefined;
  #rows: SessionRow[] | undefined;
  #stale: Set<string> | "all" = "all";
  #following: Promise<void> | undefined;
  #rereading: NodeJS.Timeout | undefined;

  constructor(
    private readonly changed: () => void,
    /** A session has begun to need a person. */
    private readonly onNeed: () => void,
  ) {}

  get isRead(): boolean {
    return this.#sessions !== undefined;
  }

  get rows(): SessionRow[] {
    this.#rows ??= arrange([...(this.#sessions?.values() ?? [])]);
    return this.#rows;
  }

  /** The sessions that need a person, the most pressing first, and then those with an unread reply. */
  wanting(): ListedSession[] {
    const sessions = this.rows.map(({ session }) => session).filter(({ id, needs }) => needs || this.unread.has(id));
    return sessions.sort((a, b) => Number(!a.needs) - Number(!b.needs));
  }

  /** Only the first call counts. */
  start(): void {
    if (!this.#following) this.#following = this.#follow();
  }

  #follow() {
    const follow = async (connected: () => void) => {
      let hasBegun = false;
      for await (const events of streamOf<SessionEvent | { type: "gap" }>("/v1/events", new AbortController().signal)) {
        if (!hasBegun) connected();
        hasBegun = true;
        for (const event of events) {
          if (event.type === "gap") this.refresh();
          else if (event.type === "state" || event.type === "outcome") this.refresh(event.sessionId);
        }
      }
    };
    const report = (problem: Error | undefined) => {
      this.problem = problem;
      if (problem) this.changed();
      else this.refresh();
    };
    return keepFollowing(follow, report, new AbortController().signal);
  }

  /** Reads one session again, or all. */
  refresh(id?: string): void {
    if (id === undefined) this.#stale = "all";
    else if (this.#stale !== "all") this.#stale.add(id);
    this.#read();
  }

  readonly #read = coalesced(async () => {
    const stale = this.#stale;
    this.#stale = new Set();
    try {
      await (stale === "all" || stale.size > MOST_STATUSES ? this.#readAll() : this.#readSome([...stale]));
      this.problem = undefined;
    } catch (error) {
      this.problem = error as Error;
      this.#rereadIn(1000);
    }
    this.changed();
  }, 200);

  #rereadIn(delay: number) {
    clearTimeout(this.#rereading);
    this.#rereading = setTimeout(() => this.refresh(), delay);
  }

  async #readAll() {
    const listed = await wholeListing<ListedSession>("/v1/sessions");
    const known = this.#sessions;
    for (const session of listed) {
      const before = known?.get(session.id || session.name);
      if (known) this.#notice(before, session);
      if (before?.state === session.state && before.needs === session.needs)
        Object.assign(session, { turn: before.turn, wait: before.wait, error: before.error });
    }
    this.#sessions = new Map(listed.map((session) => [session.id || session.name, session]));
    this.#rows = undefined;
    this.changed();
    this.#rereadIn(REREAD * Math.max(1, listed.length / 1000));
    // Only a status says what a session waits for.
    const waiting = this.rows.filter(({ session }) => session.id && (isBusy(session) || session.state !== "idle"));
    await this.#readSome(waiting.slice(0, MOST_STATUSES).map(({ session }) => session.id));
  }

  async #readSome(ids: string[]) {
    const read = async (id: string) => {
      const status = await call<SessionStatus>("GET", route`/v1/sessions/${id}`).catch(ignoring("not_found"));
      if (status && status.state !== "closed") {
        this.#notice(this.#sessions?.get(id), status);
        this.#sessions?.set(id, status);
      } else this.#sessions?.delete(id);
      // What a parent waits for changes with its children.
      const parent = status?.parent && [...(this.#sessions?.values() ?? [])].find(({ name }) => name === status.parent);
      if (parent) this.refresh(parent.id);
      this.#rows = undefined;
    };
    await Promise.all(ids.map(read));
  }

  #notice(before: ListedSession | undefined, now: ListedSession) {
    if (now.needs && now.needs !== before?.needs) this.onNeed();
    if (now.lastTurn?.outcome === "completed" && now.lastTurn.id !== before?.lastTurn?.id) this.unread.add(now.id);
  }
}
