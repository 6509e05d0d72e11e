import { z } from "zod";
import { ANSWERS } from "../agent/answer.js";
import { PermissionOption, PermissionRequest } from "../agent/content.js";
import { Form, isForm, Values } from "../agent/form.js";
import { Answerer } from "./answerer.js";

export const Answer = z.enum(ANSWERS);
export type Answer = z.output<typeof Answer>;

export const Question = PermissionRequest.extend({ id: z.string(), canRemember: z.boolean().optional() });
export type Question = z.output<typeof Question>;

/** `title` is one short line, for lists. Once masked, `url` may be no address. */
export const FormQuestion = Form.extend({ id: z.string(), title: z.string(), url: z.string().optional() });
export type FormQuestion = z.output<typeof FormQuestion>;

/** A question of either kind. Only a form has `fields`. */
export type OpenQuestion = Question | (FormQuestion & { [Name in Exclude<keyof Question, "id" | "title">]?: never });

export const subjectOf = ({ command, title }: OpenQuestion): string => command ?? title;

export const eventOf = (question: OpenQuestion) =>
  isForm(question) ? { type: "question" as const, ...question } : { type: "permission" as const, ...question };

export const isQuestion = <Event extends { type: string }>(
  event: Event,
): event is Extract<Event, { type: "permission" | "question" }> =>
  event.type === "permission" || event.type === "question";

export const AnswerRecord = z.object({
  id: z.string(),
  answer: Answer,
  /** Missing where nobody answered: the question expired, was withdrawn, or fell to changed settings. */
  by: Answerer.optional(),
  /** The agent's option, unless that was a plain yes or no. */
  option: PermissionOption.optional(),
  remember: z.boolean().optional(),
  reason: z.string().optional(),
  values: Values.optional(),
});
export type AnswerRecord = z.output<typeof AnswerRecord>;
