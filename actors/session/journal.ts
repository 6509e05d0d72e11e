import { randomUUID } from "node:crypto";
import type { Prompt } from "../../machines/agent/content.js";
import { HoldfastError } from "../../machines/errors.js";
import type { Run, SessionContext } from "../../machines/session/context.js";
import type { EventBody, EventSource } from "../../machines/session/events.js";
import { NO_REPLY, type Reply } from "../../machines/session/messages.js";
import type { Outcome, Verdict } from "../../machines/session/outcome.js";
import { isQuestion } from "../../machines/session/question-events.js";
import {
  type LastTurn,
  LONGEST_PROMPT_IN_MEMORY,
  type PendingTurn,
  RANK,
  type SessionRecord,
} from "../../machines/session/records.js";
import { turnsOf } from "../../machines/session/rules.js";
import type { StoredPart } from "../../machines/session/stored-part.js";
import type { StoredEvent } from "../../machines/session/tool-output.js";
import { type Deferred, deferred } from "../deferred.js";
import { storeLastTurn } from "../store/last-turn.js";
import { sessionWrites } from "../store/sessions.js";
import type { Journal, Write } from "../store/store.js";
import { turnReads, turnWrites } from "../store/turns.js";
import type { Scope } from "../supervisor/scope.js";
import type { Feed } from "./feed.js";
import { type Aftermath, aftermathOf } from "./interruption.js";
import type { SessionServices, SessionStreams } from "./services.js";
import { withStoredReply } from "./stored-reply.js";
import { Transcript } from "./transcript.js";

/** Tells a turn's readers and the session's subscribers. An outcome is the turn's last event. */
export function announce({ events, feeds, hints }: SessionStreams, source: EventSource, body: EventBody): void {
  // Several times faster than two spreads, and this runs for each chunk.
  const event = Object.assign({}, body, source);
  if (source.turn) feeds.get(source.sessionId, source.turn)?.push(event);
  if (source.turn && body.type === "outcome") {
    feeds.remove(source.sessionId, source.turn);
    hints.publish(source.sessionId, { type: "turn", turn: source.turn });
  }
  events.publish(source.sessionId, event);
}

export type NewPrompt = Omit<PendingTurn, "seq" | "rank"> & { prompt: Prompt };

