import type { AnyMachineSnapshot, AnyStateNode } from "xstate";
import { activeNodes } from "../../../machines/active-nodes.js";
import type { ChartModel } from "./model.js";
import { samplesOfStep } from "./steps.js";
import { declaredIn, eventTypesOf, idOf, nodesOf, transitionsOf, type Walk, walk } from "./walk.js";

const lineage = (node: AnyStateNode): AnyStateNode[] => (node.parent ? [node, ...lineage(node.parent)] : [node]);
const leavesOf = (snapshot: AnyMachineSnapshot) => activeNodes(snapshot).filter(({ type }) => type === "atomic");
const isPassedThrough = (node: AnyStateNode) => node.always?.some(({ guard, target }) => !guard && target);

/**
 * Every way in which a chart leaves something undecided, as sentences. `keepers` are the ids of
 * the machines that a state may name as keeping its deadline.
 */
export function totalityFaults(model: ChartModel, keepers: readonly string[] = [], walked = walk(model)): string[] {
  const resting = walked.moves.map(({ snapshot }) => snapshot).filter(({ status }) => status === "active");
  const states = [...new Map(resting.map((snapshot) => [JSON.stringify(snapshot.value), snapshot])).values()];
  const nodes = nodesOf(model.machine.root);
  const entered = new Set(walked.moves.flatMap(({ snapshot }) => activeNodes(snapshot)));
  const taken = new Set(walked.moves.flatMap(({ transitions }) => transitions));
  for (const { target = [] } of nodes.flatMap(declaredIn).filter((one) => taken.has(idOf(one)))) {
    for (const node of target) entered.add(node);
  }
  const faults = [
    ...walked.thrown,
    ...states.flatMap((snapshot) => undecided(snapshot, eventTypesOf(model))),
    ...nodes.flatMap(misdeclared),
    ...states.flatMap(leavesOf).flatMap((leaf) => unbounded(leaf, keepers)),
    ...nodes.filter((node) => !entered.has(node) && !isPassedThrough(node)).map(({ id }) => `${id} is never reached`),
    ...transitionsOf(model.machine)
      .filter((id) => !taken.has(id))
      .map((id) => `${id} is never taken`),
    ...trapped(model, walked),
  ];
  return [...new Set(faults)];
}

/** A guarded transition is no decision, since its guard can be false. */
function undecided(snapshot: AnyMachineSnapshot, types: string[]): string[] {
  const decides = (type: string) => (node: AnyStateNode) => node.transitions.get(type)?.some(({ guard }) => !guard);
  const results = activeNodes(snapshot).flatMap((node) => node.invoke.map(({ id }) => `xstate.done.actor.${id}`));
  const where = leavesOf(snapshot).map(({ id }) => id);
  return [...types, ...results]
    .filter((type) => !activeNodes(snapshot).some(decides(type)))
    .map((type) => `${where.join(" + ")} has no decision for ${type}`);
}

function misdeclared(node: AnyStateNode): string[] {
  return declaredIn(node).flatMap((transition) => {
    const { eventType, target, actions, meta, description } = transition;
    if (eventType.includes("*")) return `${idOf(transition)} is a wildcard`;
    const doesNothing = !target && actions.length === 0;
    return doesNothing && !(meta?.ignored && description)
      ? `${idOf(transition)} does nothing, and gives no reason`
      : [];
  });
}

function unbounded(leaf: AnyStateNode, keepers: readonly string[]): string[] {
  const line = lineage(leaf);
  // A step has a deadline, and so has its run.
  if (line.some(({ invoke, machine }) => invoke.some(({ src }) => samplesOfStep(machine, String(src))))) return [];
  const keeper = line.find(({ meta }) => meta?.boundedBy !== undefined)?.meta.boundedBy;
  if (keeper !== undefined) return keepers.includes(keeper) ? [] : [`${leaf.id} is bounded by an unknown "${keeper}"`];
  // As with events, a timer whose only transition is guarded may do nothing.
  if (line.some(({ after }) => after.some(({ guard }) => !guard))) return [];
  const rests = line.some(({ meta }) => meta?.rests) && line.every(({ invoke }) => invoke.length === 0);
  return rests ? [] : [`${leaf.id} waits without a deadline`];
}

function trapped({ machine }: ChartModel, { moves, keyOf }: Walk): string[] {
  const sources = new Map<string, Set<string>>();
  for (const move of moves) {
    if (move.previous) sources.set(keyOf(move), (sources.get(keyOf(move)) ?? new Set()).add(keyOf(move.previous)));
  }
  const hasClosed = "closed" in machine.root.states;
  const isClosed = ({ status, _nodes }: AnyMachineSnapshot) =>
    status === "done" && (!hasClosed || _nodes.some(({ key }) => key === "closed"));
  const canClose = new Set(moves.filter(({ snapshot }) => isClosed(snapshot)).map(keyOf));
  for (const key of canClose) for (const source of sources.get(key) ?? []) canClose.add(source);
  return moves
    .filter((move) => !canClose.has(keyOf(move)))
    .map(
      ({ snapshot }) => `${hasClosed ? "closed" : "an end"} cannot be reached from ${JSON.stringify(snapshot.value)}`,
    );
}
