import type { ElicitationPropertySchema, ElicitationSchema } from "@agentclientprotocol/sdk";
import type { Field, Value } from "../../machines/agent/form.js";
import { defined } from "../../machines/session/arguments.js";
import { maySkip, stepsOf } from "../../machines/session/form-text.js";

const FORMATS: unknown[] = ["email", "uri", "date", "date-time"];

/** The form for an editor that has forms. Nothing if ACP cannot carry it: it has no secrets, and no free lists. */
export function schemaOf(fields: Field[]): ElicitationSchema | undefined {
  if (fields.some(({ secret, type, choices }) => secret || (type === "array" && !choices))) return undefined;
  return {
    type: "object",
    properties: Object.fromEntries(fields.map((field) => [field.name, propertyOf(field)])),
    required: fields.filter(({ required }) => required).map(({ name }) => name),
  };
}

function propertyOf(field: Field): ElicitationPropertySchema {
  const { type, label: title, description, min, max, pattern, format } = field;
  const choices = field.choices?.map(({ value, label, description }) => ({ const: value, title: label, description }));
  const ofType = {
    string: { oneOf: choices, minLength: min, maxLength: max, pattern, format: FORMATS.find((it) => it === format) },
    array: { items: { anyOf: choices }, minItems: min, maxItems: max },
    number: { minimum: min, maximum: max },
    integer: { minimum: min, maximum: max },
    boolean: {},
  }[type];
  return defined({ type, title, description, default: field.default, ...ofType }) as ElicitationPropertySchema;
}

export interface ButtonStep {
  field: Field;
  /** The button without a value skips the field. */
  buttons: { label: string; value?: Value }[];
}

function buttonsOf(field: Field): ButtonStep["buttons"] {
  const { type, choices = [], secret, min = 0 } = field;
  if (secret || (type === "array" && min > 1)) return [];
  if (type === "boolean") return [true, false].map((value) => ({ label: value ? "Yes" : "No", value }));
  return choices.map(({ label, value }) => ({ label, value: type === "array" ? [value] : value }));
}

/** The form as rows of buttons, for an editor without forms. Nothing if it cannot do without typing. */
export function buttonSteps(fields: Field[]): ButtonStep[] | undefined {
  const all = stepsOf(fields).map((field) => ({ field, buttons: buttonsOf(field) }));
  const steps = all.filter(({ buttons }) => buttons.length > 0);
  if (steps.length === 0 || all.some(({ field, buttons }) => buttons.length === 0 && !maySkip(field))) return undefined;
  return steps.map(({ field, buttons }) => ({
    field,
    buttons: [...buttons, ...(maySkip(field) ? [{ label: "Skip" }] : [])],
  }));
}
