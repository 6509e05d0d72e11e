import { type AnyActorLogic, fromPromise } from "xstate";
import { z } from "zod";
import { Prompt } from "../agent/content.js";
import { Field, Form, type Values } from "../agent/form.js";
import { SessionOptions } from "../options.js";
import type { Answerer } from "../session/answerer.js";
import type { Outcome } from "../session/outcome.js";
import { PositiveDuration } from "../values.js";
import type { StepKind, StepRecord } from "./records.js";

const SessionName = z
  .string()
  .regex(/^[\p{L}\p{N}][\p{L}\p{M}\p{N}_-]{0,39}$/u, 'expected up to 40 letters, digits, "_" or "-"')
  .refine((name) => !/^(step|question)-\d+$/.test(name), "such names are given to the sessions of single steps")
  .normalize();

const StepDeadline = PositiveDuration.prefault("1h");

/** Any copy of zod 4 will do, so this names only what is used of it. */
export interface AnswerSchema {
  safeParseAsync(value: unknown): Promise<unknown>;
}

export const isSchema = (value: unknown): value is z.ZodType => value instanceof z.ZodType;

export const PromptInput = SessionOptions.extend({
  text: Prompt,
  /** A name within the run. Without it, the step has a session of its own. */
  session: SessionName.optional(),
  schema: z.custom<AnswerSchema>(isSchema, "expected a schema of zod 4").optional(),
  /** How often an answer that fits `schema` is asked for, in all. */
  attempts: z.int().min(1).max(10).default(3),
  deadline: StepDeadline,
});
export type PromptInput = z.input<typeof PromptInput>;

export type PromptOutput = Extract<Outcome, { kind: "completed" }> & {
  /** The session's full name. */
  session: string;
  /** With a `schema`, the parsed answer. */
  value?: unknown;
};

export const CommandInput = z
  .strictObject({
    command: z.string().trim().min(1),
    /** `"$1"`, `"$2"` and so on in the command. */
    args: z.array(z.union([z.string(), z.number()], "expected text or a number").transform(String)).default([]),
    /** Its standard input: text as it is, and anything else as a line of JSON. */
    input: z.unknown().optional(),
    cwd: z.string().min(1).optional(),
    /** Run where this session of the run works. */
    session: SessionName.optional(),
    deadline: StepDeadline,
    /** Run it again if Holdfast stopped while it ran. */
    repeatable: z.boolean().optional(),
  })
  .refine(({ cwd, session }) => !cwd || !session, "expected `cwd` or `session`, and not both");
export type CommandInput = z.input<typeof CommandInput>;

export interface CommandOutput {
  /** The end of what it wrote to both its outputs. */
  output: string;
}

const Choice = z.preprocess(
  (choice: string | { value: string; label: string; description?: string }) =>
    typeof choice === "string" ? { value: choice, label: choice } : choice,
  Field.shape.choices.unwrap().element,
);

export const QuestionInput = z.strictObject({
  ...Form.shape,
  message: z.string().regex(/\S/, "expected some text"),
  fields: z
    .array(
      z.strictObject({
        ...Field.shape,
        choices: z.array(Choice).min(1).optional(),
        required: z.boolean().default(true),
        secret: z.literal(false, "a run stores its answers, so it cannot ask for a secret").optional(),
      }),
    )
    .default([]),
});
export type QuestionInput = z.input<typeof QuestionInput>;

export interface QuestionOutput {
  values: Values;
  by?: Answerer | undefined;
}

/** How a built-in step fails. It is plain data, so a chart can keep it in its context. */
export interface StepError {
  kind: "failed" | "cancelled" | "interrupted" | "timed_out" | "denied";
  message: string;
  /** Of `failed`, a stable word. Of `denied`, what the person said. */
  reason?: string | undefined;
  /** Of a prompt: the rest of its turn's outcome. */
  text?: string;
  answer?: string;
  /** Of a command. `exit` is its code, or the name of the signal that ended it. */
  output?: string;
  exit?: number | string | null;
}

/** Nothing for a question, which may wait as long as its run, or for input that the step will refuse. */
export const deadlineOfStep = ({ kind, input }: StepRecord): number | undefined =>
  kind === "question" ? undefined : StepDeadline.safeParse(Object(input).deadline).data;

/** Registered, so that steps from another copy of Holdfast are known too. */
const KIND = Symbol.for("holdfast.step");

function step<Output, Input>(kind: StepKind) {
  const logic = fromPromise<Output, Input>(async () => {
    throw new Error(`The ${kind} step runs only in a workflow. Give the machine to Holdfast under \`workflows\`.`);
  });
  Object.assign(logic, { [KIND]: kind });
  return logic;
}

/** For `setup({ actors: steps })`. */
export const steps = {
  prompt: step<PromptOutput, PromptInput>("prompt"),
  command: step<CommandOutput, CommandInput>("command"),
  question: step<QuestionOutput, QuestionInput>("question"),
};

/** Nothing for logic that has a state of its own, such as a machine or a callback. */
export function kindOf(logic: AnyActorLogic): StepKind | undefined {
  if (KIND in logic) return logic[KIND] as StepKind;
  return !("root" in logic) && settlesAsPromise(logic) ? "promise" : undefined;
}

/** XState marks no logic with its kind, but only that of a promise is ended by a promise's result. */
function settlesAsPromise(logic: AnyActorLogic): boolean {
  try {
    return logic.transition({ status: "active" }, { type: "xstate.promise.resolve" }, {} as never).status === "done";
  } catch {
    return false;
  }
}
