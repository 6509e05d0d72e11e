#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { sendCommand } from "./commands/send.js";
import { codeOf, complain, EXIT } from "./failure.js";
import { isAtTerminal, note } from "./output.js";

// Whoever read the output has seen enough, as with `holdfast log x | head`.
process.stdout.on("error", (error) => {
  if (codeOf(error) !== "EPIPE") note(`holdfast: standard output cannot be written: ${error.message}`);
  process.exit(codeOf(error) === "EPIPE" ? EXIT.ok : EXIT.failure);
});
process.stderr.on("error", () => {});

const program = new Command("holdfast")
  .description("Keeps long-lived coding-agent sessions working.")
  .addHelpText(
    "after",
    "\nAt a terminal, `holdfast` alone opens the dashboard.\nState and holdfast.toml live in $HOLDFAST_HOME; `holdfast doctor` prints where that is.",
  )
  // Or a "-V" among the words of a schedule's prompt would print the version and do nothing.
  .enablePositionalOptions()
  .showHelpAfterError("(add --help for usage)")
  .exitOverride();
// Scripts run `send` again and again, so it does not pay for loading the other commands.
if (process.argv[2] === "send") sendCommand(program);
// Nor does the first frame of a chat or of the dashboard wait for them.
else if (process.argv[2] === "chat") (await import("./commands/chat.js")).chatCommand(program);
else if (process.argv.length === 2 && isAtTerminal())
  program.action(async () => (await import("../terminal/app.js")).runDashboard());
else (await import("./commands/index.js")).registerCommands(program);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  else process.exitCode = complain(error);
}
