import { daemonCommands } from "../commands/daemon.js";
import { runProgram } from "../program.js";

await runProgram(daemonCommands);
