import type { AgentOptions, Overrides } from "../agent/options.js";
import type { Settings } from "../agent/port.js";
import { limitsBelow } from "../delegation/options.js";
import { atMost, type Sandbox } from "../workspace/sandbox.js";
import { isNarrower } from "./access.js";
import { covers } from "./allow-commands.js";

/** What is left to a child whose parent cannot be read. */
export const NO_RIGHTS: Settings = { access: "read-only", sandbox: { write: [], hide: [] } };

interface Child {
  /** What a person has set for the child. */
  own: Overrides;
  /** Its agent's options, if that is not the parent's agent. */
  otherAgent: AgentOptions | undefined;
  /** The sandbox that those two ask for, with paths spelt as in the parent's. */
  sandbox: Sandbox | undefined;
}

/** A child has its parent's settings. Its own, and those of another agent, can narrow them and never widen them. */
export function inheritedSettings(parent: Settings, { own, otherAgent, sandbox: wantedSandbox }: Child): Settings {
  const isCapped = parent.access !== "full";
  const wanted = own.access ?? otherAgent?.access ?? parent.access;
  const { model, options, mcpServers } = otherAgent ?? parent;
  const servers = own.mcpServers ?? mcpServers;
  const parentsServers = Object.values(parent.mcpServers ?? {}).map((server) => JSON.stringify(server));
  const mayUse = ([, server]: [string, unknown]) =>
    (!isCapped && !parent.sandbox) || parentsServers.includes(JSON.stringify(server));
  const sandbox = atMost(parent.sandbox, wantedSandbox);
  const delegate = limitsBelow(parent.delegate, own.delegate);
  return {
    access: isNarrower(wanted, parent.access) ? wanted : parent.access,
    model: own.model ?? model,
    options: (own.options ?? options) && { ...options, ...own.options },
    mcpServers: servers && Object.fromEntries(Object.entries(servers).filter(mayUse)),
    allowCommands:
      own.allowCommands?.filter((command) => !isCapped || covers(parent.allowCommands, command)) ??
      parent.allowCommands,
    ...(sandbox && { sandbox }),
    ...(delegate && { delegate }),
  };
}
