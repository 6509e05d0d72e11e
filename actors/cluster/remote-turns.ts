import type { EventSource } from "../../machines/session/events.js";
import type { Outcome } from "../../machines/session/outcome.js";
import type { Turn } from "../session/api.js";
import { Feed } from "../session/feed.js";
import type { SessionServices } from "../session/services.js";
import { clusterReads } from "../store/cluster.js";
import { OutputReader } from "../store/output.js";
import { turnReads } from "../store/turns.js";
import type { Scope } from "../supervisor/scope.js";

/** Output is stored a little after it is announced, so a hint is followed by a second look. */
const AFTER_HINT = 120;

type Source = EventSource & { turn: string };

interface Follower {
  feeds: Feed[];
  /** Those that heard the turn's earlier run on this node, and need only what follows its starting over. */
  ahead: Set<Feed>;
  source: Source;
  /** Has read the output that the feeds have. */
  output?: OutputReader;
  /** Aborts when there is a reason to look. */
  hint: AbortController;
}

const keyOf = ({ sessionId, turn }: EventSource) => `${sessionId}/${turn}`;

/** Fills feeds from the store, where each turn's home writes it. Events from that node only say when to look. */
export class RemoteTurns {
  readonly #followers = new Map<string, Follower>();

  constructor(
    private readonly scope: Scope,
    private readonly services: SessionServices,
  ) {
    const hints = services.events.all.subscribe((event) => {
      if (event.type !== "state") this.#followers.get(keyOf(event))?.hint.abort();
    });
    scope.signal.addEventListener("abort", () => {
      hints.unsubscribe();
      for (const { hint } of this.#followers.values()) hint.abort();
    });
  }

  /** Nothing is read until somebody asks for its outcome or its events. */
  turn(source: Source, cancel: Turn["cancel"]): Turn {
    let feed: Feed | undefined;
    const opened = () => {
      feed ??= this.#followers.get(keyOf(source))?.feeds[0] ?? this.adopt(new Feed(source));
      return feed;
    };
    return {
      id: source.turn,
      cancel,
      get outcome() {
        return opened().outcome;
      },
      [Symbol.asyncIterator]: () => opened().read(),
    };
  }

  /** Goes on filling a feed, such as that of a queued turn whose session has moved away. */
  adopt(feed: Feed): Feed {
    const { source } = feed;
    const known = this.#followers.get(keyOf(source));
    const follower: Follower = known ?? { feeds: [], ahead: new Set(), source, hint: new AbortController() };
    follower.feeds.push(feed);
    if (!feed.isEmpty) follower.ahead.add(feed);
    if (!known) void this.#follow(follower);
    return feed;
  }

  /** For the hints that were lost. One query stands for all the turns that are still waiting. */
  async lookAtAll(): Promise<void> {
    const sessions = new Set([...this.#followers.values()].map(({ source }) => source.sessionId));
    if (sessions.size === 0) return;
    const waiting = await this.services.store.read(clusterReads.waitingIn([...sessions]));
    for (const [key, { hint }] of this.#followers) if (!waiting.has(key)) hint.abort();
  }

  async #follow(follower: Follower) {
    const { feeds, source } = follower;
    this.#followers.set(keyOf(source), follower);
    let outcome: Outcome | undefined;
    while (!outcome && !this.scope.signal.aborted) {
      const wasHinted = follower.hint.signal.aborted;
      follower.hint = new AbortController();
      const { signal } = follower.hint;
      // The turn is stored, and can be read again once the database is back.
      outcome = await this.#look(follower).catch(() => undefined);
      if (outcome || signal.aborted) continue;
      if (wasHinted) await this.scope.sleep(AFTER_HINT, signal);
      else await new Promise((resolve) => signal.addEventListener("abort", resolve));
    }
    this.#followers.delete(keyOf(source));
    for (const feed of feeds)
      feed.push({ type: "outcome", outcome: outcome ?? { kind: "deferred", text: "" }, ...source });
  }

  async #look(follower: Follower): Promise<Outcome | undefined> {
    const { store } = this.services;
    const { feeds, ahead, source } = follower;
    // The row first: once it has an outcome, all of its output is there too.
    const row = await store.read(turnReads.byId(source.sessionId, source.turn));
    if (!row) {
      const isWaiting = await store.read(clusterReads.isAccepted(source.sessionId, source.turn));
      // Closing a worker removes it with its turns.
      return isWaiting ? undefined : { kind: "cancelled", reason: "close", text: "" };
    }
    follower.output ??= new OutputReader(store, source.sessionId, row.seq);
    for await (const { events } of follower.output.read()) {
      for (const event of events) {
        if (event.type === "notice" && event.code === "resumed") ahead.clear();
        for (const feed of feeds) if (!ahead.has(feed)) feed.push({ ...event, ...source });
      }
    }
    return row.outcome;
  }
}
