import { clip } from "../chat/split.js";
import { formatDuration } from "../values.js";
import type { RunRecord } from "./records.js";

const LONGEST_DETAIL = 1500;

/** An indented block is literal in Markdown, whatever an agent or a command wrote. */
const literal = (text: string) => `\n\n${clip(text, LONGEST_DETAIL).replace(/^/gm, "    ")}`;

type ToldRun = Pick<RunRecord, "id" | "workflow" | "state" | "error" | "output" | "countsFrom" | "starter">;

/** What a person is told of a run, in Markdown. One that was done within `quick` may well have been watched. */
export function noticeOf(run: ToldRun, now: number, quick: number): string | undefined {
  const { id, workflow, state, error, output, countsFrom } = run;
  const subject = `The run \`${id}\` of \`${workflow}\``;
  const cause = literal(error?.message ?? "");
  if (state === "parked") return `⚠️ ${subject} is parked.${cause}`;
  if (state === "failed")
    return `❌ ${subject} failed. \`${run.starter?.kind === "chat" ? "" : "holdfast "}workflow retry ${id}\` takes it on from there.${cause}`;
  if (state === "cancelled" && run.starter?.kind === "chat") return `⏹ ${subject} was cancelled.`;
  if (state !== "done" || now - countsFrom < quick) return undefined;
  const result =
    output === undefined ? "" : literal(typeof output === "string" ? output : JSON.stringify(output, null, 2));
  return `✅ ${subject} is done, after ${formatDuration(now - countsFrom)}.${result}`;
}
