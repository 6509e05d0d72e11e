import { messageOf } from "../../machines/errors.js";
import type { Outcome } from "../../machines/session/outcome.js";
import { note } from "./output.js";

export const EXIT = { ok: 0, failure: 1, usage: 2, refused: 3, needsPerson: 4, timeout: 124, cancelled: 130 } as const;

/** Ends a command with a message. `code` is the daemon's, or one of the client's own. */
export class CliError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export const codeOf = (error: unknown): string | undefined => (error as { code?: string } | undefined)?.code;

/** For a `catch` that takes the errors with this code for "nothing". */
export const ignoring = (code: string) => (error: unknown) => {
  if (codeOf(error) !== code) throw error;
  return undefined;
};

const USAGE_CODES: unknown[] = ["invalid_options", "invalid_argument", "unknown_agent"];

export const exitCodeOf = (error: unknown) => (USAGE_CODES.includes(codeOf(error)) ? EXIT.usage : EXIT.failure);

export const exitCodeFor = ({ kind }: Outcome) =>
  kind === "completed" ? EXIT.ok : kind === "cancelled" ? EXIT.cancelled : EXIT.failure;

/** Says why a command failed, and gives its exit code. */
export function complain(error: unknown): number {
  note(`holdfast: ${messageOf(error)}`);
  return exitCodeOf(error);
}
