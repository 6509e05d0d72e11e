import { clip } from "../chat/split.js";
import type { SessionEvent } from "../session/events.js";
import type { Outcome } from "../session/outcome.js";
import { backoffDelay } from "../supervisor/backoff.js";
import { formatDuration } from "../values.js";
import { countNeeds } from "./heartbeat.js";
import type { Definition } from "./options.js";
import type { RunChange, RunRecord, Standing } from "./records.js";

/** Characters of a reply that the history keeps. The session's turn has all of it. */
export const LONGEST_OUTPUT = 100_000;
const CHANGES = ["edit", "delete", "move"];
const LONGEST_REST = 6 * 3_600_000;

const SKIPS = {
  missed: "Holdfast was stopped or asleep at that time.",
  past: "Its time had passed when the schedule was defined.",
  overlap: "The run before it had not ended.",
  slowed: "The schedule is slowed down after failing repeatedly.",
  paused: "The schedule was paused while this run waited.",
  removed: "The schedule was removed while this run waited.",
  busy: "The session was busy.",
  quiet: "No session was waiting.",
};
export type SkipReason = keyof typeof SKIPS;

export const skippedFor = (reason: SkipReason): RunChange => ({ outcome: "skipped", reason, message: SKIPS[reason] });

export const skip = (run: RunRecord, reason: SkipReason, now: number): RunRecord => ({
  ...run,
  ...skippedFor(reason),
  state: "ended",
  endedAt: now,
});

/** Why the newest due occurrence does not run, if it does not. */
export function objectionTo(dueAt: number, definition: Definition, standing: Standing, now: number) {
  if (dueAt < standing.since - definition.grace) return "past";
  if (definition.missed === "skip" && now - dueAt > definition.grace) return "missed";
  return now < (standing.restUntil ?? 0) ? "slowed" : undefined;
}

/** What a run that has begun has left of its deadline. */
export const timeLeftOf = ({ startedAt, countsFrom = startedAt }: RunRecord, deadline: number, now: number) =>
  Math.max(0, deadline - Math.max(0, now - (countsFrom ?? now)));

export type StopCause = "cancel" | "deadline";

export const stoppedBy = (cause: StopCause, deadline: number): RunChange =>
  cause === "deadline"
    ? { outcome: "timed_out", reason: "deadline", message: `It had not ended after ${formatDuration(deadline)}.` }
    : { outcome: "cancelled", reason: "cancel", message: undefined };

export function resultOf(outcome: Exclude<Outcome, { kind: "deferred" }>): RunChange {
  const { kind, text, usage, refused } = outcome;
  const isSpent = kind === "cancelled" && outcome.reason === "budget";
  return {
    outcome: kind,
    reason: "reason" in outcome ? outcome.reason : undefined,
    message: "message" in outcome ? outcome.message : undefined,
    // Unlike a cancel, nobody knows of it.
    ...(isSpent && {
      outcome: "failed",
      reason: "budget_spent",
      message: "The run's budget was spent before it had finished.",
    }),
    output: clip(text, LONGEST_OUTPUT),
    usage,
    refused,
  };
}

/**
 * The changes that a read-only agent stopped by itself. Some never ask, and only report a tool call that failed.
 * A failed command proves nothing, since one that was admitted can fail too.
 */
export async function blockedChanges(turn: AsyncIterable<SessionEvent>): Promise<string[]> {
  const failed = new Set<string>();
  const blocked: string[] = [];
  let asked = 0;
  for await (const event of turn) {
    if (event.type === "notice" && event.code === "refused") asked++;
    if (event.type !== "tool" || event.status !== "failed" || failed.has(event.id)) continue;
    failed.add(event.id);
    // A request that was refused is listed already, and its call then fails.
    if (asked > 0) asked--;
    else if (CHANGES.includes(event.kind))
      blocked.push(clip([event.title, event.output].filter(Boolean).join(": "), 300));
  }
  return blocked;
}

export const isFailure = ({ outcome }: RunRecord) =>
  outcome === "failed" || outcome === "timed_out" || outcome === "interrupted";

/** What a run's end means for its schedule. One failure changes nothing; more slow it down, and then pause it. */
export function standingAfter(standing: Standing, definition: Definition, run: RunRecord): Standing {
  if (run.outcome === "skipped") return run.reason === "quiet" ? { ...standing, needs: undefined } : standing;
  const { id, outcome, message, endedAt = 0 } = run;
  const noted = { ...standing, last: { id, outcome, message, endedAt } };
  if (outcome === "cancelled") return noted;
  if (!isFailure(run)) {
    const needs = definition.heartbeat ? countNeeds(standing.needs, run.output) : undefined;
    return { ...noted, failures: 0, restUntil: undefined, needs };
  }
  const failures = standing.failures + 1;
  const { slowDown, pauseAfter } = definition;
  const policy = { initial: slowDown, max: Math.max(slowDown, LONGEST_REST), jitter: 0, stable: 0 };
  return {
    ...noted,
    failures,
    restUntil: failures > 1 && slowDown > 0 ? endedAt + backoffDelay(policy, failures - 1) : undefined,
    paused: standing.paused ?? (pauseAfter > 0 && failures >= pauseAfter ? "failures" : undefined),
  };
}
