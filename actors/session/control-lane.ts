import type { ContextFrom } from "xstate";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { controlLaneMachine, type Signal } from "../../machines/session/control-lane.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Scope } from "../supervisor/scope.js";

export interface Submission<Result> {
  kind: string;
  deadline: number;
  /** Logged with every failure: a correlation id, a room, a turn. */
  ids?: Record<string, unknown>;
  /** Once `signal` has aborted, the handler must change nothing: pass it on to every call that does. */
  apply(signal: AbortSignal): Result | Promise<Result>;
}

interface Waiting extends Submission<unknown> {
  abort: AbortController;
  resolve(result: unknown): void;
  reject(error: unknown): void;
  /** Tells the caller how the handler ended. */
  report?(): void;
}

type Lane = ContextFrom<typeof controlLaneMachine>;

/** An ordered path for control signals, apart from the work that they control. It closes with its scope. */
export class ControlLane {
  readonly #actor: ChartActor<typeof controlLaneMachine>;
  readonly #waiting = new Map<number, Waiting>();
  #lastId = 0;

  constructor(private readonly scope: Scope) {
    this.#actor = scope.spawn(controlLaneMachine, { effects: this });
    scope.signal.addEventListener("abort", () => this.cancelWaiting());
  }

  get isIdle(): boolean {
    return this.#waiting.size === 0;
  }

  /** Never waits. The promise settles once the signal has applied, failed, been abandoned or been cancelled. */
  submit<Result>(submission: Submission<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const id = ++this.#lastId;
      this.#waiting.set(id, { ...submission, abort: new AbortController(), resolve, reject });
      // A final state drops events, so its owner answers for it.
      if (!this.#actor.isActive || this.scope.signal.aborted) return this.cancelWaiting();
      this.#actor.send({ type: "signal", signal: { id, kind: submission.kind, deadline: submission.deadline } });
    });
  }

  /** Resolves once no signal is left. */
  async drained(): Promise<void> {
    await this.#actor.until(({ context }) => context.signals.length === 0);
  }

  /** Cancels the running and queued signals at once. Resolves when the running handler has returned or is overdue. */
  async close(): Promise<void> {
    this.#actor.send({ type: "close" });
    await this.#actor.until((snapshot) => snapshot.matches("closed"));
  }

  async apply({ signals: [signal] }: Lane) {
    const waiting = signal && this.#waiting.get(signal.id);
    if (!waiting) return;
    try {
      const result = await waiting.apply(waiting.abort.signal);
      waiting.report = () => waiting.resolve(result);
    } catch (error) {
      waiting.report = () => this.#fail(waiting, "error", "A control signal failed", error);
    }
    this.#actor.send({ type: "settled", id: signal.id });
  }

  report({ signals: [signal] }: Lane) {
    this.#take(signal)?.report?.();
  }

  abandon({ signals: [signal] }: Lane) {
    const waiting = this.#take(signal);
    if (!waiting) return;
    const error = new HoldfastError("signal_abandoned", `The ${waiting.kind} was not confirmed before its deadline.`);
    this.#fail(waiting, "error", "A control signal was abandoned at its deadline", error);
  }

  cancelWaiting() {
    const all = [...this.#waiting.values()];
    this.#waiting.clear();
    for (const waiting of all) {
      const error = new HoldfastError(
        "signal_cancelled",
        `The ${waiting.kind} was cancelled, because its lane closed.`,
      );
      this.#fail(waiting, "warn", "A control signal was cancelled", error);
    }
  }

  #take(signal: Signal | undefined) {
    const waiting = signal && this.#waiting.get(signal.id);
    if (signal) this.#waiting.delete(signal.id);
    return waiting;
  }

  #fail(waiting: Waiting, level: "warn" | "error", message: string, error: unknown) {
    waiting.abort.abort(error);
    this.scope.log[level]({ ...waiting.ids, signal: waiting.kind, cause: messageOf(error) }, message);
    waiting.reject(error);
  }
}
