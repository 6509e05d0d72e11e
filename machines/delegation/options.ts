import { z } from "zod";

export const DelegateOption = z.union(
  [
    z.boolean(),
    z.strictObject({
      /** The agents that a child may have. Without it, all. */
      agents: z.array(z.string().min(1)).min(1).optional(),
      /** How many generations there may be below the session. */
      depth: z.int().min(1).max(10).optional(),
      /** How many children of one session may work at once. */
      width: z.int().min(1).max(10_000).optional(),
    }),
  ],
  "expected true, false or { agents, depth, width }",
);
export type DelegateOption = z.output<typeof DelegateOption>;

/** The limits of a session that may delegate. */
export interface DelegateLimits {
  agents?: string[] | undefined;
  depth: number;
  width: number;
}

export function limitsOf(option: DelegateOption | undefined): DelegateLimits | undefined {
  if (!option) return undefined;
  const { agents, depth = 2, width = 5 } = option === true ? {} : option;
  return { ...(agents && { agents }), depth, width };
}

/** A child's limits are its parent's, one generation down. The child's `own` option can only tighten them. */
export function limitsBelow(parent: DelegateLimits | undefined, own?: DelegateOption): DelegateLimits | undefined {
  if (!parent || parent.depth <= 1 || own === false) return undefined;
  const wanted = typeof own === "object" ? own : {};
  const agents = wanted.agents?.filter((agent) => parent.agents?.includes(agent) ?? true) ?? parent.agents;
  return {
    ...(agents && { agents }),
    depth: Math.min(parent.depth - 1, wanted.depth ?? parent.depth),
    width: Math.min(parent.width, wanted.width ?? parent.width),
  };
}
