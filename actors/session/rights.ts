import type { Settings } from "../../machines/agent/port.js";
import {
  type AgentCaller,
  assertMayAnswer,
  assertNoAgent,
  assertUnlimited,
  assertWithinRights,
  type Caller,
} from "../../machines/session/caller.js";
import { type Command, changeFor } from "../../machines/session/commands.js";
import type { SessionRecord } from "../../machines/session/records.js";
import type { Rights } from "../../machines/session/rights.js";
import { digest } from "../digest.js";
import { sessionReads } from "../store/sessions.js";
import { withAbsolutePaths } from "../workspace/sandbox.js";
import { currentSettings } from "./connection.js";
import type { KnownSession } from "./known-session.js";
import { isDeclared, readFamily, type SessionServices } from "./services.js";

export function rightsIn(
  cwd: string,
  { access, allowCommands = [], mcpServers = {}, sandbox }: Omit<Settings, "delegate">,
): Rights {
  const digests = Object.entries(mcpServers).map(([name, server]) => [name, digest(server)]);
  return {
    access,
    cwd,
    allowCommands: [...allowCommands],
    mcpServers: Object.fromEntries(digests),
    ...(sandbox && { sandbox: withAbsolutePaths(sandbox, cwd) }),
  };
}

export const rightsOf = (services: SessionServices, record: SessionRecord): Rights => ({
  ...rightsIn(record.cwd, currentSettings(services, record)),
  source: record.worktree?.source,
  remembered: record.remembered?.map(({ digest }) => digest),
});

/** The caller that may be an agent, but acts for no session. */
export const UNKNOWN_AGENT: AgentCaller = { kind: "agent", sessions: [] };

/** Nothing unless the process is in the tree of an agent. One of another host acts for no session. */
export async function agentBehind(services: SessionServices, pid: number): Promise<AgentCaller | undefined> {
  const ids = await services.pool.sessionsBehind(pid);
  if (!ids) return undefined;
  const rows = await Promise.all(ids.map((id) => services.store.read(sessionReads.byId(id))));
  const records = rows.flatMap((row) => row?.record ?? []);
  for (const record of records) await readFamily(services, record);
  const sessions = records.map((record) => ({ id: record.id, name: record.name, rights: rightsOf(services, record) }));
  return { kind: "agent", sessions };
}

const GRANTS_NOTHING: readonly Command["type"][] = ["cancel", "pause", "restart", "close", "forget", "clear"];

/** Refuses a command by which an agent would gain access. */
export function authorize(services: SessionServices, session: KnownSession, command: Command, caller: Caller): void {
  if (caller.kind !== "agent") return;
  const { id, name, record } = session;
  function assertWithin(deed: string, change?: (record: SessionRecord) => Partial<SessionRecord>) {
    if (!record) assertUnlimited(caller, deed);
    else assertWithinRights(caller, deed, () => rightsOf(services, { ...record, ...change?.(record) }));
  }
  if (command.type === "set" && command.settings.budget) assertNoAgent(caller, `change the budget of ${name}`);
  if (command.type === "set" && command.settings.delegate) assertUnlimited(caller, `let ${name} delegate`);
  if ("question" in command) assertMayAnswer(caller, id);
  // A merge writes to another checkout, protected files too.
  else if (command.type === "merge" || command.type === "discard")
    assertUnlimited(caller, `${command.type} the work of ${name}`);
  else if (command.type === "set" && command.settings.setup) assertUnlimited(caller, "give a setup command");
  else if (command.type === "set") assertWithin(`change ${name}`, (record) => changeFor(command.settings, record));
  else if (command.type === "rename") {
    // The session would get the access of the declaration.
    if (isDeclared(services, command.name)) assertUnlimited(caller, "take a declared name");
  } else if (!GRANTS_NOTHING.includes(command.type))
    assertWithin(`${command.type === "send" ? "prompt" : command.type} ${name}`);
}
