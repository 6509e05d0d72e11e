import type { Step } from "./api.js";
import { transitionId } from "./chart.js";
import type { Recorded, Recorder, TreeNode } from "./recorder.js";

export const SESSIONS = "root/sessions";
const POOL = "root/pool";

/** The id of the session that a path is, or lies beneath, or is the loan of. */
export const sessionOf = (path: string): string | undefined =>
  /^root\/(?:sessions|pool)\/([0-9a-f-]{36})(?:\/|$)/.exec(path)?.[1];

/** A loan and its processes live in the pool, and are part of their session's story all the same. */
export function nodesOf(recorder: Recorder, path: string): TreeNode[] {
  const id = sessionOf(path);
  const loan = `${POOL}/${id}`;
  const paths = path === `${SESSIONS}/${id}` ? [path, loan, ...(recorder.nodes.get(loan)?.processes ?? [])] : [path];
  return paths.flatMap((each) => recorder.nodes.get(each) ?? []);
}

export function stepOf({ path, machine = "" }: TreeNode, recorded: Recorded): Step {
  const { id, seq, at, event, value, transitions, count, outcome } = recorded;
  return {
    id,
    seq,
    at,
    path,
    machine,
    event,
    value,
    transitions: transitions.map(transitionId),
    count,
    ...(outcome && { outcome }),
  };
}

/** The newest `limit` steps at and beneath a path, oldest first. */
export function timelineOf(recorder: Recorder, path: string, after: number, limit: number): Step[] {
  let found: { node: TreeNode; recorded: Recorded }[] = [];
  let floor = after;
  const keepNewest = () => {
    found = found.sort((a, b) => a.recorded.seq - b.recorded.seq).slice(-limit);
    if (found.length === limit) floor = found[0]?.recorded.seq ?? floor;
  };
  const visit = (node: TreeNode) => {
    if (node.latest <= floor) return;
    for (let index = node.steps.length - 1; index >= 0; index--) {
      const recorded = node.steps[index] as Recorded;
      if (recorded.seq <= floor) break;
      found.push({ node, recorded });
    }
    if (found.length > 2 * limit) keepNewest();
    for (const child of newestFirst(node, floor)) visit(child);
  };
  for (const node of nodesOf(recorder, path)) visit(node);
  keepNewest();
  return found.map(({ node, recorded }) => stepOf(node, recorded));
}

/** In this order the floor rises early, and most branches are never entered. */
function newestFirst({ children }: TreeNode, floor: number) {
  const changed: TreeNode[] = [];
  for (const child of children?.values() ?? []) if (child.latest > floor) changed.push(child);
  return changed.sort((a, b) => b.latest - a.latest);
}
