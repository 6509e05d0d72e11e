import { filter, merge, type Observable, Subject } from "rxjs";
import { Prompt, toBlocks } from "../../machines/agent/content.js";
import { HoldfastError } from "../../machines/errors.js";
import { Id, TurnsArguments } from "../../machines/session/arguments.js";
import type { Caller } from "../../machines/session/caller.js";
import { type Command, parseCommand, stopsWorkOf } from "../../machines/session/commands.js";
import type { FollowedEvent, KeptFile, SessionEvent } from "../../machines/session/events.js";
import { NO_REPLY } from "../../machines/session/messages.js";
import type { SessionRecord } from "../../machines/session/records.js";
import type { SessionStatus } from "../../machines/session/status.js";
import { parse } from "../../machines/values.js";
import { SessionFiles } from "../files/session-files.js";
import { Sequences } from "../sequence.js";
import { withAnswers } from "../store/answers.js";
import { offersOf } from "../store/offers.js";
import { type SessionRow, sessionReads } from "../store/sessions.js";
import { fullTurnId } from "../store/short-id.js";
import { turnReads } from "../store/turns.js";
import { withWork } from "../store/work.js";
import type { Scope } from "../supervisor/scope.js";
import type { Follower, FollowOptions, SessionSnapshot, TurnEntry, TurnsOptions } from "./api.js";
import { Channels } from "./channels.js";
import type { Commands } from "./commands.js";
import { currentSettings } from "./connection.js";
import { questionsBelow, tasksOf, withFamily } from "./family.js";
import { type Feed, Feeds } from "./feed.js";
import type { FollowedSession } from "./follow.js";
import { followSession } from "./follow-session.js";
import { followTurn } from "./follow-turn.js";
import type { CommandOptions, FoundTurn, Taken } from "./homes.js";
import { announce } from "./journal.js";
import { KnownSession } from "./known-session.js";
import type { Registry } from "./registry.js";
import { authorize } from "./rights.js";
import { readFamily, type SessionServices, type SessionStreams } from "./services.js";
import { restingSnapshot, statusOf } from "./status.js";
import { UnwatchedTurns } from "./unwatched.js";

/** How long a follower waits before it reads a store that has failed again. */
const READ_AGAIN_AFTER = 1000;

/** The running sessions behind the port. */
export interface SessionRuntime {
  services: SessionServices;
  registry: Registry;
  commands: Commands;
}

/** A command other than a prompt, as it is handed to its session. */
export interface ObservedCommand {
  command: Command;
  caller: Caller;
  /** It stops whatever the session is doing, rather than one turn that waits. */
  stopsWork: boolean;
  applied: Promise<unknown>;
}

/** Lets a client carry a command further. The command is acknowledged once what this returns has resolved. */
export type CommandObserver = (record: SessionRecord, observed: ObservedCommand) => Promise<void> | undefined;

