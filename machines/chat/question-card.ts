import { type Field, isForm, type Values } from "../agent/form.js";
import { describeField, describeInput, maySkip, pick, stepsOf, valuesFromText } from "../session/form-text.js";
import { choicesOf, type PermissionChoice } from "../session/permission-options.js";
import type { FormQuestion, OpenQuestion, Question } from "../session/question-events.js";
import { revealed, revealedLine } from "../session/question-parts.js";
import type { Traits } from "./port.js";
import type { TextPayload } from "./records.js";
import { literal } from "./split.js";
import { LONGEST_REPLY, questionText, tooLongToAllow, verbatim } from "./wording.js";

/** What a person does with a question. `fill` gives the values of one step of a form. */
export type Move = { label?: string } & (
  | (Omit<PermissionChoice, "label"> & { reason?: string })
  | { type: "fill"; values: Values }
);

type Choice = Move & { label: string };

/** One message that asks: a permission question, or one step of a form. */
export interface Card {
  /** Short enough to type, and long enough never to fit a later question by accident. */
  code: string;
  /** What it is about, for the text that replaces it. */
  subject: string;
  payload: Pick<TextPayload, "text" | "buttons">;
  /** A button's data ends in an index of these. */
  choices: Choice[];
  /** Whether the text numbers the choices. */
  isNumbered?: boolean;
  field?: Field;
  /** It could not be shown, so it can only be refused. */
  isTooLong?: boolean;
}

type Draft = Omit<Card, "code" | "payload"> & { paragraphs: (string | false | undefined)[] };

interface Platform {
  /** How many buttons a message takes. */
  room: number;
  labelLimit: number;
  command(word: string, rest?: string): string;
}

const DENY: Choice = { type: "deny", label: "Deny" };
const DECLINE: Choice = { type: "deny", label: "Decline" };
const SKIP: Choice = { type: "fill", label: "Skip", values: {} };

const isPlain = (choice: Choice) => choice.type !== "fill" && choice.option === undefined && !choice.remember;

export function cardOf(session: string, question: OpenQuestion, step: number, traits: Traits | undefined): Card {
  const code = question.id.slice(0, 6) + (step > 0 ? `-${step + 1}` : "");
  const platform: Platform = {
    room: traits?.buttons ? (traits.buttonLimit ?? 2) : 0,
    labelLimit: traits?.labelLimit ?? 20,
    command: (word, rest) => `\`${[(traits?.commandPrefix ?? "/") + word, code, rest].filter(Boolean).join(" ")}\``,
  };
  const whole = isForm(question)
    ? formDraft(session, question, step, platform)
    : permissionDraft(session, question, platform);
  const textOf = ({ paragraphs }: Draft) => paragraphs.filter(Boolean).join("\n\n");
  const refusal = [tooLongToAllow(session), platform.room === 0 && `Reply ${platform.command("deny")}.`];
  const fits = !whole.isTooLong && textOf(whole).length <= LONGEST_REPLY + NOTES;
  const draft = fits ? whole : { subject: whole.subject, paragraphs: refusal, choices: [DENY], isTooLong: true };
  const { paragraphs: _, ...card } = draft;
  return {
    ...card,
    code,
    payload: { text: textOf(draft), buttons: buttonsOf(draft, `${question.id}:${step}`, platform) },
  };
}

/** Room for the lines that say how to answer. */
const NOTES = 2000;

function permissionDraft(session: string, question: Question, { room, labelLimit, command }: Platform): Draft {
  const text = questionText(session, question);
  const choices: Choice[] = choicesOf(question).map((choice) => ({ ...choice, label: revealedLine(choice.label) }));
  const needsCommand = choices.length > room;
  const isSpeltOut = (choice: Choice) => choice.label.length > labelLimit || (needsCommand && !isPlain(choice));
  const isNumbered = choices.some((choice) => isSpeltOut(choice) || "option" in choice);
  const mayApprove = choices.some((choice) => choice.type === "approve" && isPlain(choice));
  const commands = [
    room === 0 && mayApprove && command("approve"),
    isNumbered && command("answer", "NUMBER"),
    room === 0 && command("deny"),
  ];
  const paragraphs = [
    text,
    isNumbered && verbatim(choices.map(({ label }, index) => `${index + 1}. ${label}`).join("\n")),
    needsCommand && `Reply ${commands.filter(Boolean).join(" or ")}.`,
    `To refuse and say why, ${room > 0 ? "reply to this message, or " : ""}send ${command("deny", "REASON")}.`,
  ];
  return { subject: question.command ?? question.title, paragraphs, choices, isNumbered, isTooLong: !text };
}

