import { z } from "zod";
import type { Field, Value, Values } from "../agent/form.js";
import { HoldfastError } from "../errors.js";

/** Whether a text fits an agent's pattern. The pattern may be slow on purpose, so the caller limits its time. */
export type Matcher = (pattern: string, text: string) => boolean;

const FORMATS = new Map<string | undefined, [z.ZodType, string]>([
  ["email", [z.email({ pattern: z.regexes.unicodeEmail }), "an email address"]],
  ["uri", [z.url(), "an address such as https://example.com"]],
  ["date", [z.iso.date(), "a date such as 2030-12-31"]],
  ["date-time", [z.iso.datetime({ offset: true }), "a time such as 2030-12-31T18:00:00Z"]],
]);

const quoted = (texts: string[]) => texts.map((text) => JSON.stringify(text)).join(", ");

function outOfBounds({ min, max }: Field, size: number, unit: string): string | undefined {
  if (min !== undefined && size < min) return `at least ${min}${unit}`;
  return max !== undefined && size > max ? `at most ${max}${unit}` : undefined;
}

/** What the field expects, if `value` is not that. It never repeats the value, which may be a secret. */
export function expectation(field: Field, value: Value, matches?: Matcher): string | undefined {
  const { type, pattern } = field;
  const offered = field.choices?.map((choice) => choice.value);
  if (type === "boolean") return typeof value === "boolean" ? undefined : "true or false";
  if (type === "integer" && !Number.isSafeInteger(value)) return "a whole number";
  if (type === "number" || type === "integer")
    return typeof value === "number" ? outOfBounds(field, value, "") : "a number";
  if (type === "array") {
    const isList = Array.isArray(value) && new Set(value).size === value.length;
    if (isList && value.every((each) => offered?.includes(each) ?? true))
      return outOfBounds(field, value.length, " of the choices");
    return `a list of different ${offered ? `choices among ${quoted(offered)}` : "texts"}`;
  }
  if (offered) return offered.some((each) => each === value) ? undefined : `one of ${quoted(offered)}`;
  if (typeof value !== "string") return "text";
  const [format, described] = FORMATS.get(field.format) ?? [];
  if (format?.safeParse(value).success === false) return described;
  if (pattern !== undefined && matches?.(pattern, value) === false) return `text that matches ${pattern}`;
  return outOfBounds(field, [...value].length, " characters");
}

/** Throws unless `values` answer the form. The error names each wrong field. */
export function assertAnswers(fields: Field[], values: Values, matches: Matcher): void {
  const names = fields.map(({ name }) => name);
  const given = new Map(Object.entries(values));
  const known = names.length > 0 ? `the fields are ${quoted(names)}` : "the question has none";
  const unknown = [...given.keys()].filter((name) => !names.includes(name));
  const wrong = fields.flatMap((field) => {
    const value = given.get(field.name);
    if (value === undefined) return field.required && field.default === undefined ? `${field.name}: is required` : [];
    const expected = expectation(field, value, matches);
    return expected ? `${field.name}: expected ${expected}` : [];
  });
  const problems = [...unknown.map((name) => `${name}: no such field, ${known}`), ...wrong];
  if (problems.length > 0) throw new HoldfastError("invalid_argument", `Invalid values: ${problems.join("; ")}`);
}

/** Values for the `shown` fields, in which secrets are masked, in the agent's own words and with its defaults. */
export function valuesForAgent(original: Field[], shown: Field[], values: Values): Values {
  const given = new Map(Object.entries(values));
  const entries = original.flatMap((field, index): [string, Value][] => {
    const { name = "", choices } = shown[index] ?? {};
    const unmask = (text: string) =>
      field.choices?.[choices?.findIndex(({ value }) => value === text) ?? -1]?.value ?? text;
    const value = given.get(name);
    if (value === undefined) return field.default === undefined ? [] : [[field.name, field.default]];
    return [[field.name, Array.isArray(value) ? value.map(unmask) : typeof value === "string" ? unmask(value) : value]];
  });
  return Object.fromEntries(entries);
}
