import { spawn } from "node:child_process";
import { once } from "node:events";
import { inheritedEnvironment } from "../../machines/agent/environment.js";
import type { Sandbox } from "../../machines/workspace/sandbox.js";
import type { Exit } from "../../machines/workspace/shell.js";
import { MARKER } from "../agent/transport/process-table.js";
import { newMarker, treeOf } from "../agent/transport/process-tree.js";
import { existingDirectory } from "../paths.js";
import type { Secrets } from "../secrets.js";
import { exitOf, withAbsolutePaths } from "./sandbox.js";

/** The system whose marker a command's processes carry. */
interface ShellHost {
  owner: string;
  store: { epoch: number };
  secrets: Secrets;
  stateDir: string;
}

interface ShellCommand {
  command: string;
  cwd: string;
  /** `"$1"`, `"$2"` and so on in the command. */
  args?: string[];
  input?: unknown;
  /** Variables beside the basic ones. */
  env?: NodeJS.ProcessEnv;
  longestOutput?: number;
  /** Hears the end of both its outputs as they grow, unmasked. */
  onOutput?(tail: string): void;
  /** The session's, as its status has it. The command may write in `cwd`, whatever the session's access is. */
  sandbox?: Sandbox | undefined;
}

/** One that can be sent to another node. */
export type PlainCommand = Omit<ShellCommand, "onOutput">;

const LONGEST_TAIL = 20_000;

/**
 * Runs a command with an agent's basic environment and marker, and ends whatever it started.
 * `input` reaches it only on its standard input, as text or else as a line of JSON, so no shell ever reads it.
 */
export async function runShell(
  { owner, store, secrets, stateDir }: ShellHost,
  { command, args = [], cwd: directory, input, env: more, longestOutput = 0, sandbox, onOutput }: ShellCommand,
  signal: AbortSignal,
): Promise<Exit> {
  signal.throwIfAborted();
  const marker = newMarker({ owner, epoch: store.epoch });
  const env = { ...inheritedEnvironment(process.env, {}), ...more, HOLDFAST_HOME: stateDir, [MARKER]: marker };
  const cwd = existingDirectory(directory, "cwd");
  const plan = sandbox && { ...withAbsolutePaths(sandbox, directory), stateDir, cwd: directory, isReadOnly: false };
  const inShell = { command: "/bin/sh", args: ["-c", command, "/bin/sh", ...args], env, cwd };
  const boxed = plan && (await import("./sandbox-command.js").then(({ inSandbox }) => inSandbox(plan, inShell)));
  signal.throwIfAborted();
  const tree = treeOf(marker, () => child);
  const program = boxed || inShell;
  const child = spawn(program.command, program.args, { cwd, env: program.env, detached: true });
  const text = typeof input === "string" || input === undefined ? input : `${JSON.stringify(input)}\n`;
  // It need not read its input.
  child.stdin.on("error", () => {}).end(text);
  let [stdout, tail] = ["", ""];
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text) => {
      tail = (tail + text).slice(-LONGEST_TAIL);
      onOutput?.(tail);
      if (stream === child.stdout && stdout.length <= longestOutput) stdout += text;
    });
  }
  const drained = new Promise((resolve) => child.on("close", resolve));
  const aborted = once(signal, "abort");
  try {
    await once(child, "exit", { signal });
  } finally {
    await tree.end();
  }
  await Promise.race([drained, aborted]);
  const exit = exitOf(child, plan);
  return { ending: exit.signal ?? exit.code, stdout, tail: secrets.mask(tail) };
}
