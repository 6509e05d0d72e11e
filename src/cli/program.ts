import { Command, CommanderError } from "commander";
import { codeOf, complain, EXIT } from "./failure.js";
import { note } from "./output.js";

/** Runs this process's command line, with the commands that `register` adds. */
export async function runProgram(register: (program: Command) => unknown): Promise<void> {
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
  await register(program);

  try {
    await program.parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
    else process.exitCode = complain(error);
  }
}
