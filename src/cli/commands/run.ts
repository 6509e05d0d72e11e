import { type Command, Option } from "commander";
import type { RunFlags } from "../run/run.js";
import { withSessionFlags } from "./session-flags.js";

export function runCommand(program: Command) {
  const command = withSessionFlags(program.command("run"));
  // They are known only to be refused with a reason.
  for (const option of command.options) if (["worktree", "setup"].includes(option.name())) option.hideHelp();
  command
    .description("run one turn without a daemon, as in CI; keeps no session and leaves no process")
    .argument("[text...]", "the prompt; a pipe or file on standard input is added to it")
    .option("--timeout <duration>", "cancel the turn after this long, such as 10m, and exit 124")
    .addOption(new Option("--answer", "print only the last message, once the turn has ended").conflicts("json"))
    .option("--json", "print each event as a line of JSON")
    .action(async (words: string[], flags: RunFlags) => {
      process.exitCode = await (await import("../run/run.js")).run(words, flags);
    });
}
