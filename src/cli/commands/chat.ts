import type { Command } from "commander";
import { CliError } from "../failure.js";
import { isAtTerminal } from "../output.js";
import { type SessionFlags, withSessionFlags } from "./session-flags.js";

export function chatCommand(program: Command) {
  withSessionFlags(program.command("chat"))
    .description("talk with a session; leaving detaches, and the work goes on")
    .argument("<name>", "the session; a new name creates one")
    .action(async (name: string, flags: SessionFlags) => {
      if (!isAtTerminal())
        throw new CliError("invalid_argument", "`holdfast chat` needs a terminal. In a script, use `holdfast send`.");
      await (await import("../../terminal/app.js")).runChat(name, flags);
    });
}
