import type { Definition } from "../../machines/schedule/options.js";
import { assertUnlimited, assertWithinRights, type Caller, isLimited } from "../../machines/session/caller.js";
import { sandboxOf } from "../../machines/workspace/sandbox.js";
import { canonical } from "../paths.js";
import { rightsIn } from "../session/rights.js";
import type { ScheduleServices } from "./services.js";
import { workerOverrides } from "./target.js";

/** Refuses an agent a schedule whose runs would have more access than it has. `boundTo` is the id of its session. */
export async function authorizeSchedule(
  { sessions, options }: ScheduleServices,
  caller: Caller,
  deed: string,
  definition: Definition,
  boundTo?: string,
): Promise<void> {
  if (!isLimited(caller)) return;
  const { setup, gate, promptHook, resultHook, session, agent, cwd = "" } = definition;
  if (gate || promptHook || resultHook) assertUnlimited(caller, `${deed}, which has a gate or a hook,`);
  if (definition.workflow) assertUnlimited(caller, `${deed}, which starts a workflow,`);
  if (setup) assertUnlimited(caller, `${deed}, which has a setup command,`);
  if (!session) {
    const ofAgent = options().agents[sessions.agentFor(agent)];
    const { mcpServers = ofAgent?.mcpServers } = definition;
    const sandbox = sandboxOf(ofAgent?.sandbox, definition.sandbox);
    return assertWithinRights(caller, deed, () =>
      rightsIn(canonical(cwd), { ...workerOverrides({ ...definition, mcpServers }), sandbox }),
    );
  }
  // The session that it is bound to may have been renamed since, and another may have its name.
  for (const key of boundTo ? [session, boundTo] : [session]) {
    const rights = await sessions.rightsOf(key);
    if (rights) assertWithinRights(caller, deed, () => rights);
    else if (!boundTo) assertUnlimited(caller, `${deed}, whose session is not known,`);
  }
}
