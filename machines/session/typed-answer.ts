import { pick } from "./form-text.js";
import type { PermissionChoice } from "./permission-options.js";

/** An answer from a terminal: the last word of its route, and its body. */
export interface TypedAnswer {
  type: "approve" | "deny" | "answer";
  body?: object;
}

export const REFUSAL: TypedAnswer = { type: "deny" };

export const answerOfChoice = ({ type, option, remember }: PermissionChoice): TypedAnswer => ({
  type,
  body: { option, remember },
});

/** A choice by its label or number, or yes, or no. Any other words refuse, and are the reason. */
export function answerOfText(choices: PermissionChoice[], line = ""): TypedAnswer {
  const choice = pick(choices, ({ label }) => [label], line);
  if (choice) return answerOfChoice(choice);
  if (/^\s*y(es)?\s*$/i.test(line)) return { type: "approve" };
  return /^\s*(no?)?\s*$/i.test(line) ? REFUSAL : { type: "deny", body: { reason: line } };
}
