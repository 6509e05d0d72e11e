import type {
  AnyEventObject,
  AnyMachineSnapshot,
  AnyStateMachine,
  ContextFrom,
  EventFromLogic,
  InputFrom,
  SnapshotFrom,
} from "xstate";

/** Something that can happen to a chart. `name` is an event's type, `done:<actor>`, `error:<actor>` or `after:<delay>`. */
export interface Stimulus {
  name: string;
  event: AnyEventObject;
}

/** One edge of a chart's graph. A path begins with the move named `start`, whose event carries the `input`. */
export interface Move<Snapshot = AnyMachineSnapshot> extends Stimulus {
  /** The state that it leads to. */
  snapshot: Snapshot;
  /** The ids of the transitions that it takes, eventless ones included. */
  transitions: string[];
  /** It takes only transitions that are declared as ignored. */
  ignored: boolean;
  previous: Move<Snapshot> | undefined;
}

type Samples<Machine extends AnyStateMachine, Value> =
  readonly Value[] | ((context: ContextFrom<Machine>) => readonly Value[]);

/** What a chart does not say about itself: the data that it is fed, and which of its contexts behave alike. */
export interface ChartModel<Machine extends AnyStateMachine = AnyStateMachine> {
  machine: Machine;
  inputs?: readonly InputFrom<Machine>[];
  /** Payloads for every type of event, enough to take each guard both ways. `[{}]` is an event without one. */
  events?: {
    [Event in EventFromLogic<Machine> as Event["type"]]: Samples<Machine, Omit<Event, "type">>;
  };
  /**
   * What each invoked actor resolves to, by the id of its invoke or by its name. The default is `undefined`.
   * A workflow's step has a whole output by default, and a sample replaces parts of that.
   */
  outputs?: Record<string, Samples<Machine, unknown>>;
  /** What it rejects with, where the chart has an `onError`. The default is a plain error. */
  errors?: Record<string, Samples<Machine, unknown>>;
  /**
   * Contexts with the same situation are explored once. The default is the context itself, with
   * numbers counted up to 3 and arrays cut after two entries. `trail` is what led there.
   */
  situation?(context: ContextFrom<Machine>, trail: readonly Move<SnapshotFrom<Machine>>[]): unknown;
  /** Leaves out what cannot happen next. */
  allows?(next: Stimulus, snapshot: SnapshotFrom<Machine>, trail: readonly Move<SnapshotFrom<Machine>>[]): boolean;
}

export const chartModel = <Machine extends AnyStateMachine>(
  machine: Machine,
  model: Omit<ChartModel<NoInfer<Machine>>, "machine"> = {},
): ChartModel<Machine> => ({ machine, ...model });
