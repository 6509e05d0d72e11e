import { eventOf } from "./question-events.js";
import type { Need, SessionView } from "./status.js";

type Facts = Pick<SessionView, "state" | "questions" | "wait" | "lastTurn">;

/** When a running turn will count as quiet, unless its agent shows progress first. `quiet` is `timeouts.quiet`. */
export const quietAt = ({ wait }: Pick<Facts, "wait">, quiet: number): number | undefined =>
  wait?.on === "thinking" || wait?.on === "tool" ? wait.since + quiet : undefined;

/** The one rule for whether a session wants a person. */
export function needOf(view: Facts, now: number, quiet: number): Need | undefined {
  const { state, questions, lastTurn } = view;
  if (state === "closed") return undefined;
  if (questions[0]) return eventOf(questions[0]).type;
  if (state === "blocked" || state === "parked") return state;
  if (state === "running" || state === "cancelling")
    return now >= (quietAt(view, quiet) ?? Number.POSITIVE_INFINITY) ? "quiet" : undefined;
  return lastTurn?.outcome === "failed" || lastTurn?.outcome === "interrupted" ? "failed" : undefined;
}
