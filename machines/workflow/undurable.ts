import type { AnyActorLogic, AnyStateMachine, AnyStateNode } from "xstate";
import { kindOf } from "./steps.js";

export const isMachine = (value: unknown): value is AnyStateMachine =>
  typeof value === "object" && value !== null && "root" in value && "implementations" in value && "transition" in value;

export const statesOf = (node: AnyStateNode): AnyStateNode[] => [node, ...Object.values(node.states).flatMap(statesOf)];

const INLINE = /^xstate\.invoke\.(\d+)\.(.*)$/s;

/** The logic behind a step's `src`, which for an inline one names its place in the chart. */
export function logicOf(machine: AnyStateMachine, src: string): AnyActorLogic | undefined {
  const [, index, id] = INLINE.exec(src) ?? [];
  const { actors } = machine.implementations;
  if (id === undefined) return Object.hasOwn(actors, src) ? (actors[src] as AnyActorLogic) : undefined;
  const node = statesOf(machine.root).find((state) => state.id === id);
  const logic = [node?.config.invoke].flat()[Number(index)]?.src;
  return typeof logic === "string" ? undefined : logic;
}

/** Why `src` cannot be a step, if it cannot. */
export function refusalOfActor(machine: AnyStateMachine, src: string): string | undefined {
  const logic = logicOf(machine, src);
  if (!logic) return `the actor "${src}" is not in setup({ actors })`;
  if (kindOf(logic)) return undefined;
  const name = INLINE.test(src) ? "its actor" : `the actor "${src}"`;
  return "root" in logic
    ? `${name} is a machine, whose own steps and timers cannot be stored. Nest its states in this chart`
    : `${name} is not a promise, and only those can be taken up after a restart. Use fromPromise, or send events with workflows.send`;
}

export const NO_MESSAGES =
  "sendTo, sendParent and forwardTo have no actor to reach in a workflow. Use raise for the chart's own events";

type Action = string | { type?: string };

function actionsOf(node: AnyStateNode): Action[] {
  const transitions = [...[...node.transitions.values()].flat(), ...(node.always ?? [])];
  return [...node.entry, ...node.exit, ...transitions.flatMap(({ actions }) => actions)] as Action[];
}

function undurablePartsOf(machine: AnyStateMachine, node: AnyStateNode): string[] {
  const { actions, delays } = machine.implementations;
  const typeOf = (action: Action) => (typeof action === "string" ? action : action.type) ?? "";
  const builtIn = (action: Action) => (actions[typeOf(action)] as { type?: string } | undefined)?.type;
  const sends = actionsOf(node).some((action) => (builtIn(action) ?? typeOf(action)) === "xstate.sendTo");
  return [
    ...node.invoke.flatMap(({ src }) => refusalOfActor(machine, String(src)) ?? []),
    ...(node.invoke.some(({ onSnapshot }) => onSnapshot) ? ["onSnapshot is never called, since a step only ends"] : []),
    ...(sends ? [NO_MESSAGES] : []),
    ...node.after.flatMap(({ delay }) =>
      typeof delay === "string" && !Object.hasOwn(delays, delay)
        ? `the delay "${delay}" is not in setup({ delays }), and is no number of milliseconds`
        : [],
    ),
  ];
}

/** What a look at the chart shows cannot be made durable. What only running it shows is refused then. */
export const undurableParts = (machine: AnyStateMachine): string[] =>
  statesOf(machine.root).flatMap((node) =>
    [...new Set(undurablePartsOf(machine, node))].map((part) => `in the state ${node.id}, ${part}`),
  );
