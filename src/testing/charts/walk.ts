import {
  type AnyActorLogic,
  type AnyActorScope,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  type AnyStateNode,
  type AnyTransitionDefinition,
  createActor,
  fromTransition,
} from "xstate";
import { getAdjacencyMap } from "xstate/graph";
import { activeNodes } from "../../../machines/active-nodes.js";
import { messageOf } from "../../../machines/errors.js";
import type { ChartModel, Move, Stimulus } from "./model.js";
import { samplesOfStep } from "./steps.js";

export interface Walk {
  moves: Move[];
  /** Where the chart threw, as sentences. Nothing is explored beyond such a move. */
  thrown: string[];
  /** The situation that a move leads to. */
  keyOf(move: Move): string;
}

const MOST_MOVES = 30_000;

/** The part of a model that feeds each kind of stimulus. */
const SAMPLES: Record<string, string> = { start: "inputs", done: "outputs", error: "errors" };

export const nodesOf = (node: AnyStateNode): AnyStateNode[] => [node, ...Object.values(node.states).flatMap(nodesOf)];

/** Names a transition by its state, its event and its place in a guarded list. */
export function idOf(transition: AnyTransitionDefinition): string {
  const { source, eventType } = transition;
  const list = (eventType ? source.transitions.get(eventType) : source.always) ?? [];
  const name = automatic(source).find(({ type }) => type === eventType)?.name ?? (eventType || "always");
  return `${source.id} on ${name}${list.length > 1 ? ` #${list.indexOf(transition) + 1}` : ""}`;
}

export const declaredIn = (node: AnyStateNode): AnyTransitionDefinition[] =>
  [...node.transitions.values(), node.always ?? []].flat();

/** The id of every transition that a chart declares. */
export const transitionsOf = (machine: AnyStateMachine): string[] =>
  nodesOf(machine.root).flatMap(declaredIn).map(idOf);

/** The events that XState itself sends while a state is active. */
function automatic(node: AnyStateNode) {
  const timers = node.after.map(({ delay, eventType: type }) => ({ name: `after:${delay}`, type, src: "", id: "" }));
  const results = node.invoke.flatMap(({ id, src }) =>
    ["done", "error"].map((end) => ({
      name: `${end}:${src}`,
      type: `xstate.${end}.actor.${id}`,
      src: String(src),
      id,
    })),
  );
  return [...new Map([...timers, ...results].map((one) => [one.type, one])).values()];
}

export const eventTypesOf = ({ machine, events }: ChartModel): string[] => {
  const declared = nodesOf(machine.root).flatMap((node) => [...node.transitions.keys()]);
  return [...new Set([...Object.keys(events ?? {}), ...declared])].filter((type) => !/^xstate\.|\*/.test(type));
};

function stimuli(model: ChartModel, types: string[], snapshot: AnyMachineSnapshot): Stimulus[] {
  const samples = (given: unknown, fallback: unknown) =>
    (typeof given === "function" ? given(snapshot.context) : (given ?? [fallback])) as object[];
  const sent = types.flatMap((type) =>
    samples(model.events?.[type], {}).map((payload) => ({ name: type, event: { ...payload, type } })),
  );
  const raised = activeNodes(snapshot).flatMap((node) =>
    automatic(node).flatMap(({ name, type, src, id: actorId }): Stimulus[] => {
      if (!src) return [{ name, event: { type } }];
      const step = samplesOfStep(model.machine, src);
      if (name.startsWith("done:"))
        return samples(model.outputs?.[actorId] ?? model.outputs?.[src], undefined).map((given) => {
          return { name, event: { type, actorId, output: step ? { ...step.output, ...given } : given } };
        });
      // Without a handler, an error ends the actor, and that is its supervisor's affair.
      if (!node.transitions.has(type)) return [];
      const errors = samples(model.errors?.[actorId] ?? model.errors?.[src] ?? step?.errors, new Error("It failed."));
      return errors.map((error) => ({ name, event: { type, actorId, error } }));
    }),
  );
  return [...sent, ...raised];
}

const coarse = (_: string, value: unknown) =>
  typeof value === "number" ? Math.min(value, 3) : Array.isArray(value) ? value.slice(0, 2) : value;

export function pathTo<Snapshot>(move: Move<Snapshot>): Move<Snapshot>[] {
  const path = [];
  for (let step: Move<Snapshot> | undefined = move; step; step = step.previous) path.push(step);
  return path.reverse();
}

