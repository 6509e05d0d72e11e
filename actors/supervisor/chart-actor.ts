import {
  Actor,
  type AnyActorRef,
  type AnyStateMachine,
  type EventFromLogic,
  fromPromise,
  type InputFrom,
  type InspectionEvent,
  type SnapshotFrom,
  waitFor,
} from "xstate";
import { type Effects, isEffect } from "../../machines/declare.js";
import type { Clock } from "../clock.js";

/** `Effects`, without the types of one chart. */
type AnyEffects = Record<string, (...args: unknown[]) => unknown> & {
  delays?: Record<string, (context: unknown) => number>;
};

/** A chart and its invoked promises share one actor system. */
const effectsBySystem = new WeakMap<object, AnyEffects>();
const providedCharts = new WeakMap<AnyStateMachine, AnyStateMachine>();

export interface ChartOptions<Machine extends AnyStateMachine> {
  input?: InputFrom<Machine>;
  /** Without them, the chart runs with its own implementations. */
  effects?: Effects<Machine>;
  clock: Clock;
  /** Hears of the chart's own actor, and not of the promises that it invokes. */
  inspect(event: InspectionEvent): void;
}

/** An actor whose chart is bound to its effects. Once it has ended, `send` does nothing. */
export class ChartActor<Machine extends AnyStateMachine = AnyStateMachine> extends Actor<Machine> {
  readonly #deadlines: Deadlines;

  constructor(machine: Machine, { input, effects, clock, inspect }: ChartOptions<Machine>) {
    const deadlines = new Deadlines();
    super(effects ? provided(machine) : machine, {
      input,
      clock,
      inspect(event) {
        const { sessionId, system } = event.actorRef as AnyActorRef;
        if (sessionId !== event.rootId) return;
        // This event comes before the initial state, whose delays may be effects.
        if (event.type === "@xstate.actor") effectsBySystem.set(system, effects as AnyEffects);
        deadlines.track(event, clock);
        inspect(event);
      },
    });
    this.#deadlines = deadlines;
  }

  /** When each pending `after` is due, by the type of its event. */
  get deadlines(): ReadonlyMap<string, number> {
    return new Map(this.#deadlines.pending.map(({ event, at }) => [event, at]));
  }

  get isActive(): boolean {
    return (this as AnyActorRef).getSnapshot().status === "active";
  }

  /** Resolves at the first snapshot that fits, once the actor has ended, or when `signal` aborts. */
  async until(fits: (snapshot: SnapshotFrom<Machine>) => boolean, signal?: AbortSignal): Promise<void> {
    // XState tells a new subscriber nothing of an actor that was stopped.
    if (this.isActive) await waitFor(this as AnyActorRef, fits, { signal }).catch(() => {});
  }

  override send(event: EventFromLogic<Machine>): void {
    if (this.isActive) super.send(event);
  }
}

const NO_DEADLINES: readonly { event: string; at: number }[] = [];

/** A list, since an actor has one or two. A map is larger, and leaves garbage in the old generation as it changes. */
class Deadlines {
  pending = NO_DEADLINES;

  track(event: InspectionEvent, clock: Clock) {
    if (event.type === "@xstate.event") this.#drop(event.event.type);
    if (event.type !== "@xstate.action") return;
    const { type, params } = event.action as { type: string; params: { id: string; delay?: number; sendId: string } };
    if (type === "xstate.cancel") this.#drop(params.sendId);
    if (type === "xstate.raise" && params.delay !== undefined)
      this.pending = this.pending.concat({ event: params.id, at: clock.now() + params.delay });
  }

  #drop(event: string) {
    const index = this.pending.findIndex((deadline) => deadline.event === event);
    if (index >= 0) this.pending = this.pending.length === 1 ? NO_DEADLINES : this.pending.toSpliced(index, 1);
  }
}

/** `provide` rebuilds a whole chart, so it is called once, with implementations that look up each actor's effects. */
function provided<Machine extends AnyStateMachine>(chart: Machine): Machine {
  if (providedCharts.has(chart)) return providedCharts.get(chart) as Machine;
  type Step = { self: AnyActorRef; context: unknown; event: unknown };
  const perform = ({ system }: AnyActorRef, name: string, given: unknown, ...rest: unknown[]) =>
    effectsBySystem.get(system)?.[name]?.(...(given === undefined ? rest : [given, ...rest]));
  const { actions, actors, delays } = chart.implementations;
  const copy = chart.provide({
    actions: mapValues(actions, (name, action) =>
      isEffect(action)
        ? ({ self, context, event }: Step, params: unknown) => void perform(self, name, params, context, event)
        : action,
    ),
    actors: mapValues(actors, (name) =>
      fromPromise(({ self, input, signal }) => Promise.resolve(perform(self, name, input, signal))),
    ),
    delays: mapValues(delays, (name, delay) => (step: Step) => {
      const chosen = effectsBySystem.get(step.self.system)?.delays?.[name]?.(step.context);
      return chosen ?? (typeof delay === "function" ? delay(step as never, undefined) : delay);
    }),
  });
  providedCharts.set(chart, copy);
  return copy as Machine;
}

const mapValues = <From, To>(record: Record<string, From>, map: (name: string, value: From) => To) =>
  Object.fromEntries(Object.entries(record).map(([name, value]) => [name, map(name, value)]));
