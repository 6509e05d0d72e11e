import { AsyncSubject, firstValueFrom, merge, Observable, takeUntil } from "rxjs";
import type {
  AnyActorRef,
  AnyEventObject,
  AnyMachineSnapshot,
  AnyStateMachine,
  InputFrom,
  InspectionEvent,
} from "xstate";
import type { Effects } from "../../machines/declare.js";
import { messageOf } from "../../machines/errors.js";
import { aborted } from "../aborted.js";
import type { Clock } from "../clock.js";
import type { Logger } from "../observe/log.js";
import { ChartActor } from "./chart-actor.js";

/** Sees every actor of a system. `path` places it in the supervision tree, as in `root/sessions/<id>/runLoop`. */
export interface Observer {
  /** Called just before the actor starts. */
  spawned?(path: string, actor: ChartActor): void;
  /** Called for the initial snapshot and after each event, targetless transitions included. */
  stepped(path: string, snapshot: AnyMachineSnapshot, event: AnyEventObject): void;
  /** Called for each transition taken, before `stepped`. */
  microstepped?(path: string, step: Extract<InspectionEvent, { type: "@xstate.microstep" }>): void;
  /** Called before each named action. If it throws, the action has thrown. */
  acting?(path: string, action: string): void;
  /** Called with the paths of a loan and of the process that serves it. */
  placed?(loan: string, process: string): void;
  ended(path: string): void;
}

/** What everything in one system shares. */
export interface World {
  clock: Clock;
  /** In [0, 1). */
  random(): number;
  log: Logger;
  observer?: Observer | undefined;
}

type Cleanup = () => unknown;

/** One for all, since making an error for each is a fair part of the cost of closing many scopes. */
const CLOSED = new DOMException("This operation was aborted", "AbortError");

/**
 * Owns everything that one attempt of a supervised child holds. When an XState action throws,
 * the actor's timers and invocations live on; closing the scope is what really ends them.
 */
export class Scope {
  readonly clock: Clock;
  readonly #abort = new AbortController();
  readonly #timers = new Set<unknown>();
  readonly #closed = new AsyncSubject<void>();
  readonly #cleanups = new Set<Cleanup>();
  readonly #actors = new Map<AnyActorRef, string>();
  readonly #end: (error?: { cause: unknown }) => void;
  #closing: Promise<void> | undefined;

  constructor(
    readonly world: World,
    readonly path: string,
    end: (error?: { cause: unknown }) => void,
  ) {
    this.#end = end;
    this.clock = {
      now: world.clock.now,
      setTimeout: (callback, ms) => this.#setTimeout(callback, ms),
      clearTimeout: (timer) => this.#timers.delete(timer) && world.clock.clearTimeout(timer),
      onWake: (callback) => this.#watchWakes(callback),
    };
  }

  /** Aborts when the scope closes. */
  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  /** Emits when the scope closes, or at once if it has. */
  get closed(): Observable<void> {
    return this.#closed;
  }

  get log(): Logger {
    return this.world.log;
  }

  /** Ends the attempt normally. */
  finish(): void {
    if (!this.signal.aborted) this.#end();
  }

  /** Ends the attempt as a failure. Throw a `Failure` to say more than the cause. */
  readonly fail = (cause: unknown): void => {
    if (!this.signal.aborted) this.#end({ cause });
  };

  /** Runs `cleanup` when the scope closes: last in, first out, each awaited. Returns the way to withdraw it. */
  defer(cleanup: Cleanup): () => void {
    if (this.signal.aborted) void this.#clean(cleanup);
    else this.#cleanups.add(cleanup);
    return () => this.#cleanups.delete(cleanup);
  }

  /** Listens until the scope closes. */
  subscribe<Value>(source: Observable<Value>, listener?: (value: Value) => unknown): void {
    source.pipe(takeUntil(this.closed)).subscribe(listener);
  }

  /** Emits after `ms` on this scope's clock. */
  after(ms: number): Observable<void> {
    return new Observable((subscriber) => {
      const timer = this.clock.setTimeout(() => subscriber.next(), ms);
      return () => this.clock.clearTimeout(timer);
    });
  }

  /** Resolves after `ms`, or as soon as the scope closes or `signal` aborts. */
  async sleep(ms: number, signal?: AbortSignal): Promise<void> {
    await firstValueFrom(merge(this.after(ms), this.closed, aborted(signal)));
  }

  /** Starts a chart on this scope's clock, bound to its effects. A throw inside it fails the scope. */
  spawn<Machine extends AnyStateMachine>(
    machine: Machine,
    { name = machine.id, ...options }: { input?: InputFrom<Machine>; name?: string; effects: Effects<Machine> },
  ): ChartActor<Machine> {
    const path = `${this.path}/${name}`;
    const { observer } = this.world;
    const inspect = (event: InspectionEvent) => observer && this.#report(observer, path, event);
    const actor = new ChartActor(machine, { ...options, clock: this.clock, inspect });
    actor.subscribe({ error: this.fail, complete: observer ? undefined : () => this.#forget(actor) });
    if (this.signal.aborted) return actor;
    this.#actors.set(actor, path);
    observer?.spawned?.(path, actor);
    return actor.start();
  }

  /** Revokes the clock, stops the actors and frees the rest. It can be repeated, and never rejects. */
  close(): Promise<void> {
    this.#closing ??= Promise.resolve().then(() => this.#runCleanups());
    this.#abort.abort(CLOSED);
    this.#closed.next();
    this.#closed.complete();
    for (const timer of this.#timers) this.clock.clearTimeout(timer);
    for (const actor of this.#actors.keys()) {
      actor.stop();
      this.#forget(actor);
    }
    return this.#closing;
  }

  async #runCleanups() {
    for (const cleanup of [...this.#cleanups].reverse()) await this.#clean(cleanup);
    this.#cleanups.clear();
  }

  async #clean(cleanup: Cleanup) {
    try {
      await cleanup();
    } catch (error) {
      this.log.error({ actor: this.path, cause: messageOf(error) }, "A clean-up step failed");
    }
  }

  #report(observer: Observer, path: string, event: InspectionEvent) {
    if (event.type === "@xstate.microstep") observer.microstepped?.(path, event);
    else if (event.type === "@xstate.action") {
      if (!event.action.type.startsWith("xstate.")) observer.acting?.(path, event.action.type);
    } else if (event.type === "@xstate.snapshot") {
      observer.stepped(path, event.snapshot as AnyMachineSnapshot, event.event);
      // XState completes an actor before it reports the last step.
      if (event.snapshot.status === "done") this.#forget(event.actorRef as AnyActorRef);
    }
  }

  #forget(actor: AnyActorRef) {
    const path = this.#actors.get(actor);
    if (this.#actors.delete(actor) && path) this.world.observer?.ended(path);
  }

  #setTimeout(callback: () => void, ms: number) {
    if (this.signal.aborted) return undefined;
    const timer = this.world.clock.setTimeout(() => {
      this.#timers.delete(timer);
      try {
        callback();
      } catch (error) {
        this.fail(error);
      }
    }, ms);
    this.#timers.add(timer);
    return timer;
  }

  #watchWakes(callback: (gap: number) => void) {
    const unwatch = this.world.clock.onWake((gap) => this.signal.aborted || callback(gap));
    const withdraw = this.defer(unwatch);
    return () => {
      unwatch();
      withdraw();
    };
  }
}
