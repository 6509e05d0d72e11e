import type { TurnEntry, Work } from "../../actors/session/api.js";
import type { ContentBlock, Prompt, Usage } from "../../machines/agent/content.js";
import { describeSize } from "../../machines/files/size.js";
import { nameInUri } from "../../machines/files/uri.js";
import { describeAnswer } from "../../machines/session/answer-text.js";
import { describeOutcome } from "../../machines/session/outcome-wording.js";
import { shortId } from "../../machines/session/short-id.js";
import { clip, inertLine, localTime } from "./output.js";

const LONGEST_TITLE = 200;
/** A call that never ended keeps the mark of one under way. */
const TOOL_MARKS = { pending: "…", in_progress: "…", completed: "✓", failed: "✗" };

export const describeTool = ({ status, title, parent }: Work["tools"][number]) =>
  `${parent ? "  " : ""}${TOOL_MARKS[status]} ${inertLine(clip(title, LONGEST_TITLE))}`;

export const describeFile = ({ path, size }: Work["files"][number]) =>
  `File: ${inertLine(path)} (${describeSize(size)})`;

function describeBlock(block: ContentBlock): string {
  if (block.type === "text") return block.text;
  const uri = block.type === "resource" ? block.resource.uri : block.type === "resource_link" ? block.uri : "";
  return `[${inertLine(nameInUri(uri) || block.type)}]`;
}

export const describePrompt = (prompt: Prompt) =>
  typeof prompt === "string" ? prompt : prompt.map(describeBlock).join("\n");

function describeUsage({ inputTokens = 0, outputTokens = 0, totalTokens, cost }: Usage): string[] {
  const tokens = totalTokens ?? inputTokens + outputTokens;
  const amount = cost?.amount.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 6 });
  return [
    tokens > 0 ? `${tokens.toLocaleString("en")} tokens` : "",
    cost ? `${amount} ${inertLine(cost.currency)}` : "",
  ];
}

/** Empty if the agent reported nothing. */
export function describeUsed(outcome: TurnEntry["outcome"]): string {
  const usage = describeUsage(outcome?.usage ?? {}).filter(Boolean);
  return usage.length > 0 ? `Used: ${usage.join(", ")}` : "";
}

/** A turn's heading, which ends in `remark`, and its prompt. */
export function describeStart({ id, prompt, acceptedAt }: TurnEntry, remark: string): string {
  const asked = describePrompt(prompt);
  const heading = `── ${localTime(acceptedAt)}  ${shortId(id)}  ${remark}`;
  return asked ? `${heading}\n> ${asked.trimEnd().replaceAll("\n", "\n> ")}` : heading;
}

/** One turn of `holdfast log`: how it ended, the prompt, what it did and cost, and the reply. */
export function describeTurn(entry: TurnEntry): string {
  const { mode, outcome, answers = [], work } = entry;
  const end = mode === "activity" ? "said unprompted" : outcome ? describeOutcome(outcome) : "not ended yet";
  const subjects = new Set(answers.map(({ subject }) => subject));
  const refusedUnasked = (outcome?.refused ?? []).filter((subject) => !subjects.has(subject));
  const lines = [
    describeStart(entry, end),
    ...(work?.tools ?? []).map(describeTool),
    ...answers.map((answered) => `? ${inertLine(answered.subject)}: ${inertLine(describeAnswer(answered))}`),
    ...refusedUnasked.map((subject) => `? ${inertLine(subject)}: refused by the session's access`),
    ...(work?.edited ?? []).map((path) => `Edited: ${inertLine(path)}`),
    ...(work?.files ?? []).map(describeFile),
    describeUsed(outcome),
  ];
  return `${[...lines, outcome?.text.trimEnd()].filter(Boolean).join("\n")}\n`;
}
