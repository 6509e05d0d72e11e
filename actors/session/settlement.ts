import { runInNewContext } from "node:vm";
import type { Field, Form, Values } from "../../machines/agent/form.js";
import { HoldfastError } from "../../machines/errors.js";
import type { AnswerCommand } from "../../machines/session/commands.js";
import { assertAnswers, type Matcher, valuesForAgent } from "../../machines/session/form-values.js";
import { chosenOption, lasts } from "../../machines/session/permission-options.js";
import type { Settlement } from "../../machines/session/questions.js";
import { MASK, type Secrets } from "../secrets.js";
import type { Ruling } from "./permissions.js";

const PATTERN_DEADLINE = 100;

const refusal = (message: string) => new HoldfastError("invalid_argument", message);

/** A pattern that is broken, or too slow, is left to the agent to check. */
export const matchesPattern: Matcher = (pattern, text) => {
  try {
    return runInNewContext(`new RegExp(pattern, "u").test(text)`, { pattern, text }, { timeout: PATTERN_DEADLINE });
  } catch {
    return true;
  }
};

/** What a person's command makes of a permission question. Throws if it does not answer it. */
export function settlePermission({ options, cannotRemember }: Ruling, command: AnswerCommand): Settlement {
  if (command.type === "answer") throw refusal("That question asks for permission. Approve or deny it.");
  const option = chosenOption(options, command.type === "approve", command.option);
  if (command.type === "deny") return { answer: "denied", option: option?.id, reason: command.reason };
  const obstacle = cannotRemember ?? (option && lasts(option) && "The agent keeps that option by itself.");
  if (command.remember && obstacle) throw refusal(`This cannot be allowed for the rest of the session. ${obstacle}`);
  return { answer: "allowed", option: option?.id, remember: command.remember };
}

/** Likewise for a form, whose `shown` fields are what the person saw. */
export function settleForm(form: Form, shown: Field[], command: AnswerCommand): Settlement {
  if (command.type !== "answer" && (command.option !== undefined || (command.type === "approve" && command.remember)))
    throw refusal("Only a permission question has options, or can be remembered.");
  if (command.type === "deny") return { answer: "denied", reason: command.reason };
  if (command.type === "approve" && shown.length > 0)
    throw refusal("That question asks for values. Answer or deny it.");
  const values = command.type === "answer" ? command.values : {};
  assertAnswers(shown, values, matchesPattern);
  return { answer: "answered", values: form.url ? undefined : valuesForAgent(form.fields, shown, values) };
}

/** The values as they are stored and shown. A secret one is also masked from now on, should the agent repeat it. */
export function maskValues(values: Values, fields: Field[], secrets: Secrets): Values {
  const hidden = new Set(fields.flatMap(({ name, secret, choices }) => (secret && !choices ? name : [])));
  for (const name of hidden) if (typeof values[name] === "string") secrets.remember(values[name], name);
  const entries = Object.entries(values);
  return Object.fromEntries(
    entries.map(([name, value]) => [secrets.mask(name), hidden.has(name) ? MASK : secrets.maskAll(value)]),
  );
}
