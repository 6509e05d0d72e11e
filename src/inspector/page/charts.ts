import type { Step } from "../../../actors/observe/api.js";
import { type ChartTransition, transitionsOf } from "../../../actors/observe/chart.js";
import { leavesOf } from "../../../machines/state-value.js";
import type { Chart } from "./drawing.js";

/** JSON, put here by the build. */
declare const CHARTS: string;

export const charts = new Map<string, Chart>(Object.entries(JSON.parse(CHARTS)));

const transitions = new Map(
  [...charts.values()].flatMap(({ root }) => transitionsOf(root).map((t) => [t.id, t] as const)),
);

/** Where an actor is, and how it got there. */
export type Moment = Pick<Step, "machine" | "event" | "value" | "transitions" | "seq" | "count">;

export const takenIn = (moment: Moment): ChartTransition[] =>
  moment.transitions.flatMap((id) => transitions.get(id) ?? []);

/** The ids of the innermost active states. That of the region which moved comes last. */
export function activeLeaves(moment: Moment): string[] {
  const moved = movedLeaves(moment);
  const leaves = leavesOf(moment.value).sort((a, b) => Number(moved.includes(a)) - Number(moved.includes(b)));
  return leaves.map((leaf) => `${moment.machine}.${leaf}`);
}

/** Among parallel regions, the active states that share the most ancestors with this one. */
function leavesNear(moment: Moment, id: string): string[] {
  const leaves = leavesOf(moment.value);
  for (let keys = id.split(".").slice(1); keys.length > 0; keys = keys.slice(0, -1)) {
    const near = leaves.filter((leaf) => `${leaf}.`.startsWith(`${keys.join(".")}.`));
    if (near.length > 0) return near;
  }
  return leaves;
}

function movedLeaves(moment: Moment): string[] {
  const targets = takenIn(moment).flatMap((transition) => transition.targets);
  return [...new Set(targets.flatMap((target) => leavesNear(moment, target)))];
}

export interface Effect {
  kind: "moved" | "stayed" | "ignored";
  words: string;
}

/** What a step did, in a few words. */
export function effectOf(moment: Moment): Effect {
  const [taken, moved, leaves] = [takenIn(moment), movedLeaves(moment), leavesOf(moment.value)];
  if (moment.event === "xstate.stop") return { kind: "stayed", words: `stopped in ${leaves.join(", ")}` };
  if (moved.length > 0) return { kind: "moved", words: `→ ${moved.join(", ")}` };
  if (moment.event === "xstate.init" || taken.length < moment.transitions.length) {
    return { kind: "moved", words: `→ ${leaves.join(", ")}` };
  }
  const acted = taken.findLast(({ ignored }) => !ignored);
  if (!acted) return { kind: "ignored", words: taken[0] ? `ignored: ${taken[0].description}` : "changed nothing" };
  const leaf = leavesNear(moment, acted.source).at(-1);
  return { kind: "stayed", words: `stays in ${leaf}` };
}
