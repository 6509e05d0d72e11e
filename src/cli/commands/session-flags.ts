import { resolve } from "node:path";
import type { Command } from "commander";
import { repeated } from "./flags.js";
import { type SettingFlags, withSettingFlags } from "./set.js";

export interface SessionFlags extends SettingFlags {
  agent?: string;
  cwd?: string;
  worktree?: boolean;
  setup?: string;
  file?: string[];
}

/** The flags that `send`, `chat` and `run` share. */
export const withSessionFlags = (command: Command) =>
  withSettingFlags(command)
    .option("--agent <agent>", "the agent of a new session; with none configured, a preset such as claude")
    .option("--cwd <directory>", "the directory of a new session (default: this one)")
    .option("--worktree", "give a new session its own git branch and checkout")
    .option("--setup <command>", "a shell command that prepares the new worktree, such as npm ci")
    .option("--file <path>", "send a file with the prompt; can be repeated", repeated);

/** The `session` of a prompt's request: what a session that does not exist yet is made with. */
export const newSessionFrom = ({ agent, cwd, worktree, setup }: SessionFlags) => ({
  agent,
  worktree,
  setup,
  ...(cwd === undefined ? { defaultCwd: process.cwd() } : { cwd: resolve(cwd) }),
});
