import { isAtTerminal } from "../output.js";
import { runProgram } from "../program.js";

await runProgram(async (program) => {
  // The first frame of a chat or of the dashboard does not wait for the other commands to load.
  if (process.argv[2] === "chat") (await import("../commands/chat.js")).chatCommand(program);
  else if (process.argv.length === 2 && isAtTerminal())
    program.action(async () => (await import("../../terminal/app.js")).runDashboard());
  else (await import("../commands/index.js")).registerCommands(program);
});
