import { registerCommands } from "../commands/index.js";
import { runProgram } from "../program.js";

await runProgram(registerCommands);
