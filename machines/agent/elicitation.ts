import { z } from "zod";
import { defined } from "../session/arguments.js";
import type { AgentAnswer } from "./answer.js";
import { Field, Form } from "./form.js";

const maybe = <Schema extends z.ZodType>(schema: Schema) => schema.optional().catch(undefined);
const Text = maybe(z.string());
const Bound = maybe(z.number());

const Titled = z.array(z.object({ const: z.string(), title: Text, description: Text }));
const Choices = z.object({
  enum: z.array(z.string()).nullish(),
  enumNames: maybe(z.array(z.string())),
  oneOf: Titled.nullish(),
  anyOf: Titled.nullish(),
});

const Property = Choices.extend({
  type: Field.shape.type.unwrap(),
  title: Text,
  description: Text,
  default: maybe(Field.shape.default),
  items: Choices.nullish(),
  minimum: Bound,
  maximum: Bound,
  minLength: Bound,
  maxLength: Bound,
  minItems: Bound,
  maxItems: Bound,
  pattern: Text,
  format: Text,
  _meta: maybe(z.object({ codex: z.object({ isSecret: z.boolean() }) })),
});

const Elicitation = z.union([
  z.object({ mode: z.literal("url"), message: z.string(), url: Form.shape.url.unwrap() }),
  z.object({
    mode: z.literal("form").optional(),
    message: z.string(),
    requestedSchema: z.object({
      description: Text,
      properties: z.record(z.string(), maybe(Property)).default({}),
      required: z.array(z.string()).nullish(),
    }),
  }),
]);

/** How Claude and Codex name the field for a person's own words, after the choice that it belongs to. */
const OWN_WORDS = /^_(custom|note\d*)$/;
const NO_CHOICE = "None of the above";

/** The parameters of ACP's `elicitation/create` as a form. Nothing if no person could answer them rightly. */
export function formOf(params: unknown): Form | undefined {
  const request = Elicitation.safeParse(params).data;
  if (!request) return undefined;
  if (request.mode === "url") return { message: request.message, fields: [], url: request.url };
  const { description, properties, required } = request.requestedSchema;
  const needed = new Set(required);
  const fields = Object.entries(properties).flatMap(([name, property]) =>
    property ? fieldOf(name, property, needed.delete(name)) : [],
  );
  if (needed.size > 0) return undefined;
  return {
    message: [request.message, description].filter(Boolean).join("\n\n"),
    fields: fields.map((field, index) => withOwnWords(field, fields[index + 1])),
  };
}

function fieldOf(name: string, property: z.output<typeof Property>, required: boolean): Field {
  const { type, title: label, description, pattern, format } = property;
  const field = {
    ...{ name, type, label, description, required, pattern, format },
    default: property.default,
    choices: choicesOf(property.items ?? property),
    min: property.minimum ?? property.minLength ?? property.minItems,
    max: property.maximum ?? property.maxLength ?? property.maxItems,
    secret: property._meta?.codex.isSecret || format === "password" || undefined,
  };
  return defined(field);
}

function choicesOf({ enum: values, enumNames, oneOf, anyOf }: z.output<typeof Choices>): Field["choices"] {
  const titled = (oneOf ?? anyOf)?.map(({ const: value, title = value, description }) => ({
    value,
    label: title,
    ...(description && { description }),
  }));
  return titled ?? values?.map((value, index) => ({ value, label: enumNames?.[index] ?? value }));
}

function withOwnWords(field: Field, next: Field | undefined): Field {
  const isFreeText = next?.type === "string" && !next.choices && !next.required;
  if (!field.choices || !isFreeText || !next.name.startsWith(field.name)) return field;
  if (!OWN_WORDS.test(next.name.slice(field.name.length))) return field;
  const none = field.choices.find(({ value }) => value === NO_CHOICE);
  return none || !field.required
    ? { ...field, other: { field: next.name, ...(none && { value: none.value }) } }
    : field;
}

/** An agent goes on after "decline", whereas "cancel" may end its turn. */
export function elicitationResult({ answer, values }: AgentAnswer) {
  if (answer === "answered") return { action: "accept", ...(values && { content: values }) } as const;
  return { action: answer === "withdrawn" ? "cancel" : "decline" } as const;
}
