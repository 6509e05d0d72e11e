import { hash } from "node:crypto";
import type { PermissionRequest } from "../../machines/agent/content.js";
import type { Overrides } from "../../machines/agent/options.js";
import { type Decision, decide, isWithinCeiling } from "../../machines/session/access.js";
import { hasPlainYes, withoutLasting } from "../../machines/session/permission-options.js";
import type { SessionRecord } from "../../machines/session/records.js";
import { identityOf, MOST_REMEMBERED } from "../../machines/session/remembered.js";
import { currentSettings, parentsSettings } from "./connection.js";
import { directoryOf } from "./directory.js";
import type { SessionServices } from "./services.js";

/** What a session's present settings make of a permission request. */
export interface Ruling {
  /** `remembered` allows, too. */
  decision: Decision | "remembered";
  /** The options that a person may choose. */
  options?: PermissionRequest["options"];
  /** Why it cannot be allowed for the rest of the session, if it cannot. */
  cannotRemember?: string | undefined;
}

export const digestOf = (request: PermissionRequest, { cwd }: SessionRecord): string =>
  hash("sha256", identityOf(request, cwd));

function ceilingOf(services: SessionServices, record: SessionRecord): Overrides {
  if (!record.ancestors) return services.ownerSettings.get(record.id)?.overrides ?? record.given ?? {};
  const { access, allowCommands = [] } = parentsSettings(services, record);
  return access === "full" ? {} : { access, allowCommands };
}

export function rule(services: SessionServices, record: SessionRecord, request: PermissionRequest): Ruling {
  const agent = services.options().agents[record.agent];
  const directory = directoryOf(services, record);
  const settings = currentSettings(services, record);
  const decision = decide(settings, request, directory);
  const isPlain = hasPlainYes(request.options);
  if (decision === "deny" || (decision === "allow" && isPlain)) return { decision };

  const ceiling = ceilingOf(services, record);
  const isCapped = !isWithinCeiling(ceiling, agent, request, directory);
  const switchesMode = request.kind === "switch_mode";
  const { remembered = [] } = record;
  const obstacle =
    (isCapped && "That would exceed what the session's declaration, schedule or parent allows.") ||
    ((switchesMode || !isPlain) && "It is a choice, which is made anew each time.");
  const digest = obstacle || remembered.length === 0 ? undefined : digestOf(request, record);
  if (remembered.some((entry) => entry.digest === digest)) return { decision: "remembered" };

  // What the agent keeps, or the mode that it moves to, would be wider than the session may be.
  const staysNarrow = isCapped || settings.access === "read-only" || (switchesMode && settings.access !== "full");
  const isFull = remembered.length >= MOST_REMEMBERED;
  return {
    decision: "ask",
    options: request.options && staysNarrow ? withoutLasting(request.options) : request.options,
    cannotRemember: obstacle || (isFull ? `The session remembers ${MOST_REMEMBERED} requests already.` : undefined),
  };
}
