import { lstatSync } from "node:fs";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { attempt } from "../paths.js";

/** By path, the stamp of each file as preparing a worktree left it. Paths are bytes, read as Latin-1. */
export type SetupFiles = Map<string, string>;

/** Beside the worktrees, where no agent's edit lands. */
const listOf = (top: string) => join(dirname(top), ".setup", `${basename(top)}.json`);

export const bytesOf = (top: string, path: string) =>
  Buffer.concat([Buffer.from(`${top}/`), Buffer.from(path, "latin1")]);
export const readable = (path: string) => Buffer.from(path, "latin1").toString();

const BATCH = 2000;

/** Each file's size and time. A folder of dependencies has so many that other work is let in between. */
export async function stampsOf(top: string, paths: Iterable<string>): Promise<SetupFiles> {
  const stamps: SetupFiles = new Map();
  for (const path of paths) {
    const found = attempt(() => lstatSync(bytesOf(top, path), { throwIfNoEntry: false }));
    stamps.set(path, found ? `${found.size} ${found.mtimeMs} ${found.mode}` : "gone");
    if (stamps.size % BATCH === 0) await setImmediate();
  }
  return stamps;
}

/** Those of `paths` that preparing the worktree did not leave as they are now. */
export async function notBySetup(top: string, paths: string[], bySetup: SetupFiles | undefined): Promise<string[]> {
  if (!bySetup) return paths;
  const stamps = await stampsOf(top, paths);
  return paths.filter((path) => stamps.get(path) !== bySetup.get(path));
}

/** Nothing if there is no list, or it cannot be read. Every file then counts as work. */
export const readSetupFiles = (top: string): Promise<SetupFiles | undefined> =>
  readFile(listOf(top), "utf8")
    .then((text): SetupFiles => new Map(JSON.parse(text)))
    .catch(() => undefined);

export async function writeSetupFiles(top: string, files: SetupFiles): Promise<void> {
  const list = listOf(top);
  await mkdir(dirname(list), { recursive: true });
  await writeFile(`${list}.new`, JSON.stringify([...files]));
  await rename(`${list}.new`, list);
}

export const forgetSetupFiles = (top: string) => rm(listOf(top), { force: true });
