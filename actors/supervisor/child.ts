import { type SnapshotFrom, waitFor } from "xstate";
import { isShutdown, messageOf, restarting, shuttingDown } from "../../machines/errors.js";
import type { BackoffPolicy } from "../../machines/supervisor/backoff.js";
import {
  type ChildContext,
  type ChildPolicy,
  childMachine,
  type Fault,
  restartDelay,
} from "../../machines/supervisor/child.js";
import type { ChartActor } from "./chart-actor.js";
import { Scope } from "./scope.js";

/** An error that tells the supervisor how to treat it. */
export class Failure extends Error {
  constructor(
    message: string,
    readonly advice: Omit<Fault, "message"> = {},
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export interface Stoppable {
  /** Asks for an orderly end. The scope closes when this returns, or at the deadline. */
  stop?(): unknown;
}

export interface ChildSpec<Value extends object> extends Partial<Omit<ChildPolicy, "stopDeadline" | "isDependent">> {
  id: string;
  /** When an attempt of one of these ends by itself, so does this child's, which starts again after theirs. */
  needs?: readonly Child[];
  /** A function is asked when the stop begins. */
  stopDeadline?: number | (() => number);
  /** Runs once per attempt. The attempt is up when this returns, and lasts until the scope finishes or fails. */
  start(scope: Scope): (Value & Stoppable) | Promise<Value & Stoppable>;
}

export const DEFAULT_BACKOFF: BackoffPolicy = { initial: 100, max: 30_000, jitter: 0, stable: 30_000 };

/** How long a call waits for a child that is restarting. */
const RESTART_PATIENCE = 5000;

export type ChildSnapshot = SnapshotFrom<typeof childMachine>;

interface Attempt<Value> {
  scope: Scope;
  value: Promise<Value & Stoppable>;
  /** Set once `start` has returned. */
  ready?: Value;
  /** Set if it ended without being asked to. */
  isLost?: true;
  /** The attempts that hold its value. */
  dependents?: Set<Scope>;
}

/** A supervised child. It stays the same while its attempts come and go. */
export class Child<Value extends object = object> {
  readonly actor: ChartActor<typeof childMachine>;
  readonly path: string;
  /** When the pending restart is due, while in `backoff`. */
  restartAt: number | undefined;
  /** What the latest failed attempt threw. */
  cause: unknown;
  failedAt = 0;
  readonly delays = {
    backoff: (context: ChildContext) => this.#chooseDelay(context),
    stopDeadline: () => this.#stopDeadline(),
  };
  readonly #spec: ChildSpec<Value>;
  readonly #parent: Scope;
  #attempt: Attempt<Value> | undefined;
  #latest: Value | undefined;
  #restart: Promise<void> | undefined;

  constructor(parent: Scope, spec: ChildSpec<Value>) {
    this.#parent = parent;
    this.#spec = spec;
    this.path = `${parent.path}/${spec.id}`;
    const { restart = "permanent", backoff = DEFAULT_BACKOFF, startDeadline = 60_000 } = spec;
    const input = { restart, backoff, isDependent: !!spec.needs, startDeadline, stopDeadline: this.#stopDeadline() };
    this.actor = parent.spawn(childMachine, { input, name: spec.id, effects: this });
  }

  /** What the running attempt's `start` returned. */
  get value(): Value | undefined {
    return this.actor.getSnapshot().matches("running") ? this.#attempt?.ready : undefined;
  }

  /** What the latest attempt that came up returned, even if it has ended. Only for a child that has started. */
  get latest(): Value {
    return this.#latest as Value;
  }

  /** Whether an attempt was lost, and the next one is not up yet. */
  get isDown(): boolean {
    return !this.#attempt?.ready || this.#attempt.isLost === true;
  }

  /** Calls `action` with the child's value, after a restart that is under way. */
  async use<Result>(action: (value: Value) => Result): Promise<Awaited<Result>> {
    const restart = this.#restarted();
    if (restart) await restart;
    const attempt = this.#attempt;
    try {
      return await action(this.latest);
    } catch (error) {
      // What a lost attempt held cannot tell its end from a shutdown.
      const isMistaken = isShutdown(error) && attempt?.isLost;
      throw isMistaken && this.actor.isActive ? restarting(this.#spec.id) : error;
    }
  }

  /** Resolves at the first snapshot that fits, or once the child has ended. */
  until(fits: (snapshot: ChildSnapshot) => boolean): Promise<void> {
    return this.actor.until(fits);
  }

  /** As `until`, for `ms` at most. Resolves to false if that time runs out. */
  async within(ms: number, fits: (snapshot: ChildSnapshot) => boolean): Promise<boolean> {
    const overdue = new AbortController();
    const timer = this.#parent.after(ms).subscribe(() => overdue.abort());
    await this.actor.until(fits, overdue.signal);
    timer.unsubscribe();
    return !overdue.signal.aborted;
  }

  /** The first attempt's value; rejects with its error. */
  async started(): Promise<Value> {
    await this.until((snapshot) => !snapshot.matches("starting") && !snapshot.matches("releasing"));
    if (this.value) return this.value;
    throw (
      this.cause ?? new Error(`${this.path} did not start. ${this.actor.getSnapshot().context.fault?.message ?? ""}`)
    );
  }

  /** Ends the present attempt as a failure. */
  fail(cause: unknown): void {
    this.#attempt?.scope.fail(cause);
  }

  /** Starts a parked or waiting child now. */
  revive(): void {
    this.actor.send({ type: "revive" });
  }

  async stop(): Promise<void> {
    this.actor.send({ type: "stop" });
    await this.until((snapshot) => snapshot.matches("closed"));
  }

  launch() {
    const scope = new Scope(this.#parent.world, this.path, (error) => this.#ended(error));
    // A microtask later, so that `start` never runs inside this machine's own transition.
    const value = Promise.resolve().then(() => {
      scope.signal.throwIfAborted();
      for (const needed of this.#spec.needs ?? []) needed.#addDependent(scope);
      return this.#spec.start(scope);
    });
    const attempt: Attempt<Value> = { scope, value };
    this.#attempt = attempt;
    value.then((ready) => {
      attempt.ready = ready;
      if (scope.signal.aborted) return;
      this.#latest = ready;
      this.actor.send({ type: "started" });
    }, scope.fail);
  }

  askToStop() {
    const attempt = this.#attempt;
    // An attempt that is not up yet has nothing to wind down; its signal aborts it.
    const stopping = attempt?.ready ? attempt.value.then((value) => value.stop?.()) : Promise.resolve();
    stopping.then(() => attempt?.scope.finish(), attempt?.scope.fail);
  }

  #stopDeadline() {
    const { stopDeadline = 5000 } = this.#spec;
    return typeof stopDeadline === "function" ? stopDeadline() : stopDeadline;
  }

  releaseScope() {
    const attempt = this.#attempt;
    if (attempt && this.actor.getSnapshot().matches("releasing")) {
      attempt.isLost = true;
      for (const dependent of [...(attempt.dependents ?? [])]) {
        dependent.fail(this.#dependencyFailure());
        attempt.scope.defer(() => dependent.close());
      }
    }
    return attempt?.scope.close();
  }

  async awaitDependencies(signal: AbortSignal) {
    for (const { actor } of this.#spec.needs ?? []) {
      await waitFor(actor, (snapshot) => snapshot.matches("running"), { signal });
    }
  }

  #addDependent(scope: Scope) {
    const attempt = this.#attempt;
    if (!attempt || this.isDown) throw this.#dependencyFailure();
    attempt.dependents = (attempt.dependents ?? new Set()).add(scope);
    scope.signal.addEventListener("abort", () => attempt.dependents?.delete(scope));
  }

  /** It costs a dependent no backoff and no budget. */
  #dependencyFailure() {
    return new Failure(`It needs ${this.#spec.id}, which has ended.`, { routine: true });
  }

  /**
   * Nothing unless the child is down. Otherwise it resolves once the child is back, and rejects if that takes long.
   * Callers share one promise, so they go on in the order in which they came.
   */
  #restarted(): Promise<void> | undefined {
    if (!this.isDown || this.#restart) return this.#restart;
    const forget = () => {
      this.#restart = undefined;
    };
    this.#restart = this.within(RESTART_PATIENCE, (snapshot) => snapshot.matches("running")).then(() => {
      if (this.isDown) throw this.actor.isActive ? restarting(this.#spec.id) : shuttingDown();
    });
    this.#restart.then(forget, forget);
    return this.#restart;
  }

  #chooseDelay(context: ChildContext) {
    const { random, clock } = this.#parent.world;
    const delay = restartDelay(context, random());
    this.restartAt = clock.now() + delay;
    const unwatch = this.#parent.clock.onWake((gap) => {
      this.failedAt += gap;
      if (this.restartAt !== undefined) this.restartAt += gap;
    });
    // Once this transition into `backoff` is over.
    queueMicrotask(() => void this.until((snapshot) => !snapshot.matches("backoff")).then(unwatch));
    return delay;
  }

  logFault({ fault }: ChildContext) {
    this.#log(fault?.routine ? "info" : "error", fault?.routine ? "Starting afresh" : "Failed", fault);
  }

  logParked({ fault }: ChildContext) {
    this.#log("error", "Parked", fault);
  }

  logOverdue() {
    this.#log("warn", "Did not stop before its deadline");
  }

  #log(level: "info" | "warn" | "error", message: string, fault?: Fault) {
    this.#parent.log[level]({ actor: this.path, cause: fault?.message }, message);
  }

  #ended(error?: { cause: unknown }) {
    if (!error) return this.actor.send({ type: "finished" });
    this.cause = error.cause;
    this.failedAt = this.#parent.clock.now();
    const advice = error.cause instanceof Failure ? error.cause.advice : {};
    this.actor.send({ type: "failed", fault: { message: messageOf(error.cause), ...advice } });
  }
}
