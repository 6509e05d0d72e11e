import { type ChildProcessByStdio, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { closeSync, openSync, readFileSync, unlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable, Writable } from "node:stream";
import { HoldfastError } from "../../machines/errors.js";
import { attempt } from "../paths.js";

/** For a call that no other deadline covers. */
const LONGEST_CALL = 120_000;
const LONGEST_OUTPUT = 2 ** 28;
const LONGEST_COMPLAINT = 2000;

/** Whatever the settings say, git runs no hook, overlooks no change, and starts nothing in the background. */
const FIXED_SETTINGS = {
  "core.hooksPath": "/dev/null",
  "core.fsmonitor": "false",
  "core.ignoreStat": "false",
  "core.untrackedCache": "false",
  "core.quotePath": "false",
  "submodule.recurse": "false",
  "maintenance.auto": "false",
  "gc.auto": "0",
};

export interface GitOptions {
  env?: Record<string, string>;
  settings?: Record<string, string>;
  /** Leaves the repository's settings as they are, in order to list them. */
  isUnguarded?: boolean;
  input?: string;
  /** Of the input and the output. `latin1` keeps the bytes of file names that are no UTF-8. */
  encoding?: "utf8" | "latin1";
  /** Takes the place of the usual deadline. */
  signal?: AbortSignal | undefined;
  /** In bytes. Git is ended once it has printed more. */
  longest?: number;
  /** Git's errors go to a file. After the host's crash, a line written to a pipe would end git halfway. */
  outlivesHost?: boolean;
}

export interface GitExit {
  code: number | null;
  stdout: string;
  stderr: string;
  /** Its output passed `longest`. */
  isCut: boolean;
}

/** A host that was started from a git hook has variables that point at another repository. */
export const gitEnvironment = () =>
  Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX|CONFIG_PARAMETERS)$/.test(name),
    ),
  );

export const gitFailure = ({ stderr, code }: GitExit) =>
  new HoldfastError("git_failed", `git: ${stderr.trim().slice(-LONGEST_COMPLAINT) || `it ended with ${code}`}`);

function namelessFile() {
  const path = join(tmpdir(), `holdfast-git-${randomUUID()}`);
  const file = { writer: openSync(path, "wx", 0o600), reader: openSync(path, "r") };
  unlinkSync(path);
  return file;
}

/** Resolves however git exits. An abort also ends the filters and the clones that it started. */
export async function tryGit(cwd: string, args: string[], options: GitOptions = {}): Promise<GitExit> {
  const { encoding = "utf8", longest = LONGEST_OUTPUT, signal = AbortSignal.timeout(LONGEST_CALL) } = options;
  signal.throwIfAborted();
  const settings = Object.entries(options.isUnguarded ? {} : { ...options.settings, ...FIXED_SETTINGS }).flatMap(
    ([key, value]) => {
      if (!key.includes("=")) return ["-c", `${key}=${value}`];
      throw new HoldfastError("git_failed", `git: the setting ${key} cannot be overridden. Rename or remove it.`);
    },
  );
  const env = { ...gitEnvironment(), GIT_TERMINAL_PROMPT: "0", GIT_NO_REPLACE_OBJECTS: "1", LC_ALL: "C" };
  const log = options.outlivesHost ? namelessFile() : undefined;
  const child = spawn("git", ["-C", cwd, ...settings, ...args], {
    env: { ...env, ...options.env },
    detached: true,
    stdio: ["pipe", "pipe", log?.writer ?? "pipe"],
  }) as ChildProcessByStdio<Writable, Readable, Readable | null>;
  // Git removes its lock files on this signal.
  const end = () => attempt(() => child.pid && process.kill(-child.pid, "SIGTERM"));
  const chunks: Buffer[] = [];
  let [size, stderr] = [0, ""];
  child.stdin.on("error", () => {}).end(options.input, encoding);
  child.stdout.on("data", (chunk: Buffer) => {
    if (size <= longest) chunks.push(chunk);
    size += chunk.length;
    if (size > longest) end();
  });
  child.stderr?.setEncoding("utf8").on("data", (text) => {
    stderr = (stderr + text).slice(-2 * LONGEST_COMPLAINT);
  });
  const abandon = () => {
    end();
    for (const stream of [child.stdout, child.stderr]) stream?.destroy();
  };
  signal.addEventListener("abort", abandon);
  try {
    const [code] = await once(child, "close");
    if (log) stderr = readFileSync(log.reader, "utf8");
    if (signal.aborted) stderr = `${args[0]} was stopped before it had ended`;
    return {
      code: signal.aborted ? null : code,
      stdout: Buffer.concat(chunks).toString(encoding),
      stderr,
      isCut: size > longest,
    };
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    throw new HoldfastError("git_failed", "git is not installed");
  } finally {
    signal.removeEventListener("abort", abandon);
    for (const descriptor of Object.values(log ?? {})) closeSync(descriptor);
  }
}

/** Git's output, without its last line end. Rejects unless git succeeds. */
export async function git(cwd: string, args: string[], options?: GitOptions): Promise<string> {
  const exit = await tryGit(cwd, args, options);
  if (exit.code !== 0 || exit.isCut) throw gitFailure(exit);
  return exit.stdout.replace(/\n$/, "");
}

export const fieldsOf = (output: string) => output.split("\0").slice(0, -1);

/** One word for a shell. */
export const quoted = (word: string) => `'${word.replaceAll("'", "'\\''")}'`;
