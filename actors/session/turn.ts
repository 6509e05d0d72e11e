import type { EventSource, SessionEvent } from "../../machines/session/events.js";
import type { Outcome } from "../../machines/session/outcome.js";
import { OutputReader } from "../store/output.js";
import type { Store } from "../store/store.js";
import type { Turn } from "./api.js";
import type { Feed } from "./feed.js";

export const liveTurn = (feed: Feed, cancel: Turn["cancel"]): Turn => ({
  id: feed.source.turn,
  outcome: feed.outcome,
  cancel,
  [Symbol.asyncIterator]: () => feed.read(),
});

/** A turn that has ended. Its events are read from the store when they are asked for. */
export const endedTurn = (
  store: Store,
  source: EventSource & { turn: string },
  seq: number,
  outcome: Outcome,
): Turn => ({
  id: source.turn,
  outcome: Promise.resolve(outcome),
  cancel: async () => {},
  async *[Symbol.asyncIterator](): AsyncIterator<SessionEvent> {
    for await (const { events } of new OutputReader(store, source.sessionId, seq).read()) {
      for (const event of events) yield { ...event, ...source };
    }
    yield { type: "outcome", outcome, ...source };
  },
});