function formDraft(session: string, question: FormQuestion, step: number, { room, command }: Platform): Draft {
  const { message, url, title } = question;
  const steps = stepsOf(question.fields);
  const field = steps[step];
  const place = steps.length > 1 ? ` (${step + 1} of ${steps.length})` : "";
  const opening = [`❓ ${literal(session)} asks${place}:`, step === 0 && verbatim(revealed(message))];
  if (!field) {
    const link = url && (/^https?:\/\/[^\s<>[\]]+$/.test(url) ? `<${url}>` : verbatim(revealed(url)));
    const commands = room < 2 && `Reply ${command("approve")} or ${command("deny")}.`;
    const choices = [{ type: "fill" as const, label: url ? "Done" : "Agree", values: {} }, DECLINE];
    return { subject: title, paragraphs: [...opening, link, commands], choices };
  }
  const choices = [...offersOf(field), ...(maySkip(field) ? [SKIP] : []), DECLINE];
  const ways = `${room > 0 ? "Reply to this message, or send" : "Send"} ${command("answer", "TEXT")}.`;
  const paragraphs = [
    ...opening,
    verbatim(describeField(field).join("\n")),
    `It takes ${literal(describeInput(field), 1000)}. ${ways}`,
    room < 2 && `${maySkip(field) ? `${command("answer")} skips it, and ` : ""}${command("deny")} declines.`,
    field.secret &&
      `This is a secret, and a chat keeps what you write. ${literal(`holdfast answer ${session}`)} takes it, too.`,
  ];
  const subject = steps.length > 1 ? field.label || field.name : title;
  return { subject, paragraphs, choices, field, isNumbered: field.choices !== undefined };
}

function offersOf({ name, type, choices = [] }: Field): Choice[] {
  const offer = (label: string, value: Values[string]): Choice => ({ type: "fill", label, values: { [name]: value } });
  if (type === "boolean") return [offer("Yes", true), offer("No", false)];
  return choices.map(({ label, value }) => offer(revealedLine(label), type === "array" ? [value] : value));
}

/** Where not all fit, only the plain ones are buttons, so that none of the agent's own stands out. */
function buttonsOf({ choices, isNumbered }: Draft, card: string, { room, labelLimit }: Platform) {
  if (room === 0) return undefined;
  const kept = choices.filter((choice) => choices.length <= room || isPlain(choice) || choice === SKIP);
  // Two labels may be the same as far as they are shown.
  const labels = kept.map(({ label }) => label);
  const isUnclear = new Set(labels).size < labels.length || labels.some(({ length }) => length > labelLimit);
  const buttons = kept.map((choice) => {
    const index = choices.indexOf(choice);
    const number = isNumbered && isUnclear && choice !== SKIP && choice !== DECLINE ? `${index + 1}. ` : "";
    return {
      label: number + (choice.label.trim() || `${index + 1}.`),
      data: `choose:${card}:${index}`,
      style: choice.type === "deny" ? ("danger" as const) : ("primary" as const),
    };
  });
  return buttons.slice(-room);
}

/** What a person's words mean for a card. Nothing if they seem to agree, but name no choice. */
export function moveFor({ field, choices, isNumbered }: Card, text: string): Move | undefined {
  if (field) return text ? { type: "fill", values: valuesFromText(field, text), label: text } : SKIP;
  const choice = pick(choices, ({ label }) => [label], text);
  if (choice && (isNumbered || !/^\d+$/.test(text))) return choice;
  if (/^(\d*|y|yes|ok|okay|sure|go|go ahead|allow|approve|👍\p{Emoji_Modifier}?)[.!]*$/iu.test(text)) return undefined;
  return { type: "deny", reason: text };
}
