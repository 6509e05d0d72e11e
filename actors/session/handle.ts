import type { Observable } from "rxjs";
import { toObserver } from "xstate";
import { ASKER } from "../../machines/agent/asker.js";
import type { Prompt } from "../../machines/agent/content.js";
import type { Values } from "../../machines/agent/form.js";
import type { Caller } from "../../machines/session/caller.js";
import { type Command, parseSignal, type SeenTurn, type SessionSettings } from "../../machines/session/commands.js";
import type { FollowedEvent, KeptFile, SessionEvent } from "../../machines/session/events.js";
import { NO_REPLY } from "../../machines/session/messages.js";
import type { Outcome } from "../../machines/session/outcome.js";
import type { Origin } from "../../machines/session/records.js";
import type { SessionStatus } from "../../machines/session/status.js";
import type { Diff, DiffOptions, Merge, MergeOptions } from "../../machines/workspace/changes.js";
import type * as api from "./api.js";
import type { FoundTurn } from "./homes.js";
import type { KnownSession } from "./known-session.js";
import type { SessionPort } from "./port.js";

/** The port, bound to one session and one caller. It holds no actor, so it stays valid across every restart. */
export class SessionHandle implements api.Session {
  readonly id: string;
  readonly #port: SessionPort;
  readonly #session: KnownSession;
  readonly #caller: Caller;

  constructor(port: SessionPort, session: KnownSession, caller: Caller) {
    this.#port = port;
    this.#session = session;
    this.#caller = caller;
    this.id = session.id;
  }

