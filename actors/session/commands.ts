import type { Prompt } from "../../machines/agent/content.js";
import { HoldfastError } from "../../machines/errors.js";
import { answererOf, type Caller } from "../../machines/session/caller.js";
import {
  assertSeen,
  type Command,
  changeFor,
  isForWorkspace,
  type SendCommand,
  type SessionSettings,
  valuesIn,
  type WorkspaceCommand,
} from "../../machines/session/commands.js";
import { closedError, lastsOneTurn } from "../../machines/session/lifetime.js";
import { backlogOf, overflowOf, sizeOf } from "../../machines/session/queue.js";
import { forgetting } from "../../machines/session/remembered.js";
import { turnsOf } from "../../machines/session/rules.js";
import type { Clock } from "../clock.js";
import { Sequences } from "../sequence.js";
import { sessionWrites } from "../store/sessions.js";
import { turnReads } from "../store/turns.js";
import { assertChoices } from "./choices.js";
import type { FoundTurn, Taken } from "./homes.js";
import type { KnownSession } from "./known-session.js";
import type { Names } from "./names.js";
import type { Registry } from "./registry.js";
import { isDeclared, type SessionServices } from "./services.js";
import type { LiveSession } from "./session.js";
import { newTurnId } from "./turn-id.js";
import { WorkspaceCommands } from "./workspace-commands.js";

type Signal = Exclude<Command, SendCommand | WorkspaceCommand>;

export const refusesAsClosed = (error: unknown) =>
  error instanceof HoldfastError && (error.code === "session_closed" || error.code === "worker_finished");

/** Applies commands to the sessions whose home is this node. */
export class Commands {
  /** By session and turn id. Another node's deposit arrives apart from the commands, and may repeat the id of one. */
  readonly #admissions = new Sequences();
  readonly #workspaces: WorkspaceCommands;

  constructor(
    private readonly clock: Clock,
    private readonly services: SessionServices,
    private readonly registry: Registry,
    private readonly names: Names,
  ) {
    this.#workspaces = new WorkspaceCommands(clock, services, registry);
  }

  /** While the sessions restart, this is the turn that was cut off. */
  runningTurn({ id, latest }: KnownSession): string | undefined {
    const { registry } = this;
    if (!registry.isRunning) return "context" in latest ? latest.context.run?.turn.id : undefined;
    // The turn that a full disk kept from being dispatched runs when the session is up again.
    const { context } = registry.live(id) ?? (registry.fullDisk(id) && registry.snapshot(id)) ?? {};
    return context?.run?.turn.id;
  }

  /** What has to happen before the command waits for earlier ones. `onArrival` is the turn that ran at the call. */
  receive(
    session: KnownSession,
    command: Command,
    onArrival: string | undefined,
  ): { command: Command; stopsRunningTurn?: boolean } {
    const { type } = command;
    if (type === "close" || type === "rename") this.#assertUndeclared(session, type === "close" ? "closed" : "renamed");
    if (type === "play" || type === "restart" || type === "reset") this.registry.revive(session.id);
    if (command.type !== "cancel") return { command };
    const turn = command.turn ?? onArrival;
    return {
      command: { ...command, turn },
      stopsRunningTurn: turn !== undefined && turn === this.runningTurn(session),
    };
  }

