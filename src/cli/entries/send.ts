import { sendCommand } from "../commands/send.js";
import { runProgram } from "../program.js";

await runProgram(sendCommand);
