import { type AnyMachineSnapshot, createMachine, initialTransition, transition } from "xstate";
import {
  type ChartState,
  type ChartTransition,
  configOfTransition,
  transitionsOf,
} from "../../../actors/observe/chart.js";
import { activeNodes } from "../../../machines/active-nodes.js";
import type { Moment } from "./charts.js";

/** An event, with the one guard that holds for it. */
export interface Choice {
  event: string;
  guard: string | undefined;
  next: Position;
}

export interface Position extends Moment {
  snapshot: AnyMachineSnapshot;
}

/** Eventless transitions wait for a click like any other, so that each can be seen. */
const typeOf = (event: string) => `sim:${event}`;

function configOf({ id, type, initial, transitions, states }: ChartState): object {
  const on: Record<string, object[]> = {};
  for (const each of transitions) {
    // Regions agree on a guard. Branches of one state may share its name, and differ in their parameters.
    const guard = ({ event: { chosen } }: { event: { chosen: ChartTransition } }) =>
      !each.guard || chosen === each || (chosen.guard === each.guard && chosen.source !== each.source);
    on[typeOf(each.event)] = [
      ...(on[typeOf(each.event)] ?? []),
      { ...configOfTransition(each), guard, actions: each.id },
    ];
  }
  return { id, type, initial, on, states: Object.fromEntries(states.map((child) => [child.key, configOf(child)])) };
}

/** Runs a chart's real states and transitions on XState, with no context and no effects. A person decides each guard. */
export function simulate(root: ChartState) {
  const all = transitionsOf(root);
  const ids = new Set(all.map(({ id }) => id));
  const machine = createMachine(configOf(root));
  const [snapshot] = initialTransition(machine);
  const start: Position = {
    snapshot,
    machine: root.id,
    event: "xstate.init",
    value: snapshot.value,
    transitions: [],
    seq: 0,
    count: 1,
  };

  function choicesAt(from: Position): Choice[] {
    if (from.snapshot.status !== "active") return [];
    const active = new Set(activeNodes(from.snapshot).map(({ id }) => id));
    const declared = all.filter(({ source }) => active.has(source));
    // No event can arrive in a state that is always left at once.
    const isPassing = declared.some(({ event, guard }) => !event && !guard);
    const choices = new Map<string, Choice>();
    for (const chosen of declared.filter(({ event }) => !isPassing || !event)) {
      const { id, event, guard } = chosen;
      const [snapshot, actions] = transition(machine, from.snapshot, { type: typeOf(event), chosen });
      const transitions = actions.map(({ type }) => type as string).filter((type) => ids.has(type));
      const next = { ...from, snapshot, event, value: snapshot.value, transitions, seq: from.seq + 1 };
      if (transitions.includes(id)) choices.set(transitions.join(), { event, guard, next });
    }
    return [...choices.values()];
  }

  // A chart that begins by sorting out rare cases opens past them, where its usual events are. Undo leads back.
  const ordinary = choicesAt(start).find(({ event, guard }) => !event && !guard);
  return { opening: ordinary ? [start, ordinary.next] : [start], start, choicesAt };
}