/** The one way into every session, and the one way out. It lasts as long as the system does. */
export class SessionPort {
  readonly streams: SessionStreams = {
    events: new Channels(),
    snapshots: new Channels(),
    hints: new Channels(),
    feeds: new Feeds(),
  };
  /** Emits whenever events of any session may have been lost. No session's id is empty. */
  readonly gaps: Observable<unknown> = merge(this.streams.hints.of(""), this.streams.hints.all).pipe(
    filter(({ type }) => type === "resync"),
  );
  readonly unwatched: UnwatchedTurns;
  /** Fires when sessions may have been moved to this node. */
  readonly arrivals = new Subject<void>();
  /** By session id. */
  readonly #order = new Sequences();
  readonly #known = new Map<string, WeakRef<KnownSession>>();
  readonly #collected = new FinalizationRegistry<string>(
    (id) => this.#known.get(id)?.deref() || this.#known.delete(id),
  );
  #connected: SessionRuntime | undefined;

  /** `whenUp` makes a call once the sessions are running, which takes a moment if they are restarting. */
  constructor(
    private readonly scope: Scope,
    private readonly whenUp: <Result>(call: () => Promise<Result>) => Promise<Result>,
    private readonly observer?: CommandObserver,
  ) {
    this.unwatched = new UnwatchedTurns(scope.clock, () => this.#runtime.services);
    scope.defer(() => this.close());
  }

  /** Each start of the sessions connects anew. */
  connect(runtime: SessionRuntime): void {
    for (const reference of this.#known.values()) {
      const known = reference.deref();
      if (known) known.resting = known.latest;
    }
    this.#connected = runtime;
    this.streams.hints.publishToAll({ type: "resync" });
  }

  /** Unfinished turns stay stored for the next start, and every stream ends. */
  close(): void {
    const { events, snapshots, hints, feeds } = this.streams;
    for (const { source } of feeds.list()) {
      announce(this.streams, source, { type: "outcome", outcome: { kind: "deferred", ...NO_REPLY } });
    }
    for (const channels of [events, snapshots, hints]) channels.complete();
  }

  /**
   * Validates and authorizes a command, and takes it to the session's home. Commands for one session take effect in the order of
   * their calls; only a cancel of the running turn waits for none.
   */
  command(session: KnownSession, input: Command, caller: Caller, options: CommandOptions = {}): Promise<Taken> {
    // A cancel that waits for a restart must not reach the turn that begins after it.
    const running = this.#connected?.commands.runningTurn(session);
    return this.whenUp(async () => {
      const { signal } = options;
      const { commands, services } = this.#runtime;
      const parsed = parseCommand(input);
      authorize(services, session, parsed, caller);
      const { command, stopsRunningTurn } = commands.receive(
        session,
        this.unwatched.note(session, parsed, caller),
        running,
      );
      const apply = (command: Command) => this.#apply(session, command, caller, signal);
      if (stopsRunningTurn) return apply(command);
      return this.#order.run(session.id, () => services.homes().carry(session, command, caller, apply, options));
    });
  }

  /** At the session's home. */
  #apply(session: KnownSession, command: Command, caller: Caller, signal: AbortSignal | undefined): Promise<Taken> {
    const { commands, registry } = this.#runtime;
    const { record } = session;
    if (!record || command.type === "send") return commands.apply(session, command, caller, signal);
    const below = "question" in command && record.hasDelegated ? questionsBelow(this.#runtime, session.id) : [];
    const asker = below.find(({ id }) => "question" in command && id === command.question)?.sessionId;
    if (asker) return this.#answerFor(asker, command, caller, signal);
    const stopsWork = !signal?.aborted && stopsWorkOf(command, registry.live(session.id)?.context.run?.turn.id);
    const taken = commands.apply(session, command, caller, signal);
    const applied = taken.then(({ done }) => done);
    const observed = this.observer?.(record, { command, caller, stopsWork, applied });
    const done = observed ? Promise.all([applied, observed]).then(([result]) => result) : applied;
    // The caller hears of a failure through `done`.
    done.catch(() => {});
    return taken.then(() => ({ done }));
  }

  async #answerFor(descendant: string, command: Command, caller: Caller, signal: AbortSignal | undefined) {
    const row = await this.#runtime.services.store.read(sessionReads.byId(descendant));
    return row ? this.command(this.know(row), command, caller, { signal }) : {};
  }

  /** As far as this node knows without a read. */
  mayDelegate({ record }: KnownSession): boolean {
    return !!record && (record.hasDelegated ?? !!currentSettings(this.#runtime.services, record).delegate);
  }

  /** Has the session's followers read its status again, after a change that no event of its own tells. */
  announceStatus(id: string): void {
    this.streams.hints.publish(id, { type: "status" });
  }

  /** Replays from the store, then goes live, and misses nothing, on any node. */
  follow(session: KnownSession, options: FollowOptions = {}): Follower<FollowedEvent> {
    const follower = followSession(this.#followed(session), options);
    return options.isWatching ? this.unwatched.watch(follower) : follower;
  }

  /** The same for one turn. Whoever holds the turn's `feed` can read it after the system has closed, too. */
  followTurn(session: KnownSession, turn: string, options: FollowOptions = {}, feed?: Feed): Follower<SessionEvent> {
    const followed = { ...this.#followed(session), ...(feed && { feed: () => feed }) };
    const follower = followTurn(followed, turn, options);
    return options.isWatching === false ? follower : this.unwatched.watch(follower);
  }

  turn(session: KnownSession, input: string): Promise<FoundTurn | undefined> {
    return this.whenUp(async () => {
      const { commands, services } = this.#runtime;
      const id = await fullTurnId(services.store, session.id, parse(Id, input, "turn id"));
      const found = await services.homes().turn(session, id, () => commands.findTurn(session, id));
      // A prompt that is still being stored may yet be refused.
      return (await found?.feed?.stored.then(undefined, () => "refused")) ? undefined : found;
    });
  }

  /** Whether a stored turn has another prompt than this one. False if that cannot be told. */
  async hasOtherPrompt(session: KnownSession, id: string, prompt: Prompt): Promise<boolean> {
    const read = async () => this.#runtime.services.store.read(turnReads.promptOf(session.id, id));
    const stored = await read().catch(() => undefined);
    if (stored === undefined || stored instanceof HoldfastError) return false;
    return JSON.stringify(toBlocks(stored)) !== JSON.stringify(toBlocks(parse(Prompt, prompt, "prompt")));
  }

  turns(session: KnownSession, options: TurnsOptions): Promise<TurnEntry[]> {
    return this.whenUp(async () => {
      const { store, homes } = this.#runtime.services;
      const { answers, work, ...wanted } = parse(TurnsArguments, options, "turns options");
      for (const side of ["after", "before"] as const) {
        if (wanted[side] !== undefined) wanted[side] = await fullTurnId(store, session.id, wanted[side]);
      }
      const entries = await homes().turns(session.id, wanted, async (bounds) => {
        const page = await store.read(turnReads.page(session.id, bounds));
        // An unknown id selects nothing, which would pass for the end of the history.
        for (const side of page.length > 0 ? [] : (["after", "before"] as const)) {
          const id = bounds[side];
          if (id === undefined || (await store.read(turnReads.outlineOf(session.id, id)))) continue;
          const problem = `${side}: ${session.name} has no turn ${id}. Give the id of one of its turns.`;
          throw new HoldfastError("not_found", problem);
        }
        return page;
      });
      const answered = answers ? await withAnswers(store, session.id, entries) : entries;
      return work ? withWork(store, session.id, answered) : answered;
    });
  }

  file({ id: session }: KnownSession, id: string): Promise<KeptFile | undefined> {
    return this.whenUp(async () => {
      const { stateDir, homes } = this.#runtime.services;
      return new SessionFiles(stateDir, session).find(id) ?? homes().fetchFile(session, id);
    });
  }

  status(session: KnownSession): Promise<SessionStatus> {
    return this.whenUp(async () => {
      return this.#runtime.services.homes().status(session, () => this.#statusHere(session));
    });
  }

  /** As this node sees the session, without asking its home. */
  statusHere(session: KnownSession): Promise<SessionStatus> {
    return this.whenUp(() => this.#statusHere(session));
  }

  async #statusHere(session: KnownSession): Promise<SessionStatus> {
    const { registry, services } = this.#runtime;
    const live = registry.live(session.id);
    const offers = live ? live.offers : await services.store.read(offersOf(session.id));
    const row = live ? undefined : await services.store.read(sessionReads.byId(session.id));
    const record = row?.record ?? session.record;
    const reading = readFamily(services, record);
    if (reading) await reading;
    const tasks = record?.hasDelegated ? await tasksOf(services, session.id) : undefined;
    const status = statusOf(this.#runtime, row ?? session.latest, this.scope.clock.now(), offers);
    return record ? withFamily(this.#runtime, record, status, tasks) : status;
  }

  snapshot({ latest }: KnownSession): SessionSnapshot {
    return "context" in latest ? latest : restingSnapshot(this.#runtime.services, latest);
  }

  /** All handles of a session share what is known of it. */
  know(row: SessionRow): KnownSession {
    const known = this.#known.get(row.id)?.deref();
    if (known && row.home !== this.#runtime.services.homes().here) known.resting = row;
    if (known) return known;
    const session = new KnownSession(row, () => this.#connected?.registry.snapshot(row.id));
    this.#known.set(row.id, new WeakRef(session));
    this.#collected.register(session, row.id);
    return session;
  }

  /** Remembers how a session looked when its actor went. */
  remember(last: SessionSnapshot): void {
    const known = this.#known.get(last.context.record.id)?.deref();
    if (known) known.resting = last;
  }

  get #runtime(): SessionRuntime {
    if (this.#connected) return this.#connected;
    throw new HoldfastError("session_unavailable", "The sessions have not started yet.");
  }

  #followed(session: KnownSession): FollowedSession {
    const { id } = session;
    const { events, hints, feeds } = this.streams;
    return {
      source: () => ({ session: session.name, sessionId: id }),
      store: () => this.#runtime.services.store,
      feed: (turn) => feeds.get(id, turn),
      status: () => this.status(session),
      events: events.of(id),
      hints: hints.of(id),
      pause: () => this.scope.sleep(READ_AGAIN_AFTER),
    };
  }
}
