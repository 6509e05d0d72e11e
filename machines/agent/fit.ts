import type { EnvVariable, McpCapabilities, McpServer } from "@agentclientprotocol/sdk";
import { TOOL_SERVER } from "../delegation/tools.js";
import type { Environment } from "./environment.js";
import type { Overrides } from "./options.js";
import { AgentError, type LoanRequest } from "./port.js";
import type { Preset } from "./presets/preset.js";

/** The servers to name to an agent. Only a child goes without the tools for delegating, if its agent cannot reach them. */
export function fittingServers(planned: McpServer[], request: LoanRequest, takes: McpCapabilities): McpServer[] {
  const { tools, settings, agentName } = request;
  const lacksTools = tools !== undefined && !takes.http;
  if (lacksTools && !tools.areOptional)
    throw new AgentError(
      "settings_refused",
      `Agent ${agentName} cannot delegate, since it reaches no MCP server over http.`,
    );
  const { [TOOL_SERVER]: _, ...others } = settings.mcpServers ?? {};
  assertMcpFits(lacksTools ? others : settings.mcpServers, takes, agentName);
  return lacksTools ? planned.filter(({ name }) => name !== TOOL_SERVER) : planned;
}

export function assertMcpFits(servers: Overrides["mcpServers"], takes: McpCapabilities, agent: string): void {
  for (const [name, server] of Object.entries(servers ?? {})) {
    if (!("url" in server) || takes[server.type ?? "http"]) continue;
    const problem = `cannot reach MCP servers over ${server.type ?? "http"}. Give mcpServers.${name} a command instead`;
    throw new AgentError("settings_refused", `Agent ${agent} ${problem}.`);
  }
}

/** Splits MCP servers between the session and, for an agent that takes local ones only there, its command line. */
export function routeMcpServers(servers: McpServer[], { localMcpFlag }: Preset, cwd: string) {
  const local = localMcpFlag ? servers.filter((server) => "command" in server) : [];
  const env: Environment = {};
  // Anyone can read a command line, so the values go through the environment.
  const refer = ({ name, value }: EnvVariable) => {
    const variable = `HOLDFAST_MCP_${Object.keys(env).length}`;
    env[variable] = value;
    return [name, `\${${variable}}`];
  };
  const entries = local.map(({ name, command, args, env }) => [
    name,
    { type: "local", command, args, cwd, env: Object.fromEntries(env.map(refer)), tools: ["*"] },
  ]);
  const flag = localMcpFlag && local.length > 0 ? localMcpFlag : undefined;
  return {
    forSession: flag ? servers.filter((server) => !("command" in server)) : servers,
    args: flag ? [flag, JSON.stringify({ mcpServers: Object.fromEntries(entries) })] : [],
    env,
  };
}
