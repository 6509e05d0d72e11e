import type { Answer, Question } from "../session/events.js";
import type { Outcome } from "../session/outcome.js";
import { COMMANDS, type Intent } from "./routing.js";
import { clip, codeBlock, literal, splitMarkdown } from "./split.js";

/** Characters. More would flood a chat for minutes. */
export const LONGEST_REPLY = 200_000;
const LONGEST_DIFF = 6000;
/** What could make a command look like another. */
const INVISIBLE = /(?![\n\t])[\p{Cc}\p{Bidi_Control}\u200b\ufeff]/gu;

export function helpText(prefix: string): string {
  const lines = Object.entries(COMMANDS).map(([command, meaning]) => {
    const [, argument, rest = meaning] = /^([A-Z]+): (.*)/.exec(meaning) ?? [];
    return `- \`${prefix}${command}${argument ? ` ${argument}` : ""}\`: ${rest}`;
  });
  return `Write to prompt the agent. Begin with \`NAME:\` to address another session.\n\n${lines.join("\n")}`;
}

/** Appends a remark outside any fence that the text left open. */
function remark(text: string, note: string): string {
  return [...splitMarkdown(text, text.length + 100), note].join("\n\n");
}

/** What the agent said, as far as a chat can take it. */
export function answerOf({ text }: Outcome, session: string): string {
  if (text.length <= LONGEST_REPLY) return text.trim() ? text : "";
  const where = `The answer has ${text.length} characters; \`holdfast log ${session}\` shows all of it.`;
  return remark(clip(text, LONGEST_REPLY), where);
}

export const CANCELLED = "⏹ Cancelled.";

export function cancelledText(answer: string, forced: boolean | undefined): string {
  return remark(answer, forced ? `${CANCELLED} The agent did not stop when asked, so it was ended.` : CANCELLED);
}

export const warning = (what: string, cause: string): string => `⚠️ ${what}: ${clip(cause, 1500)}`;

/** The end of what has been said so far, and what the agent is doing. */
export function previewText(text: string, tool: string | undefined, limit: number, measure?: (part: string) => number) {
  const status = tool ? `⚙️ ${literal(tool, Math.min(80, limit / 4))}` : "…";
  const parts = splitMarkdown(text, limit - 2 * status.length - 10, measure);
  const preview = [...(parts.length > 1 ? ["…"] : []), ...parts.slice(-1), status].join("\n\n");
  return splitMarkdown(preview, limit, measure).at(-1) ?? status;
}

/** The command is always shown whole, since it is what a person approves. */
export function questionText(session: string, { title, command, paths = [], diff }: Question): string {
  const isShort = title.length <= 200 && !/[\n`]/.test(title);
  return [
    `🔐 ${literal(session)} asks for permission:`,
    title !== command && (isShort ? literal(title) : codeBlock(title)),
    command && codeBlock(command, "sh"),
    paths.length > 0 && codeBlock(paths.join("\n")),
    diff && codeBlock(clip(diff, LONGEST_DIFF), "diff"),
    diff && diff.length > LONGEST_DIFF && `The diff has ${diff.length - LONGEST_DIFF} more characters.`,
  ]
    .filter(Boolean)
    .join("\n\n")
    .replaceAll("\r\n", "\n")
    .replace(INVISIBLE, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

const ANSWERS: Record<Answer, string> = {
  allowed: "✅ Allowed",
  denied: "🚫 Denied",
  expired: "⌛ Expired",
  withdrawn: "⌛ No longer asked",
};

export const settledText = ({ title, command }: Question, answer: Answer): string =>
  `${ANSWERS[answer]}: ${literal(command ?? title, 300)}`;

export const undeclared = (name: string, declared: readonly string[]): string =>
  `No session ${literal(name)} is declared. There are: ${declared.map((each) => literal(each)).join(", ") || "none"}.`;

export const outOfReach = (name: string): string =>
  `The session ${literal(name)} exists, but a chat can use only declared sessions. To reach it from here, declare it under \`sessions\` in the configuration, with its agent and \`cwd\`, and reload.`;

export const relocatedText = (from: string, to: string): string =>
  `This chat's session now works in ${literal(to)}, and keeps its history. In ${literal(from)}, its agent had Holdfast's own files within reach. What it wrote there has not been moved.`;

export const replacedText = (earlier: string): string =>
  `The agent or directory for this chat has changed, so a new session begins. The earlier one is kept as ${literal(earlier)}.`;

export const waitingText = ({ command }: Intent): string =>
  `⏳ \`${command}\` waits for the prompts before it. \`stop\` cancels the one that runs.`;

export const EXPIRED = "That question has expired or was answered already. This answer changed nothing.";

export const rerunNote = (turn: string): string =>
  `[A restart interrupted your work on this message (turn ${turn}). Check what was done before repeating any step.]`;
