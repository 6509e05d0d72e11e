import { HoldfastError } from "../../machines/errors.js";
import { closedError } from "../../machines/session/lifetime.js";
import { groupsOf } from "../../machines/session/records.js";
import { describeWait, type SessionView } from "../../machines/session/status.js";
import { type StoredSession, sessionReads } from "../store/sessions.js";
import { isDiskFull } from "../store/store.js";
import type { Child, ChildSnapshot } from "../supervisor/child.js";
import type { Scope } from "../supervisor/scope.js";
import { Supervisor } from "../supervisor/supervisor.js";
import type { SessionSnapshot } from "./api.js";
import { load, loadNew } from "./load.js";
import type { SessionServices } from "./services.js";
import { LiveSession } from "./session.js";

/** What a session gets on top of the drain, to store how its turn ended. */
export const STOP_MARGIN = 5000;

const isDown = (child: ChildSnapshot) => child.matches("backoff") || child.matches("parked");

/** Wakes sessions and supervises them. A dormant session is a row, with no actor. */
export class Registry {
  readonly #supervisor: Supervisor;
  readonly #latest = new Map<string, LiveSession>();
  /** By session id: turns whose cancel a full disk kept from being stored. */
  readonly #unstoredCancels = new Map<string, Set<string>>();
  /** By session id: loans in a worktree that are still ending, though their session has gone. */
  readonly #releasing = new Map<string, Promise<unknown>>();

  constructor(
    private readonly scope: Scope,
    private readonly services: SessionServices,
    /** Hears the last snapshot of a session whose actor has gone. */
    private readonly onUnload: (last: SessionSnapshot) => void,
  ) {
    this.#supervisor = new Supervisor(scope, "together");
    scope.clock.onWake((gap) => this.#eachLive((live) => live.woke(gap)));
  }

  get isRunning(): boolean {
    return this.#supervisor.isRunning;
  }

  assertRunning(): void {
    this.#supervisor.assertRunning();
  }

  /** The session's actor, if it has one that takes events. */
  live(id: string): LiveSession | undefined {
    const live = this.#child(id)?.value;
    return live?.isActive ? live : undefined;
  }

  /** The latest snapshot of the session's actor, also while that winds down or is down. */
  snapshot(id: string): SessionSnapshot | undefined {
    return this.#latest.get(id)?.snapshot;
  }

  /** Calls `action` with the session's actor, waking it first if need be. Closed and damaged sessions refuse. */
  async use<Result>(id: string, action: (live: LiveSession) => Result): Promise<Result> {
    for (;;) {
      this.assertRunning();
      const live = this.live(id);
      if (live) return action(live);
      if (!this.#child(id)) await this.#assertOpen(id);
      await this.wake(id);
    }
  }

  /** Resolves once the session has an actor, or has had one that found nothing left to do. */
  async wake(id: string, fresh?: StoredSession): Promise<void> {
    this.assertRunning();
    const child = this.#child(id) ?? this.#start(id, fresh);
    const earlier = child.cause;
    // One more attempt shows whether the disk is still full, which is not worth a wait.
    const isStillFull = () => child.cause !== earlier && isDiskFull(child.cause) && !child.value;
    if (isDiskFull(earlier) && child.actor.getSnapshot().matches("backoff")) child.revive();
    const isSettled = (snapshot: ChildSnapshot) =>
      !!child.value?.isActive || snapshot.matches("parked") || isStillFull();
    const isInTime = await child.within(this.services.options().timeouts.control, isSettled);
    if (isStillFull()) throw child.cause;
    const snapshot = child.actor.getSnapshot();
    if (isInTime && !snapshot.matches("parked")) return;
    if (child.cause instanceof Error && child.cause.cause instanceof HoldfastError && snapshot.context.fault?.final) {
      throw child.cause.cause;
    }
    const name = this.services.views.get(id)?.name ?? id;
    const cause = this.services.secrets.mask(snapshot.context.fault?.message ?? "it did not start in time");
    throw new HoldfastError("session_unavailable", `${name} is down: ${cause}. Try \`holdfast restart ${name}\`.`);
  }

  /** Wakes what an earlier host left with work, and waits until its interrupted turns are settled. */
  async wakeUnsettled(also: string[] = []): Promise<void> {
    const ids = await this.services.store.read(sessionReads.unsettled(this.services.homes().here));
    const children = [...new Set([...ids, ...also])].map((id) => this.#child(id) ?? this.#start(id));
    await Promise.all(children.map((child) => child.until((snapshot) => !snapshot.matches("starting"))));
  }

  /** The store's error, if a full disk ended the session's latest failed attempt. */
  fullDisk(id: string): HoldfastError | undefined {
    const cause = this.#child(id)?.cause;
    return isDiskFull(cause) ? cause : undefined;
  }

  /** Each new actor of the session cancels this turn before it can run. */
  keepCancelling(id: string, turn: string): void {
    this.#unstoredCancels.set(id, (this.#unstoredCancels.get(id) ?? new Set<string>()).add(turn));
    this.live(id)?.send({ type: "cancel", turn });
  }

  revive(id: string): void {
    this.#child(id)?.revive();
  }

  /** Resolves once the session has no actor. One that is down is stopped. */
  async unloaded(id: string): Promise<void> {
    const child = this.#child(id);
    await child?.until((snapshot) => snapshot.matches("parked"));
    await child?.stop();
  }

  /** Resolves once a closed session has no actor, and its agent has let go of the conversation. */
  async rested(id: string): Promise<void> {
    await this.unloaded(id);
    await this.#releasing.get(id);
  }

  /** Stops the session's actor as a shutdown would. Resolves once its agent has let go of the conversation. */
  async unload(id: string): Promise<void> {
    const connection = this.live(id)?.connection;
    await this.#child(id)?.stop();
    await connection?.ended;
  }

  /** Ends every actor and its agent at once, storing nothing. Those with work wake again by `wakeUnsettled`. */
  async abandonAll(cause: Error): Promise<void> {
    const children = [...this.#supervisor.children.values()] as Child<LiveSession>[];
    await Promise.all(children.flatMap((child) => [child.value?.abandon(cause), child.stop()]));
  }

  reconfigure(): void {
    this.#eachLive((live) => live.reconfigure());
  }

  reconfigureGroup(group: string): void {
    this.#eachLive((live) => {
      const { record } = live.context;
      if (record.id === group || groupsOf(record).includes(group)) live.reconfigure();
    });
  }

  stop(): Promise<void> {
    return this.#supervisor.stop();
  }

  #eachLive(action: (live: LiveSession) => void) {
    for (const id of [...this.#supervisor.children.keys()]) {
      const live = this.live(id);
      if (live) action(live);
    }
  }

  #child(id: string) {
    return this.#supervisor.children.get(id) as Child<LiveSession> | undefined;
  }

  async #assertOpen(id: string) {
    const row = await this.services.store.read(sessionReads.byId(id));
    if (!row || row.queue === "closed") throw closedError(row?.record ?? { name: row?.name ?? id });
    if (row.damage) throw row.damage;
    this.services.homes().assertHere(row);
  }

