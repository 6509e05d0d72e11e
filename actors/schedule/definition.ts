import type { z } from "zod";
import { type ErrorCode, HoldfastError, messageOf } from "../../machines/errors.js";
import { chooseAgent } from "../../machines/options.js";
import type { Definition } from "../../machines/schedule/options.js";
import type { Standing } from "../../machines/schedule/records.js";
import { lastsOneTurn } from "../../machines/session/lifetime.js";
import { canonical, existingDirectory } from "../paths.js";
import type { StoredSchedule } from "../store/schedules.js";
import { surveySource } from "../workspace/worktree.js";
import { calendarOf, faultOfTrigger, hostZone } from "./calendar.js";
import type { ScheduleServices, SchedulesOptions } from "./services.js";

type Surrounding = Pick<SchedulesOptions, "agents" | "defaultAgent" | "sessions" | "platforms" | "workflows">;

/** Refuses a trigger that cannot be read, and whatever names something that is not configured. */
export function checkSchedule(
  definition: Definition,
  options: Surrounding,
  check: z.RefinementCtx,
  path: string[] = [],
) {
  const { workflow, session, heartbeat, notify = [], agent = options.defaultAgent } = definition;
  const refuse = (field: string, message: string) =>
    check.addIssue({ code: "custom", path: [...path, field], message });
  const fault = faultOfTrigger(definition);
  if (fault) refuse(...fault);
  for (const { platform } of notify)
    if (!Object.hasOwn(options.platforms, platform)) refuse("notify", `there is no [platforms.${platform}]`);
  if (session && heartbeat && !Object.hasOwn(options.sessions, session))
    refuse("session", `a heartbeat needs a declared session, and there is no [sessions.${session}]`);
  if (workflow && !Object.hasOwn(options.workflows, workflow))
    refuse("workflow", `there is no [workflows.${workflow}]`);
  try {
    if (!session && !workflow) chooseAgent(options.agents, agent);
  } catch (error) {
    refuse("agent", messageOf(error).replace(/^agent: /, ""));
  }
}

export function checkSchedules(options: Surrounding & Pick<SchedulesOptions, "schedules">, check: z.RefinementCtx) {
  for (const [name, definition] of Object.entries(options.schedules))
    checkSchedule(definition, options, check, ["schedules", name]);
}

/** The form that is stored and compared. A declaration's servers may hold secrets, so they stay in the options. */
export function storedForm(definition: Definition, declared: boolean, resolve = canonical): Definition {
  const { cwd, mcpServers } = definition;
  const form = { ...definition, cwd: cwd && resolve(cwd), mcpServers: declared ? undefined : mcpServers };
  return JSON.parse(JSON.stringify(form));
}

/**
 * Checks a definition's directory, repository and session. Resolves to the id of the session to bind, if there is one.
 * `declared` are the sessions in the same options as the definition; those are bound by name.
 */
export async function checkTarget(
  { sessions }: ScheduleServices,
  { cwd, worktree, session }: Definition,
  { declared, prefix, code }: { declared: Surrounding["sessions"]; prefix: string; code: ErrorCode },
): Promise<string | undefined> {
  const refusal = (field: string, cause: string) => new HoldfastError(code, `${prefix}${field}: ${cause}`);
  if (cwd) existingDirectory(cwd, `${prefix}cwd`, code);
  if (cwd && worktree) await surveySource(canonical(cwd), `${prefix}worktree`, code);
  if (!session || Object.hasOwn(declared, session)) return undefined;
  const target = await (await sessions.get(session))?.status();
  if (lastsOneTurn(target)) throw refusal("session", `${session} is a worker, which takes no further prompt.`);
  if (target && target.state !== "closed") return target.id;
  throw refusal("session", `there is no session named ${session}. Create it first, or declare it under sessions.`);
}

const triggerOf = ({ cron, every, anchor, at, timezone }: Definition) => [cron, every, anchor, at, timezone].join("\n");

type Trigger = { definition: Definition; standing: Pick<Standing, "timezone" | "since"> };

const momentOf = ({ definition, standing }: Trigger) =>
  definition.at ? calendarOf(definition, standing).after(Number.MIN_SAFE_INTEGER) : undefined;

/** A single time is one occurrence, however it is written. */
const isSameMoment = (a: Trigger, b: Trigger) => momentOf(a) !== undefined && momentOf(a) === momentOf(b);

/** Where a new or changed definition starts from. Only a changed trigger moves its times. */
export function standingFor(definition: Definition, before: StoredSchedule | undefined, now: number): Standing {
  // A change is likely the cure for its failures, but only a person lifts a person's pause.
  const paused = before?.standing.paused === "by_hand" ? "by_hand" : undefined;
  const fresh = { failures: 0, restUntil: undefined, paused } as const;
  const set = { timezone: definition.timezone ?? hostZone(), since: now };
  const isUnchanged = before && triggerOf(before.definition) === triggerOf(definition);
  if (before && (isUnchanged || isSameMoment(before, { definition, standing: set }))) {
    const standing = isUnchanged ? before.standing : { ...before.standing, timezone: set.timezone };
    return { ...standing, ...fresh, ...(standing.paused && !paused && resumed(definition, standing, now)) };
  }
  // A single time that has passed is accounted for too: it runs within the grace, and is recorded as skipped after it.
  const cursor = definition.at ? Number.MIN_SAFE_INTEGER : now;
  return { ...before?.standing, ...fresh, ...set, cursor, nextAt: calendarOf(definition, set).after(cursor) };
}

/** What was due during a pause is not caught up, except for a single time, which follows the policy for missed runs. */
export function resumed(definition: Definition, standing: Standing, now: number): Partial<Standing> {
  if (definition.at) return {};
  const cursor = Math.max(now, standing.cursor);
  return { cursor, nextAt: calendarOf(definition, standing).after(cursor) };
}
