import { HoldfastError, messageOf } from "../../machines/errors.js";
import { lastsOneTurn } from "../../machines/session/lifetime.js";
import type { SessionRecord } from "../../machines/session/records.js";
import type { ObservedCommand } from "../session/port.js";
import type { Sessions } from "../session/sessions.js";
import { taskReads } from "../store/tasks.js";
import type { Child } from "../supervisor/child.js";
import type { Scope } from "../supervisor/scope.js";
import { Supervisor } from "../supervisor/supervisor.js";
import { Delegation, type DelegationHost } from "./delegation.js";

/** Supervises a `Delegation` for each session of this node that has tasks, and carries cancels and closes down the tree. */
export class Delegations implements DelegationHost {
  readonly #supervisor: Supervisor;

  static async start(scope: Scope, sessions: Sessions): Promise<Delegations> {
    const delegations = new Delegations(scope, sessions);
    await delegations.#resume();
    return delegations;
  }

  private constructor(
    private readonly scope: Scope,
    readonly sessions: Sessions,
  ) {
    this.#supervisor = new Supervisor(scope, "together");
    const { lineage } = sessions.services;
    // A worker closes without any command.
    scope.subscribe(sessions.events, (event) => {
      if (event.type !== "state" || event.state !== "closed") return;
      const parent = lineage.get(event.sessionId);
      if (parent && parent.home === sessions.homes.here) this.#closeBelow(parent.id).catch(this.#logFailure);
    });
    scope.subscribe(sessions.port.arrivals, () => this.#resume().catch(this.#logFailure));
  }

  /** Calls `action` with the session's delegation, which is started if need be. */
  async use<Result>(id: string, action: (delegation: Delegation) => Result): Promise<Awaited<Result>> {
    for (;;) {
      this.#supervisor.assertRunning();
      const child = this.#child(id) ?? this.#start(id);
      if (child.value?.isActive) return await action(child.value);
      const { control } = this.sessions.services.options().timeouts;
      const isInTime = await child.within(control, () => !!child.value?.isActive);
      // One that ends before it is up has found its parent on another node.
      if (isInTime && !child.latest && !child.cause && this.#supervisor.isRunning)
        throw new HoldfastError("session_moved", "The session has moved to another node.");
      if (isInTime) continue;
      const cause = child.cause ? messageOf(child.cause) : "it did not start in time";
      throw new HoldfastError("session_unavailable", `The session's children cannot be reached: ${cause}. Try again.`);
    }
  }

  /** Resolves once the command has had its effect on the tree. */
  async observe(record: SessionRecord, { command, caller, stopsWork, applied }: ObservedCommand): Promise<void> {
    // A delegation carries its own cancels down, and a schedule answers only for the workers that it made.
    const isOwnAffair = caller.kind === "delegation" || (caller.kind === "schedule" && !lastsOneTurn(record));
    const closes = command.type === "close";
    if (!closes && (!stopsWork || isOwnAffair)) return;
    const above = this.#child(record.id) ? record.ancestors : [];
    const notes = above?.map((id) => this.#child(id)?.value?.noteCancelled(record.id)) ?? [];
    await Promise.all([
      ...notes,
      closes ? applied.then(() => this.#closeBelow(record.id)) : this.cancelBelow(record.id),
    ]);
  }

  readonly cancelBelow = async (id: string): Promise<void> => {
    // An attempt that fails on the way may not have stored the cancel.
    for (let isDone = false; !isDone && this.#child(id); ) {
      isDone = await this.use(id, (delegation) => delegation.signal("cancel").then(() => delegation.isActive));
    }
  };

  stop(): Promise<void> {
    return this.#supervisor.stop();
  }

  /** A delegation whose parent is closed ends by itself, once it has closed the descendants. */
  async #closeBelow(id: string) {
    // No actor is started from within the step that closes the parent.
    await Promise.resolve();
    const child = this.#child(id) ?? this.#start(id);
    const tell = () => void child.value?.signal("parent.closed");
    const watch = child.actor.subscribe({ next: tell, error() {} });
    tell();
    // Past the deadline it goes on by itself.
    await child.within(this.sessions.services.options().timeouts.control, () => false);
    watch.unsubscribe();
  }

  async #resume() {
    const ids = await this.sessions.services.store.read(taskReads.unsettled(this.sessions.homes.here));
    for (const id of [...this.#supervisor.children.keys()]) await this.#child(id)?.value?.leaveIfMoved();
    for (const id of ids) if (!this.#child(id)) this.#start(id);
  }

  #child(id: string) {
    return this.#supervisor.children.get(id) as Child<Delegation> | undefined;
  }

  /** It is never parked, since results would then be left undelivered. */
  #start(id: string) {
    const { budget: _, ...backoff } = this.sessions.services.options().supervision;
    return this.#supervisor.add({
      id,
      restart: "transient",
      backoff,
      start: (scope) => Delegation.start(scope, this, id),
    });
  }

  readonly #logFailure = (error: unknown) => {
    if (this.#supervisor.isRunning) this.scope.log.warn({ cause: messageOf(error) }, "Looking after children failed");
  };
}
