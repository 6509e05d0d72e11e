import { existsSync } from "node:fs";
import module from "node:module";
import { join } from "node:path";
import { stateDirectory } from "../../../actors/state-directories.js";
import { daemonCommands } from "../commands/daemon.js";
import { runProgram } from "../program.js";

// Not in Node's default place, the temporary folder, where an agent could write code for the daemon to run.
// Node.js 20 has no such cache.
const { enableCompileCache } = module as { enableCompileCache?: (folder: string) => unknown };
if (existsSync(stateDirectory())) enableCompileCache?.(join(stateDirectory(), "compiled"));

await runProgram(daemonCommands);
