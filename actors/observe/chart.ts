import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from "xstate";
import { formatDuration } from "../../machines/values.js";

export interface ChartTransition {
  id: string;
  source: string;
  /** None if it is targetless. */
  targets: string[];
  /** The event's type, as the actor receives it. Empty for `always`. */
  event: string;
  guard?: string | undefined;
  actions: string[];
  reenter: boolean;
  description?: string | undefined;
  /** A declared ignore; `description` is its reason. */
  ignored: boolean;
}

export interface ChartState {
  id: string;
  key: string;
  type: AnyStateNode["type"];
  /** The key of its initial child. */
  initial?: string | undefined;
  description?: string | undefined;
  entry: string[];
  exit: string[];
  invoke: string[];
  /** Why it needs no deadline. */
  rests?: string | undefined;
  /** The machine that keeps its deadline. */
  boundedBy?: string | undefined;
  transitions: ChartTransition[];
  states: ChartState[];
}

/** A machine's shape as plain data: names only, with no context and no code. */
export const chartOf = (machine: AnyStateMachine): ChartState => describeState(machine.root);

export const statesOf = (state: ChartState): ChartState[] => [state, ...state.states.flatMap(statesOf)];
export const transitionsOf = (state: ChartState): ChartTransition[] => statesOf(state).flatMap((s) => s.transitions);

/** By its place, even where a state has an id of its own, so that a state value leads to it. */
const idOf = ({ machine, path }: AnyStateNode) => [machine.id, ...path].join(".");

/** Stays the same in every `provide`d copy of a machine. */
export function transitionId(transition: AnyTransitionDefinition): string {
  const { source, eventType } = transition;
  const siblings = eventType ? source.transitions.get(eventType) : source.always;
  return `${idOf(source)}|${eventType}|${siblings?.indexOf(transition)}`;
}

/** An event's type in the words of a chart: `after cancelGrace`, `done`, `always`. */
export function eventLabel(type: string): string {
  const [prefix, kind, name = ""] = type.split(".");
  if (prefix !== "xstate") return type || "always";
  const delay = /^\d+$/.test(name) ? formatDuration(Number(name)) : name;
  return kind === "after" ? `after ${delay}` : kind === "init" ? "spawned" : (kind ?? type);
}

function describeState(node: AnyStateNode): ChartState {
  const states = Object.values(node.states).map(describeState);
  return {
    id: idOf(node),
    key: node.key,
    type: node.type,
    initial: node.type === "compound" ? node.initial.target[0]?.key : undefined,
    description: node.description,
    entry: namesOf(node.entry),
    exit: namesOf(node.exit),
    invoke: namesOf(node.invoke.map(({ src }) => src)),
    rests: node.meta?.rests,
    boundedBy: node.meta?.boundedBy,
    transitions: [...[...node.transitions.values()].flat(), ...(node.always ?? [])].map(describeTransition),
    states,
  };
}

function describeTransition(transition: AnyTransitionDefinition): ChartTransition {
  const { source, target = [], eventType, guard, actions, reenter, description, meta } = transition;
  const params = typeof guard === "object" && typeof guard.params === "string" ? ` ${guard.params}` : "";
  return {
    id: transitionId(transition),
    source: idOf(source),
    targets: target.map(idOf),
    event: eventType,
    guard: guard ? `${nameOf(guard) ?? "guard"}${params}` : undefined,
    actions: namesOf(actions),
    reenter,
    description,
    ignored: meta?.ignored === true,
  };
}

/** XState's own actions, such as those behind `after`, are functions and have no name here. */
const nameOf = (named: unknown) =>
  typeof named === "string" ? named : typeof named === "object" ? (named as { type?: string }).type : undefined;

const namesOf = (list: readonly unknown[]) => list.map(nameOf).filter((name) => name !== undefined);

/** A configuration for `createMachine` with the same states and transitions, in which actions and guards are names. */
export function configOf(state: ChartState): object {
  const { id, type, initial, description, entry, exit, transitions } = state;
  const on = (event: string) => transitions.filter((transition) => transition.event === event).map(configOfTransition);
  const events = [...new Set(transitions.map(({ event }) => event))];
  const onEnd = (prefix: string) => events.filter((event) => event.startsWith(prefix)).flatMap(on);
  const sent = events.filter((event) => event !== "" && !event.startsWith("xstate."));
  const delayed = events.filter((event) => event.startsWith("xstate.after."));
  return {
    ...{ id, type, initial, description, entry, exit, always: on("") },
    on: Object.fromEntries(sent.map((event) => [event, on(event)])),
    after: Object.fromEntries(delayed.map((event) => [delayOf(event), on(event)])),
    invoke: state.invoke.map((src, index) => ({
      src,
      onDone: onEnd(`xstate.done.actor.${index}.`),
      onError: onEnd(`xstate.error.actor.${index}.`),
    })),
    states: Object.fromEntries(state.states.map((child) => [child.key, configOf(child)])),
  };
}

export function configOfTransition({ targets, guard, actions, reenter, description }: ChartTransition) {
  return {
    target: targets.length > 0 ? targets.map((id) => `#${id}`) : undefined,
    guard,
    actions,
    reenter,
    description,
  };
}

/** The name of the delay behind an event of `after`. */
export const delayOf = (event: string): string => event.split(".")[2] ?? "";
