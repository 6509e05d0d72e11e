import { z } from "zod";

/** `cost` is in the currency that the agents report. */
export const Budget = z.strictObject({
  tokens: z.int().positive().optional(),
  cost: z.number().positive().optional(),
});
export type Budget = z.output<typeof Budget>;

/** One budget for sessions that have no common parent, such as those of a workflow's run. Each of them carries it. */
export const SharedBudget = z.object({
  id: z.string(),
  /** Completes "The budget of …". */
  owner: z.string(),
  limit: Budget,
});
export type SharedBudget = z.output<typeof SharedBudget>;

export interface Spending {
  tokens: number;
  cost: number;
}

export const sumOf = (a: Spending, b: Spending): Spending => ({
  tokens: a.tokens + b.tokens,
  // Sums of cents would otherwise fall just short of a limit.
  cost: Number((a.cost + b.cost).toFixed(9)),
});

/** The sentence that says so, if the budget is spent. It names only the limit, so that it stays the same. */
export function whySpent(owner: string, { tokens, cost }: Budget, spent: Spending): string | undefined {
  if (tokens !== undefined && spent.tokens >= tokens) return `The budget of ${owner} is spent: ${tokens} tokens.`;
  if (cost !== undefined && spent.cost >= cost) return `The budget of ${owner} is spent: a cost of ${cost}.`;
  return undefined;
}

/** A budget, with the words that complete "The budget of …". */
export type OwnedBudget = Pick<SharedBudget, "owner" | "limit">;

/** For an agent that reports no cost: the sentence that says so, if one of the budgets would never count its work. */
export function whyUncounted(agent: string, budgets: OwnedBudget[]): string | undefined {
  const blind = budgets.find(({ limit }) => limit.cost !== undefined && limit.tokens === undefined);
  return blind && `Agent ${agent} reports no cost, and the budget of ${blind.owner} limits only \`cost\`.`;
}

/** Likewise for an agent that reports no tokens, with the fix. */
export function whyTokensUncounted(agent: string, hasCost: boolean, budgets: OwnedBudget[]): string | undefined {
  const blind = budgets.find(({ limit }) => (limit.cost === undefined ? limit.tokens !== undefined : !hasCost));
  if (!blind) return undefined;
  return hasCost
    ? `Agent ${agent} reports no tokens, and the budget of ${blind.owner} limits only \`tokens\`. Give that budget \`cost\` too.`
    : `Agent ${agent} reports no usage, so the budget of ${blind.owner} cannot limit it. Choose another agent, or lift that budget.`;
}
