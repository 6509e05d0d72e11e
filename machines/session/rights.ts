import type { Access } from "../agent/access.js";
import { type Sandbox, sandboxExcess } from "../workspace/sandbox.js";
import { isNarrower } from "./access.js";

/** What a session's agent may do without asking. It holds no secret, so it can be carried to another node. */
export interface Rights {
  access: Access;
  /** Canonical. */
  cwd: string;
  /** The directory that its worktree is a copy of. Whoever may work there may work in the copy. */
  source?: string | undefined;
  allowCommands: string[];
  /** The digests of what a person has allowed for the rest of the session. */
  remembered?: string[] | undefined;
  /** By name, a digest of each server's options. */
  mcpServers: Record<string, string>;
  /** With absolute paths. */
  sandbox?: Sandbox | undefined;
}

/** A hidden folder, such as `.git`, may hold files that an agent has to ask about from further up. */
const isWithin = (directory: string, outer: string) =>
  `${directory}/`.startsWith(outer.replace(/\/?$/, "/")) && !`/${directory.slice(outer.length)}`.includes("/.");

/** Whether the agent can do by itself whatever any session could. */
export const isUnlimited = ({ access, sandbox }: Rights) => access === "full" && !sandbox;

/** A sandbox shows a session its directory, and lets it write there. */
function excessOverSandbox(wanted: Rights, { cwd, sandbox }: Rights): string | undefined {
  if (!sandbox) return undefined;
  const isHidden = sandbox.hide.some((path) => isWithin(wanted.cwd, path) && !`${cwd}/`.startsWith(`${path}/`));
  const isOutside = isHidden || !isWithin(wanted.cwd, cwd);
  return (
    sandboxExcess(wanted.sandbox, sandbox) ?? (isOutside ? `${wanted.cwd}, outside the agent's sandbox` : undefined)
  );
}

/** Says what `wanted` allows and `own` does not, if anything. */
export function excessOf(given: Rights, own: Rights): string | undefined {
  const wanted = given.source && !isWithin(given.cwd, own.cwd) ? { ...given, cwd: given.source } : given;
  const beyond = excessOverSandbox(wanted, own);
  if (beyond || own.access === "full") return beyond;
  if (isNarrower(own.access, wanted.access)) return `${wanted.access} access, and the agent has ${own.access}`;
  const command = wanted.allowCommands.find((entry) => !own.allowCommands.includes(entry));
  if (command) return `${JSON.stringify(command)} in allowCommands, and the agent does not`;
  if (wanted.remembered?.some((digest) => !own.remembered?.includes(digest)))
    return "what a person allowed for that session, and the agent does not";
  const servers = Object.values(own.mcpServers);
  const [server] = Object.entries(wanted.mcpServers).find(([, digest]) => !servers.includes(digest)) ?? [];
  if (server) return `the MCP server ${server}, and the agent does not`;
  const actsUnasked = wanted.access !== "ask" || wanted.allowCommands.length > 0;
  if (actsUnasked && !isWithin(wanted.cwd, own.cwd))
    return `access to ${wanted.cwd}, and the agent works in ${own.cwd}`;
  return undefined;
}
