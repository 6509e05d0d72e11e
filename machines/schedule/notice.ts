import { clip, codeBlock, literal } from "../chat/split.js";
import { formatDuration } from "../values.js";
import { needsToTell } from "./heartbeat.js";
import type { Definition } from "./options.js";
import type { RunOutcome, RunRecord, Standing } from "./records.js";

const MOST_REFUSALS = 20;
const LONGEST_MESSAGE = 3000;

const HEADLINES: Record<Exclude<RunOutcome, "skipped">, [sign: string, words: string]> = {
  completed: ["✅", "completed"],
  review: ["🔍", "needs a review"],
  failed: ["⚠️", "failed"],
  timed_out: ["⚠️", "timed out"],
  interrupted: ["⚠️", "was interrupted"],
  cancelled: ["⏹", "was cancelled"],
};

/** What a schedule's chat is told about an ended run, in Markdown. Empty if there is nothing to tell. */
export function noticeOf(run: RunRecord, definition: Definition, before: Standing, after: Standing): string {
  const { schedule, outcome, message, duration = 0, worktree, output, hookError } = run;
  if (!outcome || outcome === "skipped") return "";
  const refused = [...new Set(run.refused)];
  const shown = refused.slice(0, MOST_REFUSALS).map((subject) => literal(subject));
  const more = refused.length > MOST_REFUSALS ? `, and ${refused.length - MOST_REFUSALS} more` : "";
  const refusals = refused.length > 0 && `Refused: ${shown.join(", ")}${more}`;
  const hookTrouble = hookError && codeBlock(clip(hookError, LONGEST_MESSAGE));

  if (definition.heartbeat && outcome === "completed") {
    const needs = needsToTell(after.needs);
    return needs.length > 0 ? paragraphs(`Heartbeat ${literal(schedule)}:`, refusals, hookTrouble, ...needs) : "";
  }
  const [sign, words] = HEADLINES[outcome];
  return paragraphs(
    `${sign} ${literal(schedule)} ${words} after ${formatDuration(duration)}.`,
    message && codeBlock(clip(message, LONGEST_MESSAGE)),
    after.paused !== before.paused &&
      `🚨 It has failed ${after.failures} times in a row, so it is paused. Remove the cause, then run \`holdfast schedule play ${schedule}\`.`,
    refusals,
    hookTrouble,
    worktree && keptText(worktree, run.session),
    // Last, so that a fence that the agent left open hides nothing.
    run.workflowRun ? output && codeBlock(output) : output?.trim(),
  );
}

/** It names the branch only if merging that brings something. */
function keptText({ path, branch, kept }: NonNullable<RunRecord["worktree"]>, session = "") {
  const command = (verb: string) => literal(`holdfast ${verb} ${session}`, 200);
  if (kept?.hasCommits)
    return `Its changes are committed on the branch ${literal(branch, 300)}, and kept in ${literal(path, 1000)}. Review them with ${command("diff")}, then use ${command("merge")} or ${command("discard")}.`;
  const holds = kept ? `, since it has ${literal(kept.holds, 1000)}` : "";
  return `Its worktree is kept in ${literal(path, 1000)}${holds}. To remove it, use ${command("discard")}.`;
}

const paragraphs = (...parts: (string | false | undefined)[]) => parts.filter(Boolean).join("\n\n");
