import { chatCommand } from "../commands/chat.js";
import { runProgram } from "../program.js";

await runProgram((program) => {
  if (process.argv[2] === "chat") chatCommand(program);
  else program.action(async () => (await import("../../terminal/app.js")).runDashboard());
});
