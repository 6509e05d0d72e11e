import { z } from "zod";
import type { PermissionRequest } from "../agent/content.js";
import { HoldfastError } from "../errors.js";

/** A request that a person has allowed for the rest of a session. */
export const Remembered = z.object({
  /** That of the question. */
  id: z.string(),
  subject: z.string(),
  /** Of `identityOf` the request, which may hold secrets and whole files. */
  digest: z.string(),
});
export type Remembered = z.output<typeof Remembered>;

export const MOST_REMEMBERED = 1000;

/** Arguments of a command that a model words anew each time, and that change nothing. */
const COMMENTARY = /^(description|justification|explanation|summary)$/;

const byName = ([a]: [string, unknown], [b]: [string, unknown]) => (a < b ? -1 : 1);

/** Equal for two requests that would do the same. */
export function identityOf(request: PermissionRequest, directory: string): string {
  const { title, kind, command, cwd, paths, diff, detail, input } = request;
  const isCommand = kind === "execute" && command !== undefined;
  const isRecord = typeof input === "object" && input !== null && !Array.isArray(input);
  const fields = isRecord ? Object.entries(input).filter(([name]) => !(isCommand && COMMENTARY.test(name))) : undefined;
  const words = isCommand ? [] : [title, detail];
  return JSON.stringify([directory, kind, command, cwd, paths, diff, fields?.sort(byName) ?? input, ...words]);
}

/** Without the entry `id`, or without all. */
export function forgetting(remembered: Remembered[] = [], id?: string): Remembered[] {
  if (id === undefined) return [];
  if (remembered.some((entry) => entry.id === id)) return remembered.filter((entry) => entry.id !== id);
  throw new HoldfastError("not_found", `Nothing is remembered as ${id}. The session's status lists what is.`);
}
