import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, resolve } from "node:path";
import type { McpServer } from "@agentclientprotocol/sdk";
import { type Environment, inheritedEnvironment } from "../../machines/agent/environment.js";
import type { Speaker } from "../../machines/agent/faults.js";
import { routeMcpServers } from "../../machines/agent/fit.js";
import type { AgentOptions, Overrides } from "../../machines/agent/options.js";
import { AgentError, type Settings } from "../../machines/agent/port.js";
import { presetOf } from "../../machines/agent/presets/index.js";
import { messageOf } from "../../machines/errors.js";
import type { Secret } from "../../machines/values.js";
import type { Secrets } from "../secrets.js";
import { type SandboxPlan, withAbsolutePaths } from "../workspace/sandbox.js";
import { statePlacesOf } from "./own-state.js";

/** How to start an agent's process. */
export interface Launch extends Speaker {
  command: string;
  args: string[];
  env: Environment;
  /** The directory of the session that needs it. */
  cwd: string;
  /** Those that are named when a conversation is opened. */
  mcpServers: McpServer[];
  shared: boolean;
  turnsPerProcess: number | undefined;
  sandbox?: SandboxPlan | undefined;
  /** Equal for launches whose processes can stand in for each other. */
  kind: string;
}

/** A preset's arguments stay when only its command is replaced, as by a full path. */
function commandOf(agent: AgentOptions): { command: string; args: string[] } {
  const preset = presetOf(agent);
  const args = agent.args ?? preset.args ?? [];
  if (!agent.command && preset.script) {
    return { command: process.execPath, args: [createRequire(import.meta.url).resolve(preset.script), ...args] };
  }
  const command = agent.command ?? preset.command ?? "";
  return { command: /[\\/]/.test(command) ? resolve(expandHome(command, homedir())) : command, args };
}

export function planLaunch(
  name: string,
  agent: AgentOptions,
  cwd: string,
  settings: Settings,
  secrets: Secrets,
): Launch {
  const preset = presetOf(agent);
  const { access } = settings;
  const guards = access === "full" ? {} : preset.guardEnv;
  const mayShare = Object.keys(preset.sharingEnv ?? {}).every((variable) => !agent.env?.[variable]);
  const shared = agent.shared ?? (preset.shared === true && mayShare);
  const inherited = inheritedEnvironment(process.env, preset);
  const hasKey = preset.keyLogin?.keys.some((key) => agent.env?.[key] ?? inherited[key]);
  const given = {
    ...preset.env,
    ...inherited,
    ...(hasKey && preset.keyLogin?.env),
    ...guards,
    ...(shared && preset.sharingEnv),
    ...(settings.delegate && preset.delegateEnv),
    ...agent.env,
  };
  const mcp = routeMcpServers(mcpServersOf(settings.mcpServers, secrets), preset, cwd);
  const env = { ...reveal(given, `agents.${name}.env`, secrets), ...mcp.env };
  const { command, args } = commandOf(agent);
  const plan = { name, command, args: [...args, ...mcp.args], env, shared, turnsPerProcess: agent.turnsPerProcess };
  const files = shared ? preset.processWideFiles?.flatMap((file) => findUpwards(cwd, file)) : [];
  const kind = hash(
    "sha256",
    JSON.stringify([plan, agent.preset, access, files, preset.processWideMcp && mcp.forSession]),
  );
  return { ...plan, preset, cwd, kind, mcpServers: mcp.forSession };
}

/** The same launch in the sandbox that the settings ask for, if any. `uploads` are folders that it may read. */
export function withSandbox(launch: Launch, settings: Settings, stateDir: string, uploads: string[]): Launch {
  if (!settings.sandbox) return launch;
  const { cwd, preset, env } = launch;
  const servers = Object.values(settings.mcpServers ?? {});
  const sandbox = {
    ...withAbsolutePaths(settings.sandbox, cwd),
    ...{ stateDir, cwd, uploads },
    isReadOnly: settings.access === "read-only",
    ownState: statePlacesOf(preset, env),
    programs: servers
      .flatMap((server) => ("url" in server ? [] : [server.command, ...(server.args ?? [])]))
      .filter(isAbsolute),
  };
  return {
    ...launch,
    sandbox,
    kind: hash("sha256", JSON.stringify([launch.kind, sandbox])),
  };
}

function mcpServersOf(servers: Overrides["mcpServers"], secrets: Secrets): McpServer[] {
  const pairs = (values: Record<string, Secret> = {}, field: string) =>
    Object.entries(reveal(values, field, secrets)).map(([name, value]) => ({ name, value }));
  return Object.entries(servers ?? {}).map(([name, server]) =>
    "url" in server
      ? {
          name,
          type: server.type ?? "http",
          url: server.url,
          headers: pairs(server.headers, `mcpServers.${name}.headers`),
        }
      : { name, command: server.command, args: server.args ?? [], env: pairs(server.env, `mcpServers.${name}.env`) },
  );
}

/** A path of the agent's, with `~`, `{home}` and `{id}` filled in as the agent itself sees them. */
export function agentPath(template: string, { env, preset, cwd }: Launch, id = ""): string {
  const userHome = env.HOME ?? homedir();
  const [home = userHome] = (preset.home ?? []).flatMap((path) => {
    const [, variable = "", rest = ""] = path.match(/^\$(\w+)(.*)/) ?? [];
    return variable ? (env[variable]?.concat(rest) ?? []) : expandHome(path, userHome);
  });
  const filled = expandHome(template, userHome).replace(/\{(home|id)\}/g, (_, part) => (part === "id" ? id : home));
  return resolve(cwd, filled);
}

const expandHome = (path: string, home: string) => path.replace(/^~(?=[\\/])/, () => home);

/** Whatever `Secrets` learns is masked in replies, so it is told only what is really secret. */
function reveal(values: Record<string, Secret>, field: string, secrets: Secrets): Environment {
  const revealOne = (name: string, value: Secret) => {
    const text = typeof value === "string" ? value : secrets.reveal(value, `${field}.${name}`);
    secrets.learnVariable(name, text);
    return text;
  };
  try {
    return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, revealOne(name, value)]));
  } catch (error) {
    throw new AgentError("agent_unavailable", messageOf(error));
  }
}

export function findUpwards(directory: string, file: string): string[] {
  const here = existsSync(join(directory, file)) ? [join(directory, file)] : [];
  return dirname(directory) === directory ? here : [...here, ...findUpwards(dirname(directory), file)];
}
