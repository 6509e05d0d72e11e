import { formatDuration } from "../values.js";
import type { Exit } from "../workspace/shell.js";
import { LONGEST_PROMPT } from "./options.js";
import type { RunChange } from "./records.js";

const LAST_WORDS = 2000;
/** What `test` and `grep` say for "no". Other codes mean trouble, such as a command that is not found. */
const VETO = 1;

/** Without the command, which often holds a token or a webhook's address: these words go to chats and logs. */
function describe(role: string, { ending, tail }: Exit) {
  const how = typeof ending === "number" ? `exited with ${ending}` : `was ended by ${ending}`;
  const said = tail.trim().slice(-LAST_WORDS);
  return `The ${role} ${how}.${said && `\n${said}`}`;
}

export const hookFailed = (message: string): RunChange => ({ outcome: "failed", reason: "hook", message });

export const overdue = (role: string, limit: number) => `The ${role} had not ended after ${formatDuration(limit)}.`;

export const afterGate = (exit: Exit): RunChange =>
  exit.ending === 0 ? {} : { outcome: "review", reason: "gate", message: describe("gate", exit) };

/** The prompt to send, or how the run ends without one. */
export function afterPromptHook(exit: Exit, draft: string): string | RunChange {
  const message = describe("prompt hook", exit);
  if (exit.ending === VETO) return { outcome: "skipped", reason: "vetoed", message };
  if (exit.ending !== 0) return hookFailed(message);
  if (exit.stdout.length > LONGEST_PROMPT)
    return hookFailed(`The prompt hook printed more than the ${LONGEST_PROMPT} characters that a prompt may have.`);
  return exit.stdout.trim() || draft;
}

export const afterResultHook = (exit: Exit): RunChange =>
  exit.ending === 0 ? {} : { hookError: describe("result hook", exit) };
