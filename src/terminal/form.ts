import type { Field, Values } from "../../machines/agent/form.js";
import { describeField, describeInput, maySkip, stepsOf, valuesFromText } from "../../machines/session/form-text.js";
import type { Panel, Step } from "./panel.js";
import { bold } from "./style.js";
import { shown, wrap } from "./text.js";

export interface ShownForm extends Pick<Step, "title" | "body"> {
  fields: Field[];
  /** The label of the way out. */
  refusal: string;
}

/** Asks field by field. Resolves with nothing if the person takes the way out. */
export async function fillForm(panel: Panel, form: ShownForm): Promise<Values | undefined> {
  const steps = stepsOf(form.fields);
  let values: Values = {};
  for (const [index, field] of steps.entries()) {
    const title = steps.length > 1 ? `${form.title} (${index + 1} of ${steps.length})` : form.title;
    const given = await fillField(panel, { ...form, title }, field);
    if (!given) return undefined;
    values = { ...values, ...given };
  }
  return values;
}

const YES_OR_NO = [true, false].map((value) => ({ value, label: value ? "Yes" : "No" }));

async function fillField(panel: Panel, { title, body, refusal }: ShownForm, field: Field): Promise<Values | undefined> {
  const [heading = "", ...numbered] = describeField(field).map(shown);
  const isBoolean = field.type === "boolean";
  const offered = isBoolean ? YES_OR_NO : (field.choices ?? []);
  const byDefault = offered.findIndex(({ value }) => value === field.default);
  const skip = maySkip(field) && byDefault < 0 ? [field.default === undefined ? "Skip" : "Keep the default"] : [];
  const first = offered.length + skip.length > 0 ? 0 : undefined;
  const step: Step = {
    title,
    body: (width) => [...body(width), ...wrap(heading, width).map(bold)],
    choices: isBoolean ? YES_OR_NO.map(({ label }) => label) : numbered.map((line) => line.replace(/^\d+\. /, "")),
    actions: [...skip, refusal],
    preselected: byDefault >= 0 ? byDefault : field.default !== undefined ? offered.length : first,
    isMultiple: field.type === "array",
    placeholder: describeInput(field),
    isSecret: field.secret,
  };
  // These bring the schemas with them, which no first frame should wait for.
  const checks = import("../../machines/session/form-values.js");
  for (;;) {
    const { chosen, text } = await panel.ask(step);
    const picked = chosen?.flatMap((index) => offered[index]?.value ?? []) ?? [];
    if (chosen && picked[0] === undefined) return chosen[0] === offered.length && skip.length > 0 ? {} : undefined;
    const values =
      picked[0] === undefined
        ? valuesFromText(field, (isBoolean && YES_OR_NO[Number(text) - 1]?.label) || (text ?? ""))
        : { [field.name]: field.type === "array" ? picked.map(String) : picked[0] };
    const { expectation } = await checks;
    const value = values[field.name];
    const expected = value !== undefined && expectation(field, value);
    if (!expected) return values;
    panel.complain(`Expected ${expected}.`);
  }
}
