import { type Command, InvalidArgumentError } from "commander";
import { JSON_FLAG } from "../output.js";

/** Returns the way to give `parent` a command that takes `--json`. */
export const jsonCommandsOf = (parent: Command) => (usage: string, description: string) =>
  parent
    .command(usage)
    .description(description)
    .option(...JSON_FLAG);

/** Collects the values of a flag that can be repeated. */
export const repeated = (value: string, earlier: string[] = []) => [...earlier, value];

/** Reads a flag's number, which has to be written as `digits` says. */
export const numberLike = (digits: RegExp, expected: string) => (text: string) => {
  if (digits.test(text)) return Number(text);
  throw new InvalidArgumentError(`Expected ${expected}.`);
};
