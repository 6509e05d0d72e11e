import type { SessionView } from "../../machines/session/status.js";
import { leavesOf } from "../../machines/state-value.js";
import type { ActorView, Condition, TreeRow } from "./api.js";
import { delayOf } from "./chart.js";
import type { TreeNode } from "./recorder.js";
import { SESSIONS } from "./timeline.js";

export type Row = Omit<TreeRow, "depth" | "open" | "more">;

/** Machines that serve whatever is beside them, and say little about it. */
const HELPERS = ["child", "supervisor", "controlLane"];

/** The actor that a supervised child or a scope is there for, such as the process or the poller. */
export function mainOf(node: TreeNode): TreeNode | undefined {
  if (node.machine && node.machine !== "child") return node;
  const session = node.children?.get(`${node.path}/session`);
  if (session) return session;
  let seen = 0;
  for (const child of node.children?.values() ?? []) {
    if (child.name === child.machine && !HELPERS.includes(child.machine)) return child;
    // It starts with its scope, so among many children it is early or absent.
    if (++seen > 8) break;
  }
  return undefined;
}

export function deadlinesOf({ actor }: TreeNode): ActorView["deadlines"] {
  return [...(actor?.deadlines ?? [])].map(([event, at]) => ({ name: delayOf(event), at })).sort((a, b) => a.at - b.at);
}

const stateOf = (node: TreeNode | undefined) => leavesOf(node?.steps.at(-1)?.value).join(" · ");

export function rowOfNode(node: TreeNode, label: string): Row {
  const own = stateOf(node);
  const isDown = node.machine === "child" && (own === "backoff" || own === "parked");
  const isUp = node.machine !== "child" || own.startsWith("running");
  const main = isUp ? mainOf(node) : undefined;
  const state = node.living === 0 ? "ended" : main ? stateOf(main) : isUp ? "running" : own;
  const isOwed = main ? !rests(main) : !isUp;
  return {
    path: node.path,
    label,
    state,
    condition: node.living === 0 ? "ended" : isDown ? "attention" : isOwed ? "busy" : "resting",
    restarts: node.restarts,
    error: node.error,
    restartAt: own === "backoff" ? deadlinesOf(node).find(({ name }) => name === "backoff")?.at : undefined,
  };
}

/** Whether its chart says that nothing is owed in the present state, or simply calls it idle. */
function rests(node: TreeNode) {
  const metas = Object.values<{ rests?: string } | undefined>(node.actor?.getSnapshot().getMeta?.() ?? {});
  return metas.some((meta) => meta?.rests) || /\b(idle|connected)\b/.test(stateOf(node));
}

export const conditionOf = ({ state, needs }: SessionView): Condition => (needs ? "attention" : CONDITIONS[state]);

/** It runs, or its children do. */
export const isAtWork = ({ state, waitsFor }: SessionView) =>
  CONDITIONS[state] === "busy" || (state === "idle" && waitsFor !== undefined);

const CONDITIONS: Record<SessionView["state"], Condition> = {
  idle: "resting",
  running: "busy",
  cancelling: "busy",
  paused: "held",
  blocked: "attention",
  parked: "attention",
  closed: "ended",
};

export function rowOfSession(view: SessionView, node: TreeNode | undefined): Row {
  const supervised = node && rowOfNode(node, view.name);
  return {
    path: `${SESSIONS}/${view.id}`,
    label: view.name,
    state: view.questions.length > 0 ? "asking" : (view.needs ?? view.state),
    condition: conditionOf(view),
    restarts: supervised?.restarts ?? 0,
    error: view.error?.message ?? supervised?.error,
    restartAt: supervised?.restartAt,
  };
}
