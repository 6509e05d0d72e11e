import { isForm } from "../agent/form.js";
import { clip, codeBlock, literal } from "../chat/split.js";
import { answerOf } from "../chat/wording.js";
import type { Outcome } from "../session/outcome.js";
import { type OpenQuestion, subjectOf } from "../session/question-events.js";
import { revealed, revealedLine } from "../session/question-parts.js";
import { formatDuration } from "../values.js";

/** What `notify.command` is given. `title` and `text` are short, plain and free of control characters. */
export interface Alert {
  type: "permission" | "question" | "outcome" | "notice";
  title: string;
  text: string;
  session?: string | undefined;
  turn?: string | undefined;
  /** The question's id. */
  question?: string | undefined;
  outcome?: Outcome["kind"] | undefined;
}

const LONGEST_ALERT = 500;
const LONGEST_MESSAGE = 1500;
const MOST_REFUSALS = 5;

const short = (text: string) => clip(revealed(clip(text.trim(), LONGEST_ALERT)), LONGEST_ALERT);

export const noticeAlert = (text: string, session?: string): Alert => ({
  type: "notice",
  title: session ?? "Holdfast",
  text: short(text),
  session,
});

export const questionAlert = (session: string, turn: string | undefined, question: OpenQuestion): Alert => ({
  type: isForm(question) ? "question" : "permission",
  title: `${session} ${isForm(question) ? "has a question" : "asks for permission"}`,
  text: short(subjectOf(question)),
  ...{ session, turn, question: question.id },
});

export const budgetText = (message: string): string =>
  `⚠️ ${message} Its work has stopped, and goes on once it has a higher budget.`;

/** Whoever cancelled a turn knows of it, a budget has its own notice, and a steer's outcome is that of the turn which it joined. */
export const isNews = (outcome: Outcome): boolean =>
  !outcome.joined && (outcome.kind !== "cancelled" || outcome.reason === "agent");

export interface EndedTurn {
  session: string;
  turn: string;
  prompt: string;
  outcome: Outcome;
  duration: number;
}

const HEADLINES: Record<Outcome["kind"], [sign: string, words: string]> = {
  completed: ["✅", "finished"],
  failed: ["⚠️", "failed"],
  interrupted: ["⚠️", "was interrupted"],
  cancelled: ["⏹", "was stopped by its agent"],
  deferred: ["⏳", "was put off"],
};

const messageIn = (outcome: Outcome) => ("message" in outcome ? outcome.message : undefined);

export const outcomeAlert = ({ session, turn, outcome }: EndedTurn): Alert => ({
  type: "outcome",
  title: `${session} ${HEADLINES[outcome.kind][1]}`,
  text: short(messageIn(outcome) ?? outcome.answer),
  ...{ session, turn, outcome: outcome.kind },
});

/** In Markdown. The prompt says which piece of work this was. */
export function outcomeText({ session, prompt, outcome, duration }: EndedTurn): string {
  const [sign, words] = HEADLINES[outcome.kind];
  const message = messageIn(outcome);
  const refused = [...new Set(outcome.refused)];
  const shown = refused.slice(0, MOST_REFUSALS).map((subject) => literal(revealedLine(subject)));
  const more = refused.length > MOST_REFUSALS ? `, and ${refused.length - MOST_REFUSALS} more` : "";
  return [
    `${sign} ${literal(session)} ${words} after ${formatDuration(duration)}: ${literal(prompt, 100)}`,
    message && codeBlock(clip(message, LONGEST_MESSAGE)),
    refused.length > 0 && `Refused: ${shown.join(", ")}${more}`,
    // Last, so that a fence that the agent left open hides nothing.
    answerOf({ text: outcome.answer }, session),
  ]
    .filter(Boolean)
    .join("\n\n");
}
