import type { Command } from "commander";
import { version } from "../../version.js";
import { acpCommand } from "./acp.js";
import { chatCommand } from "./chat.js";
import { clusterCommands } from "./cluster.js";
import { completionCommands } from "./completion.js";
import { controlCommands } from "./control.js";
import { daemonCommands } from "./daemon.js";
import { inspectCommand } from "./inspect.js";
import { platformCommands } from "./platforms.js";
import { readCommands } from "./read.js";
import { runCommand } from "./run.js";
import { scheduleCommands } from "./schedule.js";
import { sendCommand } from "./send.js";
import { setCommand } from "./set.js";
import { setupCommands } from "./setup.js";
import { workflowCommands } from "./workflow.js";
import { worktreeCommands } from "./worktree.js";

/** All of these are loaded together, so they import only the client and `output`; the rest waits for an `import()`. */
const COMMANDS: readonly ((program: Command) => void)[] = [
  sendCommand,
  runCommand,
  chatCommand,
  acpCommand,
  readCommands,
  worktreeCommands,
  controlCommands,
  setCommand,
  scheduleCommands,
  workflowCommands,
  daemonCommands,
  inspectCommand,
  platformCommands,
  clusterCommands,
  setupCommands,
  completionCommands,
];

export function registerCommands(program: Command): void {
  program.version(version());
  for (const register of COMMANDS) register(program);
  program.helpCommand(true);
}
