import { BEGINNING, isPast, type Position, positionAfter } from "../../machines/session/cursor.js";
import type { SessionEvent } from "../../machines/session/events.js";
import { NO_REPLY } from "../../machines/session/messages.js";
import type { Outcome } from "../../machines/session/outcome.js";
import { supersedes, type ToolEvent } from "../../machines/session/tool-output.js";
import { clusterReads } from "../store/cluster.js";
import { OutputReader } from "../store/output.js";
import type { Store } from "../store/store.js";
import { turnReads } from "../store/turns.js";
import { type Feed, TEXT_PIECE, type TurnSource } from "./feed.js";

/** Closing a worker removes it with its turns. */
const REMOVED: Outcome = { kind: "cancelled", reason: "close", ...NO_REPLY };

/**
 * Reads one turn's events from a position on: from its feed while there is one, else from the store.
 * It does not keep the feed alive, so a reader that has stalled holds no ended turn in memory.
 */
export class TurnReader {
  /** After the latest event that `next` gave. */
  position: Position;
  #feed: WeakRef<Feed> | undefined;
  #feedIndex = 0;
  #output: OutputReader | undefined;
  /** The stored turn has ended, and only its outcome is left to read. */
  #hasAllOutput = false;
  /** How far the feed, or else the store, has been read. */
  #scanned = BEGINNING;
  /** By tool call: its latest update, without the output. */
  readonly #tools = new Map<string, ToolEvent>();
  /** Read but not given yet, last first. */
  #unread: (SessionEvent | undefined)[] = [];

  constructor(
    private readonly store: () => Store,
    readonly source: TurnSource,
    feed: Feed | undefined,
    from = BEGINNING,
    /** A steer's feed repeats the events of the turn that it joins, which the store does not. */
    private readonly withJoinedTurn = true,
  ) {
    this.#feed = feed && new WeakRef(feed);
    this.position = from;
  }

  /** Resolves when the feed has more. Nothing for a reader of the store. */
  changed(): Promise<void> | undefined {
    return this.#feed?.deref()?.changed();
  }

  /** Nothing if there is no more for now. The outcome is the last event. */
  async next(): Promise<SessionEvent | undefined> {
    while (this.#unread.length > 0 || (this.#readFeed() ?? (await this.#readStore()))) {
      const event = this.#firstPiece(this.#unread.pop());
      if (!this.withJoinedTurn && event?.turn !== this.source.turn) continue;
      const unseen = event?.type === "outcome" ? event : event && this.#unseenPart(event);
      if (unseen) return unseen;
    }
    return undefined;
  }

  #unseenPart(event: SessionEvent): SessionEvent | undefined {
    const { position } = this;
    // The feed and the store leave out different updates of a tool's output, so those have no position.
    if (event.type === "tool" && this.#isProgress(event)) return isPast(position, this.#scanned) ? undefined : event;
    this.#scanned = positionAfter(this.#scanned, event);
    if (!isPast(this.#scanned, position)) return undefined;
    this.position = this.#scanned;
    if ((event.type !== "text" && event.type !== "thought") || this.position.run !== position.run) return event;
    const unseen = this.position.offset - position.offset;
    return unseen < event.text.length ? { ...event, text: event.text.slice(-unseen) } : event;
  }

  #isProgress({ output: _, ...call }: ToolEvent) {
    const earlier = this.#tools.get(call.id);
    this.#tools.set(call.id, call);
    return !!earlier && supersedes(call, earlier);
  }

  #firstPiece(event: SessionEvent | undefined) {
    if ((event?.type !== "text" && event?.type !== "thought") || event.text.length <= 2 * TEXT_PIECE) return event;
    const end = TEXT_PIECE + ((event.text.codePointAt(TEXT_PIECE - 1) ?? 0) > 0xffff ? 1 : 0);
    this.#unread.push({ ...event, text: event.text.slice(end) });
    return { ...event, text: event.text.slice(0, end) };
  }

  /** Whether there was more. Nothing once the feed is gone. */
  #readFeed(): boolean | undefined {
    const feed = this.#feed?.deref();
    if (feed?.isWhole) return this.#feedIndex < feed.length && this.#unread.push(feed.at(this.#feedIndex++)) > 0;
    if (!this.#feed) return undefined;
    this.#feed = undefined;
    this.#scanned = BEGINNING;
    this.#tools.clear();
    return undefined;
  }

  async #readStore(): Promise<boolean> {
    const { source } = this;
    const read: Store["read"] = (query) => this.store().read(query);
    // Only now, so that a reader that stalls in the last page holds no reply.
    if (this.#hasAllOutput)
      return this.#endWith((await read(turnReads.byId(source.sessionId, source.turn)))?.outcome ?? REMOVED);
    // The row first: once it has ended, all of its output is there too.
    const row = await read(turnReads.outlineOf(source.sessionId, source.turn));
    if (!row) return !(await read(clusterReads.isAccepted(source.sessionId, source.turn))) && this.#endWith(REMOVED);
    this.#output ??= new OutputReader({ read }, source.sessionId, row.seq);
    const events = await this.#output.next();
    this.#unread = events?.map((event) => ({ ...event, ...source })).reverse() ?? [];
    this.#hasAllOutput = row.hasEnded && this.#output.reachedEnd;
    return !!events || this.#hasAllOutput;
  }

  #endWith(outcome: Outcome): true {
    this.#unread.push({ type: "outcome", outcome, ...this.source });
    return true;
  }
}
