import { z } from "zod";

const Value = z.union([z.string(), z.number(), z.boolean(), z.array(z.string())]);
export type Value = z.output<typeof Value>;

/** A form's answers, by field name. */
export const Values = z.record(z.string(), Value, "expected an object of values by field name");
export type Values = z.output<typeof Values>;

export const Field = z.object({
  name: z.string(),
  label: z.string().optional(),
  description: z.string().optional(),
  /** An `array` is several of the `choices`. */
  type: z.enum(["string", "number", "integer", "boolean", "array"]).default("string"),
  required: z.boolean().optional(),
  default: Value.optional(),
  choices: z.array(z.object({ value: z.string(), label: z.string(), description: z.string().optional() })).optional(),
  /** Of a number, of a string's length, or of how many are chosen. */
  min: z.number().optional(),
  max: z.number().optional(),
  pattern: z.string().optional(),
  format: z.string().optional(),
  /** The value reaches the agent, and is masked everywhere else. */
  secret: z.boolean().optional(),
  /** The field that takes a person's own words in place of a choice, and the choice that goes with those. */
  other: z.object({ field: z.string(), value: z.string().optional() }).optional(),
});
export type Field = z.output<typeof Field>;

/** An agent's request for values, or for a visit to `url`. */
export const Form = z.object({
  message: z.string(),
  fields: z.array(Field).default([]),
  url: z.url({ protocol: /^https?$/, normalize: true }).optional(),
});
export type Form = z.output<typeof Form>;

export const isForm = <Request extends object>(request: Request): request is Extract<Request, { fields: unknown }> =>
  "fields" in request;