  /** Resolves once the session has taken the command, so that the next one can follow. */
  async apply(session: KnownSession, command: Command, caller: Caller, signal?: AbortSignal): Promise<Taken> {
    if (command.type === "send") return this.admit(session, command, { signal });
    if (isForWorkspace(command)) return this.#workspaces.apply(session, command);
    const taken = this.#use(session, (live) => ({
      applied: live.control(
        command.type,
        (lane) => {
          signal?.throwIfAborted();
          return this.#change(live, command, caller, lane);
        },
        command.type === "cancel" ? command.turn : undefined,
      ),
    }));
    const applied = taken.then(({ applied }) => applied).catch((error) => this.#blameFullDisk(session, command, error));
    const done = this.#conclude(session, command, applied);
    // The caller hears of a failure through `done`.
    await Promise.race([taken, done]).catch(() => {});
    return { done };
  }

  /** No limit refuses a prompt that another node has `acknowledged`. */
  async admit(
    session: KnownSession,
    { prompt, id, mode = "queue", seenTurn }: SendCommand,
    { signal, acknowledged }: { signal?: AbortSignal | undefined; acknowledged?: boolean },
  ): Promise<Taken> {
    const earlierSignals = this.registry.live(session.id)?.signalsApplied();
    if (earlierSignals) await earlierSignals;
    const admitNew = () =>
      this.#use(session, (live): FoundTurn => {
        assertSeen({ seenTurn }, live.context.run?.turn.id);
        const turn = { id: id ?? newTurnId(this.clock.now()), prompt, size: sizeOf(prompt) };
        // A prompt that was withdrawn already interrupts nothing, and the agent never hears of it.
        const feed = live.admit({ ...turn, mode: signal?.aborted ? "queue" : mode }, acknowledged);
        if (signal?.aborted) live.send({ type: "cancel", turn: turn.id });
        return { id: turn.id, feed };
      });
    const turn = await (id === undefined
      ? admitNew()
      : this.#admissions.run(`${session.id} ${id}`, async () => {
          const earlier = await this.findTurn(session, id);
          return earlier ? { ...earlier, isRepeat: true } : admitNew();
        }));
    return { turn, done: turn.feed?.stored };
  }

  async findTurn(session: KnownSession, id: string): Promise<FoundTurn | undefined> {
    const { feeds, store } = this.services;
    for (;;) {
      const feed = feeds.get(session.id, id);
      if (feed) return { id, feed };
      const row = await store.read(turnReads.byId(session.id, id));
      if (!row || row.outcome) return row && { id, outcome: row.outcome };
      if (!feeds.get(session.id, id)) await this.registry.wake(session.id);
    }
  }

  /** Runs on the session's lane. False if it had no effect, because the session or the question was closed. */
  #change(live: LiveSession, command: Signal, caller: Caller, signal: AbortSignal): boolean | Promise<boolean> {
    const { record, run } = live.context;
    assertSeen(command, run?.turn.id);
    switch (command.type) {
      case "approve":
      case "deny":
      case "answer":
        return live.runs.questions.take(command, answererOf(caller));
      case "shorten":
        return live.runs.questions.shorten(command.question, command.deadline);
      case "forget":
        return !live.isClosed && live.update({ remembered: forgetting(record.remembered, command.id) });
      case "edit":
        return this.#edit(live, command.turn, command.prompt);
      case "set":
        return !live.isClosed && this.#set(live, command.settings);
      case "rename":
        return !live.isClosed && this.#rename(live, command.name, signal);
    }
    if (command.type === "cancel" && command.queued && turnsOf(run).some(({ id }) => id === command.turn))
      throw new HoldfastError("turn_changed", "That prompt has gone to the agent since, and was left alone.");
    const wasOpen = !live.isClosed;
    const { declared } = live.context.policy;
    if (command.type === "reset" && declared && (declared.worktree || record.worktree))
      return this.#workspaces.reset(live).then(() => wasOpen);
    if (command.type !== "cancel") live.send({ type: command.type });
    else
      live.send({ type: "cancel", turn: command.turn ?? (run?.turn.id === command.next ? command.next : undefined) });
    return wasOpen;
  }

  /** A failed commit ends the session's lane, whose own error does not say why. */
  #blameFullDisk({ id }: KnownSession, command: Signal, error: unknown): never {
    const codes = ["signal_cancelled", "session_unavailable", "store_failed"];
    const full = error instanceof HoldfastError && codes.includes(error.code) && this.registry.fullDisk(id);
    if (!full) throw error;
    const turn = command.type === "cancel" ? command.turn : undefined;
    if (turn !== undefined) this.registry.keepCancelling(id, turn);
    const effect =
      turn === undefined ? "" : " The turn will not run, unless Holdfast is restarted before there is space.";
    throw new HoldfastError("store_failed", `The disk is full, so the ${command.type} was not stored.${effect}`, {
      cause: full,
    });
  }

  #edit(live: LiveSession, turn: string, prompt: Prompt) {
    const { record, queue, policy } = live.context;
    const others = { ...backlogOf(queue.filter(({ id }) => id !== turn)), count: 0 };
    const overflow = overflowOf(record.name, others, sizeOf(prompt), policy.limits);
    if (overflow) throw overflow;
    live.send({ type: "edit", turn, prompt });
    // The chart replaces the queue only if it takes the edit.
    return live.context.queue !== queue;
  }

  #set(live: LiveSession, settings: SessionSettings) {
    const { record } = live.context;
    const change = changeFor(settings, record);
    assertChoices(this.services, { ...record, ...change }, valuesIn(settings), live.offers);
    return live.update(change);
  }

  #rename(live: LiveSession, name: string, signal: AbortSignal) {
    return this.names.claim(name, live.context.record.id, async () => {
      signal.throwIfAborted();
      // A session that a person has named is no longer any declaration's to claim.
      const { origin } = live.context.record;
      live.update({ name, origin: origin === "declared" ? "interactive" : origin });
      await live.journal.write();
      return true;
    });
  }

  /** Most signals can be repeated on a closed session. Those that need an open one are refused. */
  async #conclude(session: KnownSession, command: Signal, applied: Promise<boolean>): Promise<boolean> {
    const { type } = command;
    const { store, hints } = this.services;
    const tookEffect = await applied.catch(async (error) => {
      if (refusesAsClosed(error)) return false;
      if (type !== "close" || !(error instanceof HoldfastError && error.code === "record_damaged")) throw error;
      await this.registry.unloaded(session.id);
      await store.commit(sessionWrites.setQueue(session.id, "closed", undefined, this.clock.now()));
      return true;
    });
    const isWorker = lastsOneTurn(session.record);
    const keepsWork =
      command.type === "close" &&
      session.record?.worktree &&
      (command.leavesWorktree || (await this.#workspaces.clear(session.id)));
    if (command.type === "close" && isWorker && !keepsWork && !command.keepsHistory) {
      await this.registry.unloaded(session.id);
      const claims = command.hadNoConversation ? [sessionWrites.dropUnknownClaim(session.id)] : [];
      await store.commit(...claims, ...sessionWrites.remove(session.id));
      hints.publish(session.id, { type: "resync" });
    }
    const resumesWorker = isWorker && (type === "play" || type === "restart" || type === "reset");
    if (!tookEffect && (resumesWorker || type === "set" || type === "rename"))
      throw closedError(session.record ?? session);
    return tookEffect;
  }

  #use<Result>(session: KnownSession, action: (live: LiveSession) => Result) {
    return this.registry.use(session.id, action).catch((error) => {
      // The row may be gone, and with it the name and the origin.
      throw refusesAsClosed(error) && session.record ? closedError(session.record) : error;
    });
  }

  #assertUndeclared({ id, name }: KnownSession, verb: string) {
    if (!this.services.ownerSettings.get(id)?.declared || !isDeclared(this.services, name)) return;
    throw new HoldfastError(
      "declared_session",
      `${name} is declared in the configuration, so it cannot be ${verb}. Change sessions.${name} there instead.`,
    );
  }
}