/** Stores what a session's machine decides, and says it once it is stored. */
export class SessionJournal {
  /** Prompts that the machine has yet to accept or refuse. A list, since it decides on each at once. */
  #admissions: readonly (Deferred<void> & { id: string; prompt: Prompt })[] = [];
  #transcript: Transcript | undefined;
  /** The run that is being dispatched, and its prompt once that is at hand. */
  #dispatch: { prompt?: Prompt | HoldfastError } | undefined;
  /** The steers that hear the running turn too. */
  #joined: readonly PendingTurn[] = [];
  #settled: [PendingTurn, Outcome][] = [];
  /** The ends of held turns, which first read what the turn had said. */
  #heldEnds: Set<Promise<void>> | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly services: SessionServices,
    private readonly writer: Journal,
    private record: SessionRecord,
    private lastSeq: number,
    public lastTurn: LastTurn | undefined,
  ) {
    scope.defer(() => {
      this.#transcript?.share.release();
      const lost = new HoldfastError("session_unavailable", `${record.name} failed before it had stored the prompt.`);
      for (const { id } of this.#admissions) this.refuse(id, lost);
    });
  }

  source(turn?: string): EventSource {
    return { session: this.record.name, sessionId: this.record.id, turn };
  }

  /** Resolves once everything so far is on disk. A failure ends the session's actor. */
  write(...writes: Write[]): Promise<void> {
    const ends = writes.length === 0 ? this.#heldEnds : undefined;
    const stored = ends?.size ? Promise.all(ends).then(() => this.writer.write()) : this.writer.write(...writes);
    stored.catch(this.scope.fail);
    return stored;
  }

  /** Numbers a prompt and opens its feed, whose `stored` settles with the machine's decision. */
  admit({ prompt, ...rest }: NewPrompt): { turn: PendingTurn; feed: Feed } {
    const turn: PendingTurn = {
      seq: ++this.lastSeq,
      rank: rest.mode === "queue" ? RANK.queued : RANK.next,
      ...rest,
    };
    if (turn.size <= LONGEST_PROMPT_IN_MEMORY) turn.prompt = prompt;
    const feed = this.services.feeds.open({ ...this.source(), turn: turn.id });
    const admission = deferred();
    this.#admissions = [...this.#admissions, { id: turn.id, prompt, ...admission }];
    feed.stored = admission.promise;
    feed.stored.catch(() => {});
    return { turn, feed };
  }

  accept(turn: PendingTurn): void {
    const { prompt = turn.prompt ?? "", resolve, reject } = this.#takeAdmission(turn.id) ?? {};
    this.#writeFor(turn, turnWrites.accept(this.record.id, { ...turn, prompt }, this.scope.clock.now())).then(
      resolve,
      (error) => {
        this.services.feeds.remove(this.record.id, turn.id);
        reject?.(error);
      },
    );
  }

  refuse(id: string, error: unknown): void {
    this.services.feeds.remove(this.record.id, id);
    this.#takeAdmission(id)?.reject(error);
  }

  #takeAdmission(id: string) {
    const taken = this.#admissions.find((admission) => admission.id === id);
    this.#admissions = this.#admissions.filter((admission) => admission !== taken);
    return taken;
  }

  storePrompt(turn: string, prompt: Prompt): void {
    void this.write(turnWrites.replacePrompt(this.record.id, turn, prompt));
  }

  storeRecord(record: SessionRecord): void {
    this.record = record;
    this.services.lineage.note(record);
    void this.write(...sessionWrites.update(record));
  }

  forgetLastTurn(): void {
    this.lastTurn = undefined;
    void this.write(storeLastTurn(this.record.id, undefined));
  }

  storeQueueState({ storedAs: state, block }: SessionContext): void {
    const stored = state === "blocked" ? this.services.secrets.maskContent(block) : undefined;
    void this.write(sessionWrites.setQueue(this.record.id, state, stored, this.scope.clock.now()));
  }

  /** Calls back when the prompt may be sent, unless the run has been settled meanwhile. */
  storeDispatch(turn: PendingTurn, ready: () => void): Promise<void> {
    const dispatch: { prompt?: Prompt | HoldfastError } = {};
    this.#dispatch = dispatch;
    return this.#writeDispatch(turn).then(async () => {
      dispatch.prompt = turn.prompt ?? (await this.#readPrompt(turn));
      if (this.#dispatch === dispatch) ready();
    });
  }

  /** The prompt of the dispatched run, or why it cannot be read. */
  takePrompt(): Prompt | HoldfastError {
    const prompt = this.#dispatch?.prompt;
    this.#dispatch = undefined;
    if (!prompt) throw new Error("A run was started before its dispatch was stored.");
    return prompt;
  }

  /** Resolves to the steer's prompt, or why it cannot be read. */
  storeSteer(turn: PendingTurn): Promise<Prompt | HoldfastError> {
    return this.#writeDispatch(turn).then(() => turn.prompt ?? this.#readPrompt(turn));
  }

  #writeDispatch({ seq }: PendingTurn) {
    return this.write(turnWrites.dispatch(this.record.id, seq, this.record.conversation));
  }

  #readPrompt({ seq }: PendingTurn) {
    const read = this.services.store.read(turnReads.prompt(this.record.id, seq));
    read.catch(this.scope.fail);
    return read;
  }

  storeStop(run: Run): void {
    const { stop } = run;
    if (stop) void this.write(...turnsOf(run).map(({ seq }) => turnWrites.stop(this.record.id, seq, stop)));
  }

  storeRequeued(turns: readonly PendingTurn[]): Promise<void> {
    return this.write(...turns.map((turn) => turnWrites.requeue(this.record.id, turn)));
  }

  /** Ends turns that are not running. */
  cancel(turns: readonly PendingTurn[], reason: "cancel" | "close"): void {
    const endWith = async (ending: readonly PendingTurn[], reply: Reply) => {
      const ended = ending.map((turn): [PendingTurn, Outcome] => [turn, { kind: "cancelled", reason, ...reply }]);
      await this.#storeEnds(ended);
      this.#announceAll(ended);
    };
    const unheld = turns.filter(({ rank }) => rank !== RANK.held);
    if (unheld.length > 0) endWith(unheld, NO_REPLY).catch(() => {});
    for (const turn of turns.filter(({ rank }) => rank === RANK.held)) {
      // The view is made from this step, and the end takes a read.
      this.lastTurn = { id: turn.id, outcome: "cancelled", at: this.scope.clock.now() };
      // With its stop on disk, a recovery would end it in the same way.
      const stopped = this.write(turnWrites.stop(this.record.id, turn.seq, reason));
      void this.#trackHeldEnd(stopped.then(() => this.#withHeldReply(turn, (reply) => endWith([turn], reply))));
    }
  }

  /** A control is confirmed only after the end that it caused. */
  #trackHeldEnd(end: Promise<void>): Promise<void> {
    const tracked = end.finally(() => this.#heldEnds?.delete(tracked));
    this.#heldEnds ??= new Set();
    this.#heldEnds.add(tracked);
    tracked.catch(this.scope.fail);
    return tracked;
  }

  /** The run's transcript, which begins with the first thing that is said about it. */
  transcriptOf({ turn }: Run, stored?: StoredPart): Transcript {
    if (this.#transcript) return this.#transcript;
    const { id } = this.record;
    const source = this.source(turn.id);
    this.#transcript = new Transcript(
      this.scope.clock,
      this.services.secrets,
      {
        store: (events) => void this.#writeFor(turn, turnWrites.append(id, turn.seq, events)),
        publish: (event) => {
          for (const steer of this.#joined) this.services.feeds.get(id, steer.id)?.push({ ...event, ...source });
          announce(this.services, source, event);
        },
      },
      stored,
    );
    if (turn.rank === RANK.held) {
      this.#transcript.add({ type: "notice", code: "resumed", message: "The turn was held, and starts over." });
    }
    return this.#transcript;
  }

  /** As `write`, with all of the run's output that has been published. */
  flush(): Promise<void> {
    this.#transcript?.flush();
    return this.write();
  }

  follow(run: Run): void {
    this.#joined = run.joined;
  }

  storeSettlement(run: Run, queue: readonly PendingTurn[]): Promise<void> {
    const { id } = this.record;
    const transcript = this.#transcript;
    const rest = transcript?.end() ?? [];
    this.#transcript = undefined;
    this.#dispatch = undefined;
    this.#joined = [];
    if (rest.length > 0) void this.#writeFor(run.turn, turnWrites.append(id, run.turn.seq, rest));
    const { verdict } = run;
    if (!verdict) return this.storeRequeued(queue.filter((turn) => turnsOf(run).some(({ seq }) => seq === turn.seq)));
    if (transcript || run.turn.rank !== RANK.held)
      return this.#storeVerdict(run, verdict, transcript?.reply ?? NO_REPLY, transcript);
    return this.#trackHeldEnd(this.#withHeldReply(run.turn, (reply) => this.#storeVerdict(run, verdict, reply)));
  }

  #storeVerdict(run: Run, verdict: Verdict, reply: Reply, transcript?: Transcript) {
    const shared = Object.assign({}, this.services.secrets.maskContent(verdict), reply);
    const { usage, refused = [] } = transcript ?? {};
    const own: Outcome = Object.assign({}, shared, usage && { usage }, refused.length > 0 && { refused });
    this.#settled = turnsOf(run).map((turn) => [turn, turn === run.turn ? own : { ...shared, joined: run.turn.id }]);
    // Its dispatch is taken back, so that it is no part of the conversation's history.
    if (!run.wasSent) void this.storeRequeued([run.turn]);
    return this.#storeEnds(this.#settled);
  }

  /** For a turn that a shutdown cuts off. The next start finds the pause, or the request to carry on. */
  storeInterruption(turn: PendingTurn, { record, storedAs }: SessionContext): Aftermath {
    const before = { record, storedAs, lastSeq: this.lastSeq };
    const after = aftermathOf(this.services, before, turn.id, this.scope.clock.now());
    this.lastSeq = after.lastSeq;
    void this.write(...after.writes);
    return after;
  }

  announceSettlement(): void {
    this.#announceAll(this.#settled.splice(0));
  }

  /** A tool call that merely winds down after its turn is no activity. */
  storeActivity(events: StoredEvent[], reply: Reply): void {
    if (!events.some((event) => ["text", "file", "notice"].includes(event.type) || isQuestion(event))) return;
    const activity = { id: randomUUID(), seq: ++this.lastSeq, prompt: "", mode: "activity" } as const;
    const { id } = this.record;
    const now = this.scope.clock.now();
    this.write(
      turnWrites.accept(id, activity, now),
      turnWrites.append(id, activity.seq, events),
      turnWrites.end(id, activity.seq, { kind: "completed", ...reply }, now),
    ).then(
      () => announce(this.services, this.source(), { type: "activity", id: activity.id, text: reply.text }),
      () => {},
    );
  }

  /** Tells the turn's followers once the change is on disk. */
  #writeFor({ id: turn }: PendingTurn, write: Write) {
    const stored = this.write(write);
    stored.then(
      () => this.services.hints.publish(this.record.id, { type: "turn", turn }),
      () => {},
    );
    return stored;
  }

  #storeEnds(ended: [PendingTurn, Outcome][]) {
    const now = this.scope.clock.now();
    const { id } = this.record;
    const [turn, outcome] = ended[0] ?? [];
    if (turn && outcome && outcome.kind !== "deferred") this.lastTurn = { id: turn.id, outcome: outcome.kind, at: now };
    const ends = ended.map(([{ seq }, outcome]) => turnWrites.end(id, seq, outcome, now));
    return this.write(...ends, storeLastTurn(id, this.lastTurn));
  }

  #withHeldReply({ seq }: PendingTurn, use: (reply: Reply) => Promise<void>) {
    return withStoredReply(this.services.store, this.record.id, seq, ({ reply }) => use(reply));
  }

  #announceAll(settled: [PendingTurn, Outcome][]) {
    for (const [turn, outcome] of settled) announce(this.services, this.source(turn.id), { type: "outcome", outcome });
  }
}
