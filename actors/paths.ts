import { lstatSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { type ErrorCode, HoldfastError } from "../machines/errors.js";

export const expandHome = (path: string) => (path === "~" || path.startsWith("~/") ? homedir() + path.slice(1) : path);

/** Absolute, with `~`, symbolic links and trailing slashes resolved, as far as the path exists. */
export function canonical(path: string): string {
  return realLocation(resolve(expandHome(path))) ?? resolve(expandHome(path));
}

/** The canonical form of a directory that has to exist. `field` names it in the error. */
export function existingDirectory(path: string, field: string, code: ErrorCode = "invalid_argument"): string {
  const directory = canonical(path);
  if (attempt(() => statSync(directory))?.isDirectory()) return directory;
  throw new HoldfastError(code, `${field}: ${directory} is not a directory. Create it, or name one that exists.`);
}

/** Whether writing to `path` would land inside the canonical `directory`. */
export function resolvesInside(directory: string, path: string): boolean {
  const real = landingOf(directory, path);
  return real !== undefined && contains(directory, real);
}

const LONGEST_PATH = 4096;
/** Another user's home, an address, and spaces that a program may trim. */
const UNCERTAIN = /^~[^/]|^\w+:\/\/|^\s|\s$/;

/** The canonical form of `path` as seen from `directory`. Nothing if it could lead anywhere. */
export function landingOf(directory: string, path: string): string | undefined {
  if (path.length > LONGEST_PATH || UNCERTAIN.test(path)) return undefined;
  const given = expandHome(path);
  // Not `resolve`, which would remove ".." before the links in front of it have been followed.
  return realLocation(isAbsolute(given) ? given : directory + sep + given);
}

/** Whether the canonical `path` is the canonical `directory` or below it. */
export function contains(directory: string, path: string): boolean {
  const way = relative(directory, path);
  return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

/** Nothing if the path passes through a broken link, which could lead anywhere. */
function realLocation(path: string): string | undefined {
  const real = attempt(() => realpathSync.native(path));
  if (real || attempt(() => lstatSync(path)) || dirname(path) === path || basename(path) === "..") return real;
  const parent = realLocation(dirname(path));
  return parent && join(parent, basename(path));
}

export function attempt<Result>(look: () => Result): Result | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}