  #start(id: string, fresh?: StoredSession) {
    const { services } = this;
    const unread = fresh ? [fresh] : [];
    const child = this.#supervisor.add({
      id,
      restart: "transient",
      backoff: services.options().supervision,
      stopDeadline: () => services.options().timeouts.drain + STOP_MARGIN,
      start: async (scope) => {
        const row = unread.pop();
        const live = new LiveSession(
          scope,
          services,
          row ? loadNew(scope, services, row) : await load(scope, services, id, this.#unstoredCancels.get(id)),
        );
        if (!scope.signal.aborted) this.#latest.set(id, live);
        for (const turn of this.#unstoredCancels.get(id) ?? []) live.send({ type: "cancel", turn });
        return live;
      },
    });
    child.actor.subscribe({
      next: (snapshot) => isDown(snapshot) && this.#showDown(id, child, snapshot),
      error: this.scope.fail,
      complete: () => {
        services.views.delete(id);
        const latest = this.#latest.get(id);
        this.#latest.delete(id);
        this.#unstoredCancels.delete(id);
        if (latest?.context.record.worktree)
          this.#releasing.set(
            id,
            latest.connection.ended.then(() => this.#releasing.delete(id)),
          );
        if (latest) this.onUnload(latest.snapshot);
      },
    });
    return child;
  }

  #showDown(id: string, child: Child, snapshot: ChildSnapshot) {
    const view = this.services.views.get(id);
    if (view) this.services.views.set({ ...view, ...this.#downView(view.name, child, snapshot) });
  }

  /** How a session looks while its actor is down. Nothing if it is not. */
  down(id: string, name: string): Partial<SessionView> | undefined {
    const child = this.#child(id);
    const snapshot = child?.actor.getSnapshot();
    return child && snapshot && isDown(snapshot) ? this.#downView(name, child, snapshot) : undefined;
  }

  #downView(name: string, child: Child, snapshot: ChildSnapshot): Partial<SessionView> {
    const since = child.failedAt;
    const message = this.services.secrets.mask(snapshot.context.fault?.message ?? "");
    const delay = snapshot.matches("backoff") && child.restartAt !== undefined ? child.restartAt - since : undefined;
    const wait = describeWait("restart", {
      name,
      timeouts: this.services.options().timeouts,
      since,
      subject: message,
      delay,
    });
    const error = { code: "session_unavailable", message };
    return { state: "parked", since, turn: undefined, questions: [], wait, error };
  }
}
