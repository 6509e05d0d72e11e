import { distinctUntilChanged, filter, firstValueFrom, map, merge, Subject, throttle } from "rxjs";
import type { SessionEvent } from "../../machines/session/events.js";
import { coalesce } from "../session/feed.js";
import type { Hint, SessionStreams } from "../session/services.js";
import type { Scope } from "../supervisor/scope.js";
import type { ClusterNode } from "./node.js";

/** The least time between two batches, and the time before one that failed is made up for. */
const PAUSE = 10;
const RETRY = 250;
/** In characters. Control signals share the wire, so a flood of output stays in the store, where turns are read from. */
const LARGEST_BATCH = 1_000_000;
const SMALL_EVENT = 4000;

type SessionHint = Hint & { sessionId: string };

/**
 * Lets every node hear every session's events and hints. Any message may be lost, so whoever knows of a gap says so,
 * and followers then read the store and the status again.
 */
export function shareStreams(scope: Scope, node: ClusterNode, { events, hints }: SessionStreams): void {
  const foreign = new WeakSet<object>();
  const gathered = { events: [] as SessionEvent[], hints: [] as SessionHint[], followsGap: false };
  const grown = new Subject<void>();

  /** Somebody is likely to wait for it. Beside other sessions' events it keeps to the pause, which bounds the traffic. */
  const loneOutcome = events.all.pipe(
    filter((event) => event.type === "outcome" && !foreign.has(event)),
    filter(({ sessionId }) => gathered.events.every((other) => other.sessionId === sessionId)),
  );

  function gather(add: () => unknown) {
    if ((node.roster.value?.members.size ?? 0) < 2) return;
    add();
    grown.next();
  }

  async function sendGathered() {
    await scope.sleep(0);
    const { kept, dropped } = withoutFlood(joinText(gathered.events.splice(0)));
    const batch = { events: kept, hints: [...gathered.hints.splice(0), ...dropped], followsGap: gathered.followsGap };
    if (scope.signal.aborted || (!batch.followsGap && kept.length + batch.hints.length === 0)) return;
    gathered.followsGap = false;
    const sent = node.wire.send({ type: "events", from: node.name, ...batch }).catch(() => {
      gathered.followsGap = true;
      grown.next();
      return scope.sleep(RETRY);
    });
    await Promise.all([sent, firstValueFrom(merge(scope.after(PAUSE), loneOutcome, scope.closed))]);
  }

  // Events that come during a send wait for its end, so that a slow database makes batches larger rather than more.
  scope.subscribe(grown.pipe(throttle(sendGathered, { trailing: true })));

  const resync = () => hints.publishToAll({ type: "resync" });
  const memberChanges = node.roster.pipe(
    map((roster) => String([...(roster?.members ?? [])].sort())),
    distinctUntilChanged(),
  );
  scope.subscribe(events.all, (event) => foreign.has(event) || gather(() => gathered.events.push(event)));
  scope.subscribe(
    hints.keyed,
    ([sessionId, hint]) => foreign.has(hint) || gather(() => gathered.hints.push({ ...hint, sessionId })),
  );
  // This node may have missed events, and others' calls for a status; a new member may have missed this node's events.
  scope.subscribe(merge(memberChanges, node.wire.connected), () => {
    resync();
    gather(() => Object.assign(gathered, { followsGap: true }));
  });
  scope.subscribe(node.wire.messages, (message) => {
    if (message.type !== "events" || message.from === node.name) return;
    for (const item of [...message.events, ...message.hints]) foreign.add(item);
    for (const event of message.events) events.publish(event.sessionId, event as unknown as SessionEvent);
    for (const hint of message.hints) hints.publish(hint.sessionId, hint);
    if (message.followsGap) resync();
  });
}

/** Each session's events keep their order. */
function joinText(events: SessionEvent[]): SessionEvent[] {
  const bySession = new Map<string, SessionEvent[]>();
  for (const event of events) {
    const own = bySession.get(event.sessionId) ?? [];
    bySession.set(event.sessionId, own);
    coalesce(own, event);
  }
  return [...bySession.values()].flat();
}

/** A turn's events have hints of their own. For any other that is dropped, its session's followers resync. */
function withoutFlood(events: SessionEvent[]) {
  let room = LARGEST_BATCH;
  const dropped = new Set<string>();
  const kept = events.filter((event) => {
    const size = JSON.stringify(event).length;
    const fits = size <= Math.max(room, SMALL_EVENT);
    if (fits) room -= size;
    else if (!event.turn || event.type === "state") dropped.add(event.sessionId);
    return fits;
  });
  return {
    kept: kept.map((event) => ({ ...event })),
    dropped: [...dropped].map((sessionId): SessionHint => ({ type: "resync", sessionId })),
  };
}
