import type { Answer, Question, SessionEvent } from "../session/events.js";
import type { Outcome } from "../session/outcome.js";
import { partsOf, type QuestionPart, revealed } from "../session/question-parts.js";
import type { SessionStatus } from "../session/status.js";
import { COMMANDS, type Intent } from "./routing.js";
import { clip, codeBlock, literal, splitMarkdown } from "./split.js";

/** Characters. More would flood a chat for minutes. */
export const LONGEST_REPLY = 200_000;

export function commandList(prefix: string, commands: Record<string, string>): string {
  const lines = Object.entries(commands).map(([command, meaning]) => {
    const [, argument, rest = meaning] = /^([A-Z ]+): (.*)/.exec(meaning) ?? [];
    return `- \`${prefix}${command}${argument ? ` ${argument}` : ""}\`: ${rest}`;
  });
  return lines.join("\n");
}

export const helpText = (prefix: string): string =>
  `Write to prompt the agent. Begin with \`NAME:\` to address another session.\n\n${commandList(prefix, COMMANDS)}`;

/** Appends a remark outside any fence that the text left open. */
function remark(text: string, note: string): string {
  return [...splitMarkdown(text, text.length + 100), note].join("\n\n");
}

/** What the agent said, as far as a chat can take it. */
export function answerOf({ text }: Pick<Outcome, "text">, session: string): string {
  if (text.length <= LONGEST_REPLY) return text.trim() ? text : "";
  const where = `The answer has ${text.length} characters; \`holdfast log ${session}\` shows all of it.`;
  return remark(clip(text, LONGEST_REPLY), where);
}

export const CANCELLED = "⏹ Cancelled.";

export function cancelledText(answer: string, forced: boolean | undefined): string {
  return remark(answer, forced ? `${CANCELLED} The agent did not stop when asked, so it was ended.` : CANCELLED);
}

export const warning = (what: string, cause: string): string => `⚠️ ${what}: ${clip(cause, 1500)}`;

/** Nothing for a notice that a chat does not need. */
export const noticeText = ({ code, session, message }: SessionEvent & { type: "notice" }): string | undefined =>
  ["blocked", "conversation_lost", "agent_warning", "file_left_out", "workspace"].includes(code)
    ? warning(session, message)
    : undefined;

/** The end of what has been said so far, and what the agent is doing. */
export function previewText(text: string, tool: string | undefined, limit: number, measure?: (part: string) => number) {
  const status = tool ? `⚙️ ${literal(tool, Math.min(80, limit / 4))}` : "…";
  const parts = splitMarkdown(text, limit - 2 * status.length - 10, measure);
  const preview = [...(parts.length > 1 ? ["…"] : []), ...parts.slice(-1), status].join("\n\n");
  return splitMarkdown(preview, limit, measure).at(-1) ?? status;
}

const LANGUAGES: Partial<Record<QuestionPart["name"], string>> = { command: "sh", input: "json", diff: "diff" };
const CAPTIONS: Partial<Record<QuestionPart["name"], string>> = { directory: "In the directory:", input: "With:" };

/** A longer run of backticks would need a fence that cannot be carried from one message into the next. */
export const verbatim = (text: string, language?: string) =>
  codeBlock(text.replace(/(`{18})`/g, "$1\\u0060"), language);

/** The whole question, or nothing if it is too long for a chat. */
export function questionText(session: string, question: Question): string | undefined {
  const title = revealed(question.title.replaceAll("\r\n", "\n"));
  const isShort = title.length <= 200 && !/[\n`]/.test(title);
  const text = [
    `🔐 ${literal(session)} asks for permission:`,
    question.title !== question.command && (isShort ? literal(title) : verbatim(title)),
    ...partsOf(question).flatMap(({ name, text }) => [CAPTIONS[name], verbatim(text, LANGUAGES[name])]),
  ]
    .filter(Boolean)
    .join("\n\n");
  return text.length <= LONGEST_REPLY ? text : undefined;
}

export const tooLongToAllow = (session: string): string =>
  `🔐 ${literal(session)} asks for more than a chat can show, so it cannot be allowed here. ${literal(`holdfast status ${session}`)} shows all of it.`;

const ANSWERS: Record<Answer, string> = {
  allowed: "✅ Allowed",
  answered: "✅ Answered",
  denied: "🚫 Denied",
  expired: "⌛ Expired",
  withdrawn: "⌛ No longer asked",
};

export const settledText = (subject: string, answer: Answer, choice?: string): string =>
  `${ANSWERS[answer]}: ${[subject, choice].flatMap((text) => (text ? literal(revealed(text), 300) : [])).join(" → ")}`;

/** Nothing if the session remembers nothing. */
export const rememberedText = ({ remembered = [] }: Pick<SessionStatus, "remembered">): string =>
  remembered
    .map(({ id, subject }) => `\n- Allowed for this session, as \`${id}\`: ${literal(revealed(subject))}`)
    .join("");

export const undeclared = (name: string, declared: readonly string[]): string =>
  `No session ${literal(name)} is declared. There are: ${declared.map((each) => literal(each)).join(", ") || "none"}.`;

export const outOfReach = (name: string): string =>
  `The session ${literal(name)} exists, but a chat can use only declared sessions. To reach it from here, declare it under \`sessions\` in the configuration, with its agent and \`cwd\`, or add your id to the platform's \`owners\`, and reload.`;

export const onlyForOwners = (name: string): string =>
  `Only an owner can use the session ${literal(name)}. \`use\` without a name takes this chat to its own.`;

export const noSession = (name: string): string =>
  `There is no open session ${literal(name)}. \`sessions\` lists them, and \`use\` switches.`;

export const relocatedText = (from: string, to: string, startsAfresh: boolean): string =>
  `This chat's session now works in ${literal(to)}, and keeps its history. In ${literal(from)}, its agent had Holdfast's own files within reach. What it wrote there has not been moved.${startsAfresh ? " This agent cannot take a conversation to another directory, so it starts a fresh one; `holdfast log` has the earlier turns." : ""}`;

export const replacedText = (earlier: string): string =>
  `The agent or directory for this chat has changed, so a new session begins. The earlier one is kept as ${literal(earlier)}.`;

export const waitingText = ({ command }: Intent): string =>
  `⏳ \`${command}\` waits for the prompts before it. \`stop\` cancels the one that runs.`;

export const FOR_OWNERS = "Only an owner may answer for that session. This answer changed nothing.";

export const EXPIRED = "That question has expired or was answered already. This answer changed nothing.";

export const rerunNote = (turn: string): string =>
  `[A restart interrupted your work on this message (turn ${turn}). Check what was done before repeating any step.]`;