/** Explores a chart breadth first, with every stimulus in every situation. No effect runs. */
export function walk(model: ChartModel): Walk {
  const { machine, inputs = [{}], situation, allows } = model;
  const types = eventTypesOf(model);
  const moves: Move[] = [];
  const thrown: string[] = [];
  const keys = new Map<Move, string>();
  const ids = new Map(nodesOf(machine.root).flatMap((node) => declaredIn(node).map((one) => [one, idOf(one)])));

  // XState tells only an inspector which transitions it took.
  const taken: AnyTransitionDefinition[] = [];
  const self = createActor(
    fromTransition(() => undefined, undefined),
    { inspect: (step) => step.type === "@xstate.microstep" && taken.push(...step._transitions) },
  );
  const inert = () => {};
  const effects = { logger: inert, defer: inert, emit: inert, stopChild: inert, actionExecutor: inert };
  const scope = { ...effects, self, id: "", sessionId: "", system: self.system } as AnyActorScope;

  /** What a chart that throws leads to. */
  const nowhere = {};

  function attempt(stimulus: Stimulus, step: () => AnyMachineSnapshot, previous?: Move) {
    try {
      const snapshot = step();
      if (snapshot.status === "error") throw snapshot.error;
      return snapshot;
    } catch (error) {
      taken.length = 0;
      const where = previous ? ` in ${JSON.stringify(previous.snapshot.value)}` : "";
      const samples = SAMPLES[stimulus.name.split(":")[0] ?? ""] ?? "events";
      thrown.push(`${stimulus.name}${where} throws, unless the model lacks \`${samples}\` for it: ${messageOf(error)}`);
      return undefined;
    }
  }

  function record(stimulus: Stimulus, step: () => AnyMachineSnapshot, previous?: Move) {
    const snapshot = attempt(stimulus, step, previous);
    if (!snapshot) return nowhere;
    const own = taken.splice(0).filter((one) => ids.has(one));
    const ignored = own.length > 0 && own.every(({ meta }) => meta?.ignored);
    const move = { ...stimulus, snapshot, previous, ignored, transitions: own.map((one) => ids.get(one) as string) };
    const kind = situation
      ? JSON.stringify(situation(snapshot.context, pathTo(move)))
      : JSON.stringify(snapshot.context, coarse);
    keys.set(move, JSON.stringify(snapshot.value) + kind);
    if (moves.push(move) > MOST_MOVES) throw new Error(`${machine.id} has too many situations. Give it a coarser one.`);
    return move;
  }

  const origin = {};
  const logic = {
    getInitialSnapshot: () => origin,
    transition: (from: Move, { name, event }: Stimulus) =>
      from === origin
        ? record({ name, event }, () => machine.getInitialSnapshot(scope, event.input))
        : record({ name, event }, () => machine.transition(from.snapshot, event, scope), from),
  };
  let count = 0;
  getAdjacencyMap(logic as unknown as AnyActorLogic, {
    serializeState: (move) => keys.get(move) ?? (move === origin ? "origin" : "nowhere"),
    serializeEvent: () => String(count++),
    events(from: Move) {
      if (from === origin) return inputs.map((input) => ({ name: "start", event: { type: "xstate.init", input } }));
      if (from === nowhere || from.snapshot.status !== "active") return [];
      const trail = pathTo(from);
      return stimuli(model, types, from.snapshot).filter((next) => allows?.(next, from.snapshot, trail) ?? true);
    },
  });
  return { moves, thrown, keyOf: (move) => keys.get(move) as string };
}

/**
 * Shortest paths that take every transition from every state in which it can be taken.
 * `distinguish` may ask for fewer or more: one path ends in each move for which it gives a new value.
 */
export function coveringPaths(
  model: ChartModel,
  distinguish = (move: Move): unknown => [move.previous?.snapshot.value, move.name, move.transitions],
): Move[][] {
  const ends = new Map<string, Move>();
  const { moves, thrown } = walk(model);
  if (thrown.length > 0) throw new Error(thrown[0]);
  for (const move of moves) {
    const key = JSON.stringify(distinguish(move));
    if (!ends.has(key)) ends.set(key, move);
  }
  const passed = new Set([...ends.values()].flatMap((move) => pathTo(move).slice(0, -1)));
  return [...ends.values()].filter((move) => !passed.has(move)).map(pathTo);
}
