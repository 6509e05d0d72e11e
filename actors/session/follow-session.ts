import { map } from "rxjs";
import { BEGINNING, formatCursor, type Position, parseCursor } from "../../machines/session/cursor.js";
import type { FollowedEvent, SessionEvent } from "../../machines/session/events.js";
import { eventOf, isQuestion } from "../../machines/session/question-events.js";
import { type TurnOutline, turnReads } from "../store/turns.js";
import type { Follower, FollowOptions } from "./api.js";
import { type Backlog, type FollowedSession, follower, isOutage, RESYNC } from "./follow.js";
import type { Hint, Relayed } from "./services.js";
import { TurnReader } from "./turn-reader.js";

type StateEvent = SessionEvent & { type: "state" };

/**
 * Everything that happens in a session. Turns are replayed from the store, so none of their events is missed or
 * repeated. The state and the open questions come live, and are read again after every gap.
 * Without a cursor, it begins with the unfinished turns, each from its first event.
 */
export function followSession(session: FollowedSession, { cursor, signal }: FollowOptions): Follower<FollowedEvent> {
  const reader = new SessionReader(session, cursor);
  return follower(
    (backlog) => reader.read(backlog),
    () => reader.cursor(),
    signal,
  );
}

/** A turn's own events only say where to read. */
function hintOrEvent(event: SessionEvent): Hint | SessionEvent {
  if (event.type === "activity") return { type: "turn", turn: event.id };
  return event.turn && event.type !== "state" ? { type: "turn", turn: event.turn } : event;
}

class SessionReader {
  #latest: number | undefined;
  readonly #unfinished: Map<number, Position | undefined>;
  /** By turn id. */
  readonly #turns = new Map<string, { seq: number; reader: TurnReader }>();
  /** The open questions that the follower has, each with its turn unless it was asked between turns. */
  readonly #questions = new Map<string, string | undefined>();
  #state: StateEvent | undefined;

  constructor(
    private readonly session: FollowedSession,
    cursor: string | undefined,
  ) {
    const from = cursor === undefined ? undefined : parseCursor(cursor);
    this.#latest = from?.latest;
    this.#unfinished = new Map(from?.unfinished);
  }

