import type { Need, SessionSummary } from "./status.js";

// No imports of code, so that a command can sort without loading any schema.
const RANKS: Record<Need, number> = { permission: 0, question: 0, blocked: 1, parked: 1, quiet: 2, failed: 3 };

type Ranked = Pick<SessionSummary, "name" | "needs">;

const rankOf = ({ needs }: Ranked) => (needs ? RANKS[needs] : 4);

/** Sorts those that need a person first, the most pressing at the top, and otherwise by name. */
export const byUrgency = (a: Ranked, b: Ranked): number =>
  rankOf(a) - rankOf(b) || (a.name < b.name ? -1 : Number(a.name > b.name));

const WORDS: Partial<Record<Need, string>> = {
  permission: "asks for permission",
  question: "asks a question",
  quiet: "has gone quiet",
};

/** The state, and what it does not say of the need, as in "running, asks for permission". */
export function describeState({
  state,
  needs,
  lastTurn,
}: Pick<SessionSummary, "state" | "needs" | "lastTurn">): string {
  const ending = lastTurn?.outcome === "interrupted" ? "its last turn was interrupted" : "its last turn failed";
  const need = needs === "failed" ? ending : needs && WORDS[needs];
  return need ? `${state}, ${need}` : state;
}