  /** The same session for another caller. */
  as(caller: Caller): SessionHandle {
    return new SessionHandle(this.#port, this.#session, caller);
  }

  get name(): string {
    return this.#session.name;
  }

  /** Missing if its record is damaged. */
  get origin(): Origin | undefined {
    return this.#session.record?.origin;
  }

  /** It exists for one `question` step, which it asks again after each restart until it is closed. */
  get isAsker(): boolean {
    return this.#session.record?.agent === ASKER;
  }

  get mayDelegate(): boolean {
    return this.#port.mayDelegate(this.#session);
  }

  get events(): Observable<SessionEvent> {
    return this.#port.streams.events.of(this.id);
  }

  get actor(): api.ReadonlySessionActor {
    return {
      getSnapshot: () => this.#port.snapshot(this.#session),
      subscribe: (observer) => this.#port.streams.snapshots.of(this.id).subscribe(toObserver(observer)),
    };
  }

  /** Resolves once the command is applied and stored. */
  async command(command: Command, options?: api.ControlOptions): Promise<unknown> {
    return (await this.#port.command(this.#session, command, this.#caller, { signal: options?.signal })).done;
  }

  follow(options?: api.FollowOptions): api.Follower<FollowedEvent> {
    return this.#port.follow(this.#session, options);
  }

  followTurn(turn: string, options?: api.FollowOptions): api.Follower<SessionEvent> {
    return this.#port.followTurn(this.#session, turn, options);
  }

  async send(prompt: Prompt, { signal: given, ...options }: api.SendOptions & SeenTurn = {}): Promise<api.Turn> {
    const signal = parseSignal(given);
    const taken = await this.#port.command(this.#session, { ...options, type: "send", prompt }, this.#caller, {
      signal,
    });
    const turn = this.#turnOf(taken.turn as FoundTurn);
    // The lane logs a cancel that fails.
    const cancel = () => turn.cancel().catch(() => {});
    const cancelled = signal?.aborted ? cancel() : signal?.addEventListener("abort", cancel);
    // Not the turn's own `outcome` where that can be helped, since asking for it counts as watching.
    if (signal) void (taken.turn?.feed ?? turn).outcome.then((it) => it && signal.removeEventListener("abort", cancel));
    await taken.done;
    if (cancelled) await cancelled;
    const differs = taken.turn?.isRepeat && (await this.#port.hasOtherPrompt(this.#session, turn.id, prompt));
    return differs ? Object.assign(turn, { promptDiffers: true }) : turn;
  }

  async cancel(options?: api.ControlOptions): Promise<void> {
    await this.command({ type: "cancel" }, options);
  }

  async pause(options?: api.ControlOptions): Promise<void> {
    await this.command({ type: "pause" }, options);
  }

  async play(options?: api.ControlOptions): Promise<void> {
    await this.command({ type: "play" }, options);
  }

  async restart(options?: api.ControlOptions): Promise<void> {
    await this.command({ type: "restart" }, options);
  }

  async reset(options?: api.ControlOptions): Promise<void> {
    await this.command({ type: "reset" }, options);
  }

  async close(options?: api.ControlOptions): Promise<void> {
    await this.command({ type: "close" }, options);
  }

  async rename(name: string, options?: api.ControlOptions): Promise<void> {
    await this.command({ type: "rename", name }, options);
  }

  async set(settings: SessionSettings, options?: api.ControlOptions): Promise<void> {
    await this.command({ type: "set", settings }, options);
  }

  async approve(question: string, { signal, ...choice }: api.ApproveOptions = {}): Promise<boolean> {
    return (await this.command({ ...choice, type: "approve", question }, { signal })) === true;
  }

  async deny(question: string, { signal, ...choice }: api.DenyOptions = {}): Promise<boolean> {
    return (await this.command({ ...choice, type: "deny", question }, { signal })) === true;
  }

  async answer(question: string, values: Values, options?: api.ControlOptions): Promise<boolean> {
    return (await this.command({ type: "answer", question, values }, options)) === true;
  }

  async forget(id?: string, options?: api.ControlOptions): Promise<void> {
    await this.command({ type: "forget", id }, options);
  }

  diff(options: DiffOptions = {}): Promise<Diff> {
    return this.command({ ...options, type: "diff" }) as Promise<Diff>;
  }

  merge(options: MergeOptions = {}): Promise<Merge> {
    return this.command({ ...options, type: "merge" }) as Promise<Merge>;
  }

  async discard(): Promise<void> {
    await this.command({ type: "discard" });
  }

  async turn(id: string): Promise<api.Turn | undefined> {
    const found = await this.#port.turn(this.#session, id);
    return found && this.#turnOf(found);
  }

  turns(options: api.TurnsOptions = {}): Promise<api.TurnEntry[]> {
    return this.#port.turns(this.#session, options);
  }

  file(id: string): Promise<KeptFile | undefined> {
    return this.#port.file(this.#session, id);
  }

  status(): Promise<SessionStatus> {
    return this.#port.status(this.#session);
  }

  /** Asks no other node. Of a session that lives elsewhere, it has only what is stored. */
  statusHere(): Promise<SessionStatus> {
    return this.#port.statusHere(this.#session);
  }

  #turnOf({ id, feed, outcome: stored }: FoundTurn): api.Turn {
    const events = () => this.#port.followTurn(this.#session, id, {}, feed);
    const follow = () => outcomeOf(events());
    const seen = (outcome: Outcome) => {
      this.#port.unwatched.seen({ sessionId: this.id, turn: id }, outcome);
      return outcome;
    };
    let outcome: Promise<Outcome> | undefined;
    return {
      id,
      /** A turn is followed, and counts as watched, only once somebody asks. */
      get outcome() {
        outcome ??= Promise.resolve(stored ?? feed?.outcome).then((known) => (known ? seen(known) : follow()));
        return outcome;
      },
      cancel: async (options) => {
        if (!stored && !feed?.hasEnded) await this.command({ type: "cancel", turn: id }, options);
      },
      [Symbol.asyncIterator]: () => events()[Symbol.asyncIterator](),
    };
  }
}

export async function outcomeOf(events: AsyncIterable<SessionEvent>): Promise<Outcome> {
  let outcome: Outcome = { kind: "deferred", ...NO_REPLY };
  for await (const event of events) if (event.type === "outcome") outcome = event.outcome;
  return outcome;
}
