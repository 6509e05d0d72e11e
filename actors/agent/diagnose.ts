import { execFile } from "node:child_process";
import { access, constants, stat } from "node:fs/promises";
import { delimiter, resolve } from "node:path";
import { promisify } from "node:util";
import { missingCommand } from "../../machines/agent/faults.js";
import type { AgentOptions } from "../../machines/agent/options.js";
import { messageOf } from "../../machines/errors.js";
import { Secrets } from "../secrets.js";
import { type Launch, planLaunch } from "./launch.js";

export interface Diagnosis {
  ok: boolean;
  /** What was found or, if it is not `ok`, what is wrong and how to fix it. */
  message: string;
  /** It is installed, and lacks only this version of Node. */
  needsNode?: number | undefined;
}

/** Checks that an agent could be started, without starting it. Never rejects. */
export async function diagnoseAgent(name: string, agent: AgentOptions): Promise<Diagnosis> {
  if (agent.run) return { ok: true, message: "runs inside the host" };
  try {
    const launch = planLaunch(
      name,
      agent,
      process.cwd(),
      { access: "ask", mcpServers: agent.mcpServers },
      new Secrets(),
    );
    const path = await findProgram(launch.command, launch);
    if (!path) return { ok: false, message: missingCommand(launch, launch.command) };
    const problem = await nodeProblem(launch, path);
    return problem
      ? { ok: false, message: problem, needsNode: launch.preset.node }
      : { ok: true, message: launch.preset.script && !agent.command ? "built in" : path };
  } catch (error) {
    return { ok: false, message: messageOf(error) };
  }
}

async function findProgram(command: string, { env }: Launch): Promise<string | undefined> {
  for (const directory of (env.PATH ?? "").split(delimiter)) {
    const path = resolve(directory, command);
    const isProgram = await access(path, constants.X_OK).then(
      async () => (await stat(path)).isFile(),
      () => false,
    );
    if (isProgram) return path;
  }
  return undefined;
}

/** An adapter runs on the Node that its own search path finds, which need not be the host's. */
async function nodeProblem(launch: Launch, program: string): Promise<string | undefined> {
  const { name, preset, env } = launch;
  if (!preset.node) return undefined;
  const node = /[\\/]node$/.test(program) ? program : await findProgram("node", launch);
  const version = node && (await promisify(execFile)(node, ["--version"], { env, timeout: 10_000 })).stdout.trim();
  if (version && Number.parseInt(version.slice(1), 10) >= preset.node) return undefined;
  const found = version ? `${node} is ${version}` : "there is none on its search path";
  return `Agent ${name} needs Node ${preset.node} or later, but ${found}. Install a newer one, and put its folder first in PATH or in agents.${name}.env.PATH.`;
}
