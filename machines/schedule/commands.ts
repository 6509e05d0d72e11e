import { formatDuration } from "../values.js";
import { describeExit, type Exit } from "../workspace/shell.js";
import { LONGEST_PROMPT } from "./options.js";
import type { RunChange } from "./records.js";

/** What `test` and `grep` say for "no". Other codes mean trouble, such as a command that is not found. */
const VETO = 1;

export const hookFailed = (message: string): RunChange => ({ outcome: "failed", reason: "hook", message });

export const overdue = (role: string, limit: number) => `The ${role} had not ended after ${formatDuration(limit)}.`;

export const afterGate = (exit: Exit): RunChange =>
  exit.ending === 0 ? {} : { outcome: "review", reason: "gate", message: describeExit("gate", exit) };

/** The prompt to send, or how the run ends without one. */
export function afterPromptHook(exit: Exit, draft: string): string | RunChange {
  const message = describeExit("prompt hook", exit);
  if (exit.ending === VETO) return { outcome: "skipped", reason: "vetoed", message };
  if (exit.ending !== 0) return hookFailed(message);
  if (exit.stdout.length > LONGEST_PROMPT)
    return hookFailed(`The prompt hook printed more than the ${LONGEST_PROMPT} characters that a prompt may have.`);
  return exit.stdout.trim() || draft;
}

export const afterResultHook = (exit: Exit): RunChange =>
  exit.ending === 0 ? {} : { hookError: describeExit("result hook", exit) };
