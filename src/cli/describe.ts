import type { Question } from "../../machines/session/events.js";
import type { Outcome } from "../../machines/session/outcome.js";
import { partsOf, type QuestionPart, revealed } from "../../machines/session/question-parts.js";

/** The marks of the parts that usually fit on a line. */
const MARKS: Partial<Record<QuestionPart["name"], string>> = { command: "$ ", directory: "in ", files: "" };

/** A bar begins each line of a block, so that none can pass for Holdfast's own. */
function describePart({ name, text }: QuestionPart): string {
  const mark = MARKS[name];
  if (mark !== undefined && !text.includes("\n")) return `\n  ${mark}${text}`;
  return `\n  ${name}:\n  │ ${text.replaceAll("\n", "\n  │ ")}`;
}

const describeTitle = ({ title }: Question) => revealed(title).replaceAll("\n", "\\n");

/** Nothing is cut short: the person approves exactly this. */
export function describeQuestion(question: Question): string {
  const isTitle = ({ name, text }: QuestionPart) => name === "command" && text === describeTitle(question);
  const parts = partsOf(question).filter((part) => !isTitle(part));
  return describeTitle(question) + parts.map(describePart).join("");
}

/** For a prompt below a description so long that its start may have left the screen. */
export function describeLength(question: Question, { rows = 24, columns = 80 } = {}): string {
  const height = (line: string) => Math.ceil((line.length + 1) / (columns || 80));
  const lines = describeQuestion(question)
    .split("\n")
    .reduce((sum, line) => sum + height(line), 0);
  return lines < (rows || 24) - 2 ? "" : `The request takes ${lines} lines; scroll up for its start. `;
}

export function describeOutcome(outcome: Outcome): string {
  const forced = outcome.forced ? " (the agent did not stop when asked, so its process was ended)" : "";
  switch (outcome.kind) {
    case "completed":
      return "completed";
    case "cancelled":
      return `cancelled${outcome.reason === "cancel" ? "" : ` by ${outcome.reason}`}${forced}`;
    case "failed":
      return `failed (${outcome.reason}): ${outcome.message}${forced}`;
    case "interrupted":
      return `interrupted: ${outcome.message}`;
    case "deferred":
      return "deferred: the daemon shut down; the turn is stored, and goes on at its next start";
  }
}
