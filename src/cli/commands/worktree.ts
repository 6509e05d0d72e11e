import type { Command } from "commander";
import { jsonCommandsOf } from "./flags.js";

const actions = () => import("../worktree.js");

export function worktreeCommands(program: Command) {
  program.commandsGroup("Review:");
  const command = jsonCommandsOf(program);

  command("diff <name>", "show what a session has changed: committed, uncommitted and new files")
    .option("--stat", "only the files, with their numbers of lines")
    .action(async (name: string, flags) => (await actions()).diff(name, flags));
  command("merge <name>", "bring a session's worktree into the branch that it came from")
    .option("--into <branch>", "another branch")
    .option("-m, --message <text>", "for the commit of what is uncommitted")
    .option("--resolve", "on a conflict, have the agent resolve it in its worktree")
    .action(async (name: string, flags) => (await actions()).merge(name, flags));
  command("discard <name>", "remove a session's worktree and branch, with all that is not merged").action(
    async (name: string, flags) => (await actions()).discard(name, flags),
  );
  command("worktrees", "list the worktrees, also those that closed sessions have left").action(async (flags) =>
    (await actions()).list(flags),
  );
}
