import {
  type AnyEventObject,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  type AnyStateNode,
  createActor,
  createMachine,
  type StateValue,
} from "xstate";
import { messageOf } from "../errors.js";
import type { ChartPosition, StepRecord, Timer } from "./records.js";
import { kindOf } from "./steps.js";
import { fromStored, toStored } from "./storable.js";
import { logicOf, statesOf } from "./undurable.js";

/** `always` transitions and raised events that one event may cause. */
const MOST_MICROSTEPS = 10_000;

const bounded = new WeakMap<AnyStateMachine, AnyStateMachine>();

/** The same chart, which throws where it would loop for ever without waiting. */
export function withLoopLimit(machine: AnyStateMachine): AnyStateMachine {
  const known = bounded.get(machine);
  if (known) return known;
  const options = { maxIterations: MOST_MICROSTEPS, ...machine.config.options };
  const copy = createMachine({ ...machine.config, options } as never).provide(machine.implementations as never);
  bounded.set(machine, copy);
  return copy;
}

/** Throws if the chart has no such state. */
export function activeStates(node: AnyStateNode, value: StateValue | undefined): AnyStateNode[] {
  const below = typeof value === "string" ? { [value]: {} } : (value ?? {});
  return [
    node,
    ...Object.entries(below).flatMap(([key, rest]) => {
      if (Object.hasOwn(node.states, key)) return activeStates(node.states[key] as AnyStateNode, rest);
      throw new Error(`the state ${node.id}.${key} no longer exists`);
    }),
  ];
}

const textOf = (code: unknown) =>
  typeof code === "function" ? String(code).replace(/\s+/g, "") : JSON.stringify(code);

/** An invoke without an id is known only by its place. Beside others, its code is what tells it apart. */
function invokesOf(node: AnyStateNode): string[] {
  const configs = [node.config.invoke].flat();
  return node.invoke.map(({ id, src, input }, index) => {
    const { id: ownId, src: logic } = configs[index] ?? {};
    const code = [input, (logic as { config?: unknown }).config].map(textOf);
    return JSON.stringify([node.id, id, src, ...(configs.length > 1 && !ownId ? code : [])]);
  });
}

const delaysOf = (states: AnyStateNode[]) =>
  new Map(states.flatMap(({ after }) => after.map(({ eventType, delay }) => [eventType, delay] as const)));

export function positionOf(snapshot: AnyMachineSnapshot): ChartPosition {
  const { machine, value, context } = snapshot;
  const states = activeStates(machine.root, value);
  const persisted: object = machine.getPersistedSnapshot({ ...snapshot, children: {}, context: {} });
  return {
    value,
    context: toStored(context, "The context"),
    history: (persisted as { historyValue: ChartPosition["history"] }).historyValue,
    invokes: states.flatMap(invokesOf),
    delays: [...delaysOf(states).keys()],
  };
}

/** Its children stand for the open steps, and are never started. */
export function restore(machine: AnyStateMachine, position: ChartPosition, steps: StepRecord[]): AnyMachineSnapshot {
  const children = Object.fromEntries(steps.map(({ id, src }) => [id, { src, snapshot: { status: "active" } }]));
  const snapshot = { status: "active", value: position.value, historyValue: position.history, context: {}, children };
  const restored = createActor(machine, { snapshot: snapshot as never }).getSnapshot();
  if (restored.status === "error") throw restored.error;
  // XState would take parts of a context for references to actors.
  return { ...restored, context: fromStored(position.context) };
}

function assertSameStates(machine: AnyStateMachine, { value, history }: ChartPosition) {
  const states = activeStates(machine.root, value);
  for (const node of states) {
    const regions = Object.values(node.states).filter(({ type }) => type !== "history");
    const active = regions.filter((region) => states.includes(region)).length;
    if (active !== (node.type === "parallel" ? regions.length : Math.min(1, regions.length)))
      throw new Error(`the state ${node.id} now has other states inside it`);
    if (node.type === "final" && node.parent === machine.root) throw new Error(`the state ${node.id} is now final`);
  }
  const remembered = Object.entries(history).flatMap(([id, states]) => [id, ...states.map((state) => state.id)]);
  const ids = remembered.length > 0 ? statesOf(machine.root).map(({ id }) => id) : [];
  const gone = remembered.find((id) => !ids.includes(id));
  if (gone) throw new Error(`the state ${gone}, which its history holds, no longer exists`);
  return states;
}

/** Why the code as it is now cannot go on from a stored position, if it cannot. */
export function misfitOf(machine: AnyStateMachine, position: ChartPosition, steps: StepRecord[]): string | undefined {
  try {
    const invokes = assertSameStates(machine, position).flatMap(invokesOf);
    const gone = position.invokes.find((invoke) => !invokes.includes(invoke));
    const [state, id] = JSON.parse(gone ?? invokes.find((invoke) => !position.invokes.includes(invoke)) ?? "[]");
    if (gone) return `the step ${id} of the state ${state} has been removed or replaced`;
    if (state) return `the state ${state} has a new step ${id}, which this run never started`;
    const changed = steps.find(({ src, kind }) => {
      const logic = logicOf(machine, src);
      return !logic || kindOf(logic) !== kind;
    });
    return changed && `the actor ${changed.src} of the step ${changed.id} is gone, or is no longer a ${changed.kind}`;
  } catch (error) {
    return messageOf(error);
  }
}

export const hasSameDelays = (machine: AnyStateMachine, { value, delays }: ChartPosition) =>
  String([...delaysOf(activeStates(machine.root, value)).keys()]) === String(delays);

/** A delay that was removed from an active state is dropped, and one that was added counts from `now`. */
export function refitTimers(snapshot: AnyMachineSnapshot, position: ChartPosition, timers: Timer[], now: number) {
  const { machine, value, context } = snapshot;
  const delays = delaysOf(activeStates(machine.root, value));
  const added = [...delays].filter(([type]) => !position.delays.includes(type));
  const isGone = ({ id = "" }: Timer) => position.delays.includes(id) && !delays.has(id);
  const lengthOf = (delay: unknown, event: AnyEventObject): number => {
    const given = typeof delay === "string" ? machine.implementations.delays[delay] : delay;
    return Number(typeof given === "function" ? given({ context, event }) : given);
  };
  return {
    position: { ...position, delays: [...delays.keys()] },
    timers: [
      ...timers.filter((timer) => !isGone(timer)),
      ...added.map(([type, delay]) => ({ id: type, event: { type }, dueAt: now + lengthOf(delay, { type }) })),
    ],
  };
}
