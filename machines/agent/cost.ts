import { z } from "zod";
import type { Usage } from "./content.js";

export type Cost = NonNullable<Usage["cost"]>;

/** An ACP agent reports the total cost of a conversation. This is how much of that has been charged to turns. */
export const Charged = z.object({
  conversation: z.string(),
  total: z.number(),
  /** The total from which the latest connection counted on. */
  opening: z.number(),
});
export type Charged = z.output<typeof Charged>;

/**
 * The total from which a new connection counted on, judged by its first report. An agent goes on from its last total,
 * or from the one that it had saved before it was killed, or from nothing.
 */
export function openingTotal(
  { total, opening }: Omit<Charged, "conversation">,
  reported: number,
  mustHaveGrown: boolean,
): number {
  const grownFrom = (earlier: number) => difference(reported, earlier) > 0;
  const fits = (earlier: number) => (mustHaveGrown ? grownFrom(earlier) : difference(reported, earlier) >= 0);
  return [total, opening].find(fits) ?? 0;
}

/** Without the noise of binary fractions, by which 0.3 less 0.1 is not 0.2. */
export const difference = (later: number, earlier: number): number => Number((later - earlier).toFixed(10));