  cursor(): string {
    return formatCursor({ latest: this.#latest ?? 0, unfinished: this.#unfinished });
  }

  async *read(backlog: Backlog): AsyncGenerator<FollowedEvent> {
    backlog.listen(this.session.hints, this.session.events.pipe(map(hintOrEvent)));
    for (; backlog.items.length > 0 || !backlog.isClosed; await backlog.wait()) {
      const item = backlog.items.shift();
      try {
        if (item?.type === "resync" || item?.type === "status") yield* this.#resync(backlog);
        else if (item?.type === "turn") yield* this.#readTurn(item.turn);
        else if (item?.type === "relayed") yield* this.#endRelayed(item.answer);
        else if (item?.type === "state") yield* this.#changeState(item);
        else if (item) yield* this.#unlessRepeated(item);
      } catch (error) {
        if (!isOutage(error)) throw error;
        if (!backlog.isClosed) await this.session.pause();
        if (!backlog.isClosed) backlog.items.unshift(RESYNC);
      }
    }
  }

  async *#resync(backlog: Backlog): AsyncGenerator<FollowedEvent> {
    const { sessionId } = this.session.source();
    const store = this.session.store();
    const latest = this.#latest ?? (await store.read(turnReads.lastSeq(sessionId)));
    const after = [...this.#unfinished.keys()].reduce((least, seq) => Math.min(least, seq - 1), latest);
    const outline = await store.read(turnReads.outline(sessionId, after));
    const undiscovered = outline.toSorted((a, b) => b.seq - a.seq);
    // Ended turns are told one by one, in the order of their ends, so that a long history never swells the cursor.
    for (const { id, seq } of outline.filter(({ hasEnded }) => hasEnded)) {
      yield* this.#discover(undiscovered.splice(undiscovered.findLastIndex((turn) => turn.seq > seq) + 1));
      if (this.#turns.has(id)) yield* this.#readTurn(id);
    }
    yield* this.#discover(undiscovered);
    this.#latest = Math.max(latest, this.#latest ?? 0);
    // The unfinished turns, and then any that are no longer stored.
    for (const turn of new Set([...outline.map(({ id }) => id), ...this.#turns.keys()])) {
      if (this.#turns.has(turn)) yield* this.#readTurn(turn);
    }

    const { turn, state, queued, wait, needs, questions, childQuestions = [], error } = await this.session.status();
    // The status is the newer of the two, and a turn that has ended since is told before the next one starts.
    for (const [id, { seq }] of this.#turns) if (id !== turn && this.#unfinished.get(seq)) yield* this.#readTurn(id);
    const source = this.session.source();
    if (state === "blocked" && error && this.#state && this.#state.state !== state)
      yield { type: "notice", code: "blocked", message: error.message, ...source };
    yield* this.#changeState({ type: "state", state, queued, wait, needs, ...source, turn });
    for (const question of questions) yield* this.#unlessRepeated({ ...eventOf(question), ...source, turn });
    for (const { session, sessionId, ...question } of childQuestions)
      yield* this.#unlessRepeated({ ...eventOf(question), session, sessionId });
    // The answer to a question of a turn is stored with that turn.
    for (const [id, askedIn] of error?.code === "node_down" ? [] : this.#questions) {
      const coming = backlog.items.map((item) => (item.type === "relayed" ? item.answer : item));
      const isKnown = [...questions, ...childQuestions, ...coming].some((it) => "id" in it && it.id === id);
      if (askedIn !== undefined || isKnown) continue;
      yield* this.#unlessRepeated({ type: "answer", id, answer: "withdrawn", ...source });
    }
    yield { type: "synced", ...source };
  }

  async *#discover(outline: TurnOutline[]): AsyncGenerator<FollowedEvent> {
    const { store, feed, source } = this.session;
    for (const { id: turn, seq, mode } of outline.toSorted((a, b) => a.seq - b.seq)) {
      const isNew = seq > (this.#latest ?? 0);
      if (this.#turns.has(turn) || !(isNew || this.#unfinished.has(seq))) continue;
      const activity = mode === "activity" ? await store().read(turnReads.byId(source().sessionId, turn)) : undefined;
      if (isNew) this.#latest = seq;
      if (activity) yield { type: "activity", id: turn, text: activity.outcome?.text ?? "", ...source() };
      if (mode === "activity") continue;
      const position = this.#unfinished.get(seq);
      this.#unfinished.set(seq, position);
      this.#turns.set(turn, { seq, reader: new TurnReader(store, { ...source(), turn }, feed(turn), position, false) });
      if (isNew) yield { type: "accepted", mode, ...source(), turn };
    }
  }

  async *#readTurn(turn: string): AsyncGenerator<FollowedEvent> {
    const { store, source } = this.session;
    if (!this.#turns.has(turn))
      yield* this.#discover(await store().read(turnReads.newerThan(source().sessionId, this.#latest ?? 0)));
    if (this.#state?.turn === turn) yield* this.#start(turn);
    const found = this.#turns.get(turn);
    if (!found) return;
    for (let event = await found.reader.next(); event; event = await found.reader.next()) {
      if (event.type === "outcome") {
        // A deferred turn runs at the next start, so the cursor keeps it.
        if (event.outcome.kind === "deferred") return yield event;
        this.#turns.delete(turn);
        this.#unfinished.delete(found.seq);
        // A workflow's question comes again, under its id, in the turn after an interrupted one.
        for (const [id, askedIn] of this.#questions) if (askedIn === turn) this.#questions.delete(id);
        return yield event;
      }
      yield* this.#start(turn);
      this.#unfinished.set(found.seq, found.reader.position);
      yield* this.#unlessRepeated(event);
    }
  }

  /** A descendant's turn is none of this session's. */
  *#endRelayed({ turn: _, ...answer }: Relayed["answer"]): Generator<FollowedEvent> {
    if (this.#questions.has(answer.id)) yield* this.#unlessRepeated(answer);
  }

  *#changeState(state: StateEvent): Generator<FollowedEvent> {
    this.#state = state;
    yield state;
    if (state.turn) yield* this.#start(state.turn);
  }

  *#start(turn: string): Generator<FollowedEvent> {
    const found = this.#turns.get(turn);
    if (!found || this.#unfinished.get(found.seq)) return;
    this.#unfinished.set(found.seq, BEGINNING);
    yield { type: "started", ...found.reader.source };
  }

  /** A question can come from the session's status as well as from its events. */
  *#unlessRepeated(event: SessionEvent): Generator<SessionEvent> {
    if (isQuestion(event) && this.#questions.has(event.id)) return;
    if (isQuestion(event)) this.#questions.set(event.id, event.turn);
    if (event.type === "answer") this.#questions.delete(event.id);
    yield event;
  }
}
