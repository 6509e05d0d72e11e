import { formatDuration } from "../values.js";
import type { Definition } from "./options.js";
import type { RunRecord, Standing } from "./records.js";
import { timeLeftOf } from "./rules.js";

/** `parked` means that the schedule's own actor is down, or that its record is damaged. */
export type ScheduleState = "waiting" | "running" | "paused" | "finished" | "parked";

export interface ScheduleStatus {
  name: string;
  state: ScheduleState;
  /** Its trigger is held. That can be so while a run is under way. */
  paused?: true | undefined;
  /** Whether it comes from the configuration. */
  declared: boolean;
  /** Missing, like the fields down to `timezone`, only in a damaged record. It never holds `mcpServers`. */
  definition?: Definition | undefined;
  /** The trigger, in words. */
  when?: string | undefined;
  /** Where its prompt goes, in words. */
  target?: string | undefined;
  timezone?: string | undefined;
  next: { at: number; words: string }[];
  /** The ids of the run that is under way, and of the one that waits behind it. */
  running?: string | undefined;
  queued?: string | undefined;
  /** The latest run that was not skipped. */
  last?: Standing["last"];
  /** In a row. */
  failures: number;
  /** One sentence: what it waits for, and what happens next. */
  explanation: string;
}

export function describeTarget({
  workflow,
  session,
  heartbeat,
  worktree,
  cwd,
  access = "read-only",
}: Definition): string {
  if (workflow) return `workflow ${workflow} in ${cwd}`;
  if (session) return `${heartbeat ? "heartbeat of" : "session"} ${session}`;
  return `new worker (${access}) in ${worktree ? "a worktree of " : ""}${cwd}`;
}

export function explainSchedule(
  { name, state, next, queued }: Omit<ScheduleStatus, "explanation">,
  facts: { standing: Standing; deadline: number; current: RunRecord | undefined },
  now: number,
): string {
  const { standing, deadline, current } = facts;
  const { failures, paused, restUntil = 0 } = standing;
  const held = paused ? ` It is paused, so no further run is due until \`holdfast schedule play ${name}\`.` : "";
  if (current?.outcome === "cancelled" || current?.outcome === "timed_out")
    return `${name} is running: its run is being stopped.${held}`;
  if (current) {
    const spent = now - (current.startedAt ?? now);
    const behind = queued ? ", with another queued" : "";
    return `${name} is running: its run began ${formatDuration(spent)} ago${behind}; in ${formatDuration(timeLeftOf(current, deadline, now))} it is stopped.${held}`;
  }
  if (state === "finished") return `${name} is finished: its trigger has no further time.`;
  if (paused) {
    const cause = paused === "failures" ? ` after ${failures} failures in a row` : "";
    return `${name} is paused${cause}: it waits for \`holdfast schedule play ${name}\`.`;
  }
  const rest = `; after ${failures} failures in a row, it skips what is due in the next ${formatDuration(restUntil - now)}`;
  return `${name} is waiting: it is next due ${next[0]?.words}${restUntil > now ? rest : ""}.`;
}
