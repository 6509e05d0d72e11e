import { z } from "zod";
import { Usage } from "../agent/content.js";
import { Worktree } from "../workspace/worktree.js";

export const RunOutcome = z.enum(["completed", "review", "failed", "timed_out", "interrupted", "cancelled", "skipped"]);
export type RunOutcome = z.output<typeof RunOutcome>;

/** One occurrence, whether it ran or not. */
export const RunRecord = z.object({
  schedule: z.string(),
  id: z.string(),
  /** Orders a schedule's runs. */
  seq: z.number(),
  state: z.enum(["pending", "running", "ended"]),
  dueAt: z.number(),
  /** Asked for by hand. */
  manual: z.boolean().optional(),
  /** After a long outage, one record also stands for every earlier occurrence from this time on. */
  missedSince: z.number().optional(),
  startedAt: z.number().optional(),
  /** Once the host has slept during the run: its start, moved on so that the deadline leaves the sleep out. */
  countsFrom: z.number().optional(),
  endedAt: z.number().optional(),
  /** Milliseconds from start to end. */
  duration: z.number().optional(),

  target: z.enum(["worker", "session", "workflow"]).optional(),
  /** The id of its workflow's run. It is on disk before that is started. */
  workflowRun: z.string().optional(),
  session: z.string().optional(),
  /** On disk before the prompt is sent. */
  sessionId: z.string().optional(),
  turn: z.string().optional(),
  /** A worker's, for `adopt`. */
  conversation: z.string().optional(),
  /** Its worker's. Once the run has ended, only one that was kept. Only format 1 has `source` and `made` here. */
  worktree: Worktree.partial({ source: true }).optional(),

  outcome: RunOutcome.optional(),
  /** A stable word for why it did not complete. `message` says it in a sentence. */
  reason: z.string().optional(),
  message: z.string().optional(),
  output: z.string().optional(),
  usage: Usage.optional(),
  refused: z.array(z.string()).optional(),
  /** How its result hook failed. That is apart from the outcome. */
  hookError: z.string().optional(),
  /** For each chat, its notice in the platform's outbox, or why there is none. */
  notices: z.array(z.object({ platform: z.string(), key: z.string(), error: z.string().optional() })).optional(),
});
export type RunRecord = z.output<typeof RunRecord>;

export type RunChange = Partial<RunRecord>;

/** What a schedule has to remember. It changes in the same commit as the runs that it accounts for. */
export const Standing = z.object({
  /** The zone in force: the definition's, else the host's when the trigger was set. */
  timezone: z.string(),
  /** When the trigger was set. */
  since: z.number(),
  /** Every occurrence up to this time is accounted for. */
  cursor: z.number(),
  /** The first occurrence after the cursor. Without one, the schedule is finished. */
  nextAt: z.number().optional(),
  paused: z.enum(["by_hand", "failures"]).optional(),
  /** In a row. */
  failures: z.number(),
  /** After repeated failures, occurrences before this time are skipped. */
  restUntil: z.number().optional(),
  /** The session that it prompts, unless that is a declared one. */
  sessionId: z.string().optional(),
  /** The `NEED:` lines of a heartbeat's last reply, each with the number of replies in a row that had it. */
  needs: z.array(z.tuple([z.string(), z.number()])).optional(),
  last: RunRecord.pick({ id: true, outcome: true, message: true, endedAt: true }).optional(),
});
export type Standing = z.output<typeof Standing>;
