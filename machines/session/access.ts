import { ACCESS_LEVELS, type Access } from "../agent/access.js";
import type { PermissionRequest } from "../agent/content.js";
import type { AgentOptions, Overrides } from "../agent/options.js";
import type { Settings } from "../agent/port.js";
import { limitsOf } from "../delegation/options.js";
import { sandboxOf } from "../workspace/sandbox.js";
import { admits, covers, type Reach } from "./allow-commands.js";
import type { SessionRecord } from "./records.js";

export type Decision = "allow" | "deny" | "ask";

const LOOKS = ["read", "search"];
const CHANGES = ["edit", "delete", "move"];
/** The arguments of a shell tool that leave a command as it reads. Any other may be its environment or its shell. */
const PLAIN_INPUT =
  /^(command|commands|cmd|cwd|workdir|dir_path|description|justification|explanation|summary|timeout\w*|initial_wait|mode|shellId|(run_in|is)_background)$/;

/** The session's directory, as the file system has it now. */
export interface Directory extends Reach {
  is(path: string): boolean;
  /** A file that was sent to this session. It counts as inside, for reading. */
  isUpload(path: string): boolean;
}

export const isNarrower = (a: Access, b: Access) => ACCESS_LEVELS.indexOf(a) < ACCESS_LEVELS.indexOf(b);

const isUnset = (value: unknown) => !value || (typeof value === "object" && Object.keys(value).length === 0);

const isPlainInput = (input: unknown) =>
  Object.entries(input ?? {}).every(([field, value]) => PLAIN_INPUT.test(field) || isUnset(value));

export function decide(
  { access, allowCommands }: Settings,
  request: PermissionRequest,
  directory: Directory,
): Decision {
  const { kind, command, cwd, input, paths = [] } = request;
  if (access === "full") return "allow";
  const isHere = cwd === undefined || directory.is(cwd);
  if (kind === "execute" || command !== undefined) {
    const isPlain = kind === "execute" && command !== undefined && isHere && isPlainInput(input);
    if (isPlain && admits(allowCommands, command, directory)) return "allow";
    return access === "read-only" ? "deny" : "ask";
  }
  if (LOOKS.includes(kind) && isHere && paths.length > 0 && paths.every(directory.isUpload)) return "allow";
  if (access === "ask") return "ask";
  if (access === "read-only" && (CHANGES.includes(kind) || kind === "switch_mode")) return "deny";
  const isGranted = (path: string) =>
    CHANGES.includes(kind) ? directory.isOrdinaryFile(path) : LOOKS.includes(kind) && directory.isInside(path);
  return isHere && paths.length > 0 && paths.every(isGranted) ? "allow" : "ask";
}

/** Whether what a declaration or a schedule gives a session lets the request be allowed unasked. */
export function isWithinCeiling(
  given: Overrides,
  agent: AgentOptions | undefined,
  request: PermissionRequest,
  directory: Directory,
): boolean {
  const { access = "full", allowCommands = agent?.allowCommands } = given;
  const capsCommand = given.allowCommands && (request.kind === "execute" || request.command !== undefined);
  return decide({ access: capsCommand ? "ask" : access, allowCommands }, request, directory) === "allow";
}

/** The agent's settings, under those given by a declaration or a schedule, under the session's own. */
export function settingsOf(record: SessionRecord, agent: AgentOptions | undefined, given?: Overrides): Settings {
  const own = record.overrides;
  const above: Overrides = given ?? record.given ?? {};
  const access = own.access ?? above.access ?? (agent ? (agent.access ?? "ask") : "read-only");
  const granted = above.allowCommands ?? agent?.allowCommands;
  // What a declaration or a schedule allows is a ceiling.
  const isCapped = above.allowCommands !== undefined || (above.access ?? "full") !== "full";
  const sandbox = sandboxOf(agent?.sandbox, above.sandbox, own.sandbox);
  const delegate = limitsOf(own.delegate ?? above.delegate ?? agent?.delegate);
  return {
    access: above.access && isNarrower(above.access, access) ? above.access : access,
    model: own.model ?? above.model ?? agent?.model,
    options: (own.options ?? above.options ?? agent?.options) && {
      ...agent?.options,
      ...above.options,
      ...own.options,
    },
    mcpServers: own.mcpServers ?? above.mcpServers ?? agent?.mcpServers,
    allowCommands: own.allowCommands?.filter((command) => !isCapped || covers(granted, command)) ?? granted,
    ...(sandbox && { sandbox }),
    ...(delegate && { delegate }),
  };
}
