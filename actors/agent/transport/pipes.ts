import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import envPaths from "env-paths";
import { AgentError } from "../../../machines/agent/port.js";
import { messageOf } from "../../../machines/errors.js";
import { exitOf, type Invocation } from "../../workspace/sandbox.js";
import type { Launch } from "../launch.js";
import { ExitWatch, MARKER } from "./process-table.js";
import { type ProcessTree, treeOf } from "./process-tree.js";
import type { AgentStreams, Transport } from "./transport.js";

/** How long the pipes of a process that is gone may take to empty. */
const DRAIN = 500;

/** A child process on ordinary pipes, which end with the host. */
export class PipeTransport implements Transport {
  readonly tree: ProcessTree;
  #child: ChildProcess | undefined;
  #drained: Promise<unknown> | undefined;
  #exitWatch: ExitWatch | undefined;

  constructor(
    private readonly launch: Launch,
    private readonly marker: string,
  ) {
    this.tree = treeOf(marker, () => this.#child);
  }

  get pid() {
    return this.#child?.pid;
  }

  get exit() {
    return exitOf(this.#child, this.launch.sandbox);
  }

  get isDying() {
    return this.#exitWatch?.isDying ?? false;
  }

  async open(onExit: () => void, signal: AbortSignal): Promise<AgentStreams> {
    const { command, args, cwd, env } = await invocationOf(this.launch, this.marker);
    signal.throwIfAborted();
    // A process group of its own keeps the terminal's Ctrl+C from the agent.
    const child = spawn(command, args, { cwd, env, detached: true, windowsHide: true });
    await once(child, "spawn");
    this.#child = child;
    this.#drained = new Promise((resolve) => child.on("close", resolve));
    for (const part of [child, child.stdin, child.stdout, child.stderr]) part.on("error", onExit);
    child.on("exit", onExit).stdout.on("end", onExit);
    this.#exitWatch = new ExitWatch(child.pid as number);
    return { input: child.stdin, output: child.stdout, errors: child.stderr };
  }

  async close() {
    this.#exitWatch?.close();
    await Promise.race([this.#drained, pause(DRAIN, undefined, { ref: false })]);
    for (const pipe of this.#child?.stdio ?? []) pipe?.destroy();
    this.#child?.unref();
  }
}

export async function invocationOf(launch: Launch, marker: string): Promise<Invocation> {
  const { name, command, args, shared, sandbox } = launch;
  const cwd = shared ? await neutralDirectory() : launch.cwd;
  const invocation = { command, args, cwd, env: { ...launch.env, [MARKER]: marker } };
  if (!sandbox) return invocation;
  const { inSandbox } = await import("../../workspace/sandbox-command.js");
  return inSandbox(sandbox, invocation).catch((error) => {
    throw new AgentError("agent_unavailable", `Agent ${name} cannot start: ${messageOf(error)}.`);
  });
}

/** Agents read settings from the directory that they start in, so a shared one starts in nobody's project. */
export async function neutralDirectory(): Promise<string> {
  const directory = join(envPaths("holdfast", { suffix: "" }).cache, "agents");
  await mkdir(directory, { recursive: true, mode: 0o700 });
  return directory;
}
