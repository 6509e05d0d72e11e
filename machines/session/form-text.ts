import type { Field, Form, Value, Values } from "../agent/form.js";
import { revealedLine } from "./question-parts.js";

/** The fields that a person is asked one by one. Own words are taken with the choice that they replace. */
export function stepsOf(fields: Field[]): Field[] {
  const forOwnWords = new Set(fields.map(({ other }) => other?.field));
  return fields.filter(({ name }) => !forOwnWords.has(name));
}

export const maySkip = (field: Field): boolean => !field.required || field.default !== undefined;

/** The entry that a person means by one of its `names`, in any letter case, or else by its number from 1. */
export function pick<Entry>(entries: Entry[], names: (entry: Entry) => string[], text: string): Entry | undefined {
  const meant = text.trim();
  const named = (fold: (name: string) => string) =>
    entries.filter((entry) => names(entry).some((name) => fold(name) === fold(meant)));
  const [exact, loose] = [named((name) => name), named((name) => name.toLowerCase())];
  const found = exact.length > 0 ? exact : loose;
  if (found.length > 0) return found.length === 1 ? found[0] : undefined;
  return /^\d+$/.test(meant) ? entries[Number(meant) - 1] : undefined;
}

/** What typed text means for a field. Text that means nothing is passed on, so that the check says what is expected. */
export function valuesFromText(field: Field, text: string): Values {
  const { name, type, choices, other } = field;
  const chosen = (part: string) => pick(choices ?? [], ({ value, label }) => [value, label], part)?.value;
  const parts = type !== "array" || chosen(text) !== undefined ? [text] : text.split(",").map((part) => part.trim());
  const picked = parts.map((part) => (choices ? chosen(part) : part));
  const shaped = (values: string[]) => (type === "array" ? [...new Set(values)] : scalar(field, values[0] ?? ""));
  if (picked.every((value) => value !== undefined)) return { [name]: shaped(picked) };
  if (!other) return { [name]: shaped(parts) };
  return { ...(other.value !== undefined && { [name]: shaped([other.value]) }), [other.field]: text };
}

function scalar({ type }: Field, text: string): Value {
  if (type === "boolean" && /^\s*(y|yes|true)\s*$/i.test(text)) return true;
  if (type === "boolean" && /^\s*(n|no|false)\s*$/i.test(text)) return false;
  const isNumber = (type === "number" || type === "integer") && /^\s*[+-]?(\d+(\.\d*)?|\.\d+)\s*$/.test(text);
  return isNumber ? Number(text) : text;
}

/** What a field takes, such as "a whole number, at least 1, optional". */
export function describeInput(field: Field): string {
  const { type, choices, other, format, pattern, min, max } = field;
  const kind = {
    string: choices ? "one choice" : (format ?? "text"),
    array: choices ? "several choices, with commas between" : "several texts, with commas between",
    number: "a number",
    integer: "a whole number",
    boolean: "yes or no",
  }[type];
  const unit = type === "string" ? " characters" : "";
  const facts = [
    other ? `${kind}, or your own words` : kind,
    min !== undefined && `at least ${min}${unit}`,
    max !== undefined && `at most ${max}${unit}`,
    pattern && `matching ${pattern}`,
    field.default === undefined ? !field.required && "optional" : `by default ${field.default}`,
  ];
  return revealedLine(facts.filter(Boolean).join(", "));
}

/** A field's heading, then its numbered choices. Each is one line, and `revealed`. */
export function describeField({ name, label, description, choices = [] }: Field): string[] {
  const described = (first: string, second?: string) => revealedLine(second ? `${first}: ${second}` : first);
  return [
    described(label || name, description),
    ...choices.map((choice, index) => `${index + 1}. ${described(choice.label, choice.description)}`),
  ];
}

/** What a form is about, on one line. The message alone may be as vague as "Please answer". */
export function titleOf({ message, fields }: Form): string {
  const [opening = ""] = message.trim().split("\n");
  const labels = opening.endsWith("?") ? [] : stepsOf(fields).map(({ label, name }) => label || name);
  return labels.length > 0 ? `${opening} (${labels.join("; ")})` : opening;
}
