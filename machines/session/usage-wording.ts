import type { Usage } from "../agent/content.js";
import type { Cost } from "../agent/cost.js";

/** To the cent, or to two significant digits if that is finer. */
export function formatCost({ amount, currency }: Cost): string {
  const digits = amount > 0 && amount < 0.1 ? { maximumSignificantDigits: 2 } : { minimumFractionDigits: 2 };
  return `${amount.toLocaleString("en", { maximumFractionDigits: 2, ...digits })} ${currency}`;
}

function compact(count: number): string {
  if (count < 1000) return String(count);
  return count < 999_500 ? `${Number((count / 1e3).toPrecision(3))}k` : `${Number((count / 1e6).toPrecision(3))}M`;
}

/** Each figure in a few characters, if the agent reports it. */
export function usageFigures(usage: Usage = {}) {
  const { totalTokens, cost, contextUsed, contextSize } = usage;
  return {
    tokens: totalTokens === undefined ? undefined : compact(totalTokens),
    cost: cost && formatCost(cost),
    context:
      contextUsed === undefined || !contextSize ? undefined : `${Math.round((100 * contextUsed) / contextSize)}%`,
  };
}

/** Such as "12.3k tokens, 0.42 USD, context 8% full". Empty if nothing was reported. */
export function describeUsage(usage: Usage | undefined): string {
  const { tokens, cost, context } = usageFigures(usage);
  return [tokens && `${tokens} tokens`, cost, context && `context ${context} full`].filter(Boolean).join(", ");
}
