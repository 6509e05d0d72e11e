import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { canonical, resolvesInside } from "../paths.js";

const FALLBACK = "~/holdfast-work";

/** From the root or the state directory, an agent's own directory would include the files that set its access. */
export const isUnfitDefault = (directory: string, stateDir: string): boolean =>
  dirname(directory) === directory || resolvesInside(stateDir, directory);

/** Where a session works when nobody has named a directory: the host's own, unless that is unfit. */
export function defaultDirectory(stateDir: string, field = "cwd"): string {
  const own = canonical(".");
  if (!isUnfitDefault(own, stateDir)) return own;
  const fallback = canonical(FALLBACK);
  try {
    if (isUnfitDefault(fallback, stateDir)) throw new Error("It is in the state directory.");
    mkdirSync(fallback, { recursive: true, mode: 0o700 });
    return fallback;
  } catch (error) {
    const problem = `Holdfast runs in ${own}, where no agent works by default, and cannot use ${fallback} instead`;
    throw new HoldfastError("invalid_argument", `${field}: name a directory. ${problem}. ${messageOf(error)}`);
  }
}
