import { describeField, describeInput, stepsOf } from "../../machines/session/form-text.js";
import { choicesOf } from "../../machines/session/permission-options.js";
import type { FormQuestion, OpenQuestion, Question } from "../../machines/session/question-events.js";
import { partsOf, type QuestionPart, revealed, revealedLine } from "../../machines/session/question-parts.js";
import type { SessionStatus } from "../../machines/session/status.js";
import { shellWord } from "./output.js";

/** The marks of the parts that usually fit on a line. */
const MARKS: Partial<Record<QuestionPart["name"], string>> = { command: "$ ", directory: "in ", files: "" };

/** A bar begins each line of a block, so that none can pass for Holdfast's own. */
export function describePart({ name, text }: QuestionPart): string {
  const mark = MARKS[name];
  if (mark !== undefined && !text.includes("\n")) return `\n  ${mark}${text}`;
  return `\n  ${name}:\n  │ ${text.replaceAll("\n", "\n  │ ")}`;
}

const describeTitle = ({ title }: Question) => revealedLine(title);

function describeForm({ message, url, fields }: FormQuestion): string {
  const steps = stepsOf(fields).flatMap((field) => [
    `${revealedLine(field.name)} (${describeInput(field)})`,
    ...describeField(field).map((line) => `│ ${line}`),
  ]);
  return [revealed(message).replaceAll("\n", "\n  │ "), ...(url ? [revealedLine(url)] : []), ...steps].join("\n  ");
}

/** Nothing is cut short: the person approves exactly this. */
export function describeQuestion(question: OpenQuestion): string {
  if ("fields" in question) return describeForm(question);
  const isTitle = ({ name, text }: QuestionPart) => name === "command" && text === describeTitle(question);
  const parts = partsOf(question).filter((part) => !isTitle(part));
  return describeTitle(question) + parts.map(describePart).join("");
}

/** The commands that answer a question of the session `name`. */
export function describeAnswering(name: string, question: OpenQuestion): string {
  const words = `${shellWord(name)} ${shellWord(question.id)}`;
  if ("fields" in question) {
    const values = ["", " TEXT"][stepsOf(question.fields).length] ?? " FIELD=VALUE…";
    return `Answer with: holdfast answer ${words}${values}\nDecline with: holdfast deny ${words}`;
  }
  const flags = choicesOf(question).flatMap(({ label, type, option, remember }) => {
    const flag = option === undefined ? remember && "--remember" : `--option ${shellWord(option)}`;
    return flag ? `\n  ${revealedLine(`${type} ${flag}: ${label}`)}` : [];
  });
  return `Answer with: holdfast approve|deny ${words}${flags.join("")}\n  deny --reason TEXT: Tell the agent why`;
}

export function describeQuestions(status: Pick<SessionStatus, "name" | "questions" | "childQuestions">): string[] {
  const { name, questions, childQuestions = [] } = status;
  const describe = (asker: string, session: string, question: OpenQuestion) =>
    `\n${asker} asks: ${describeQuestion(question)}\n${describeAnswering(session, question)}`;
  return [
    ...questions.map((question) => describe("It", name, question)),
    ...childQuestions.map((question) => describe(question.session, question.session, question)),
  ];
}

/** For a prompt below a description so long that its start may have left the screen. */
export function describeLength(question: Question, { rows = 24, columns = 80 } = {}): string {
  const height = (line: string) => Math.ceil((line.length + 1) / (columns || 80));
  const lines = describeQuestion(question)
    .split("\n")
    .reduce((sum, line) => sum + height(line), 0);
  return lines < (rows || 24) - 2 ? "" : `The request takes ${lines} lines; scroll up for its start. `;
}
