import type { Usage } from "../agent/content.js";
import { difference } from "../agent/cost.js";
import type { Spending } from "./budget.js";

const COUNTS = ["inputTokens", "outputTokens", "totalTokens"] as const;

export const tokensOf = ({ inputTokens = 0, outputTokens = 0, totalTokens }: Usage): number =>
  totalTokens ?? inputTokens + outputTokens;

/** Adds a report to a session's totals. A turn's reports each hold its figures so far, of which `counted` were added. */
export function addUsage(totals: Usage = {}, report: Usage, counted: Usage = {}): Usage {
  const sum = { ...totals };
  const now = { ...counted, ...report };
  for (const count of COUNTS) {
    const added =
      count === "totalTokens" ? tokensOf(now) - tokensOf(counted) : (now[count] ?? 0) - (counted[count] ?? 0);
    if (added > 0) sum[count] = (sum[count] ?? 0) + added;
  }
  const { cost, contextUsed, contextSize } = report;
  if (contextUsed !== undefined) sum.contextUsed = contextUsed;
  if (contextSize !== undefined) sum.contextSize = contextSize;
  if (!cost) return sum;
  const before = totals.cost?.currency === cost.currency ? totals.cost.amount : 0;
  const added = Math.max(0, cost.amount - (counted.cost?.amount ?? 0));
  return { ...sum, cost: { amount: difference(before + added, 0), currency: cost.currency } };
}

/** A fresh conversation has an empty context, and the totals go on. */
export const withoutContext = ({ contextUsed: _, contextSize: __, ...totals }: Usage): Usage => totals;

export const spendingOf = (usage: Usage = {}): Spending => ({ tokens: tokensOf(usage), cost: usage.cost?.amount ?? 0 });
