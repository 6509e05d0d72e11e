import type { Outcome } from "./outcome.js";

const describeRefusals = ({ length }: string[]) => (length === 1 ? "a request was" : `${length} requests were`);

export function describeOutcome(outcome: Outcome): string {
  const forced = outcome.forced ? " (the agent did not stop when asked, so its process was ended)" : "";
  switch (outcome.kind) {
    case "completed":
      return outcome.refused ? `completed, but ${describeRefusals(outcome.refused)} refused` : "completed";
    case "cancelled":
      if (outcome.reason === "budget") return `cancelled, because the budget is spent${forced}`;
      return `cancelled${outcome.reason === "cancel" ? "" : ` by ${outcome.reason}`}${forced}`;
    case "failed":
      return `failed (${outcome.reason}): ${outcome.message}${forced}`;
    case "interrupted":
      return `interrupted: ${outcome.message}`;
    case "deferred":
      return "deferred: the daemon shut down; the turn is stored, and goes on at its next start";
  }
}

/** A sentence, for a turn that did not complete. */
export const describeEnding = (outcome: Outcome): string =>
  `The turn ${outcome.kind === "failed" ? "" : "was "}${describeOutcome(outcome)}`;
