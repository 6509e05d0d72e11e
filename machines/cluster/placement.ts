import { HoldfastError } from "../errors.js";
import type { Workspace } from "../workspace/worktree.js";

/** A node's answer to "could this session live with you?". */
export type Offer = { node: string; sessions: number } & ((Workspace & { running: number }) | { refusal: string });

/** The node with the fewest running turns, then the fewest sessions, among those that have the agent and the directory. */
export function chooseHome(offers: readonly Offer[]): { home: string } & Workspace {
  const [best] = offers
    .filter((offer) => "cwd" in offer)
    .sort((a, b) => a.running - b.running || a.sessions - b.sessions || a.node.localeCompare(b.node));
  if (best) return { home: best.node, cwd: best.cwd, ...(best.worktree && { worktree: best.worktree }) };
  const causes = offers.filter((offer) => "refusal" in offer).map(({ node, refusal }) => `${node}: ${refusal}`);
  throw new HoldfastError("no_node", `No node can take the session. ${causes.join(" ")}`);
}
