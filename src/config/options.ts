import { z } from "zod";
import type { Logger } from "../../actors/observe/log.js";
import { PlatformOptions } from "../../actors/platforms/index.js";
import { checkSchedules } from "../../actors/schedule/definition.js";
import type { PermissionHandler } from "../../actors/session/api.js";
import { checkRouting } from "../../machines/chat/options.js";
import { StoreOptions } from "../../machines/cluster/options.js";
import { messageOf } from "../../machines/errors.js";
import { checkNotify, questionTimeout } from "../../machines/notify/options.js";
import { CoreOptions, chooseAgent, defaultAgentOf } from "../../machines/options.js";
import { ScheduleOptions } from "../../machines/schedule/options.js";
import { Name, parse } from "../../machines/values.js";
import { WorkflowOptions } from "../../machines/workflow/options.js";
import { InspectorOptions } from "../inspector/options.js";

const LEVELS = ["debug", "info", "warn", "error"] as const;
const isLogger = (value: unknown) => LEVELS.every((level) => typeof (value as Logger | null)?.[level] === "function");

/** The options of `createSystem`, which are also the contents of `holdfast.toml`. */
export const Options = CoreOptions.extend({
  /** Without it, `HOLDFAST_HOME` or the platform's usual place. */
  stateDir: z.string().min(1).optional(),
  store: StoreOptions,
  platforms: z.record(Name, PlatformOptions).default({}),
  schedules: z.record(Name, ScheduleOptions).default({}),
  workflows: z.record(Name, WorkflowOptions).default({}),
  inspector: InspectorOptions.optional(),
  /** Whether `holdfast send` starts a daemon when none runs. */
  autostart: z.boolean().optional(),
  logger: z.custom<Logger>(isLogger, "expected an object with debug, info, warn and error").optional(),
  onPermission: z.custom<PermissionHandler>((value) => typeof value === "function", "expected a function").optional(),
}).superRefine((options, check) => {
  const { agents, defaultAgent, sessions } = options;
  const needsAgent = (field: string, name: string | undefined) => {
    try {
      chooseAgent(agents, name, field);
    } catch (error) {
      check.addIssue({ code: "custom", message: messageOf(error) });
    }
  };
  if (defaultAgent !== undefined) needsAgent("defaultAgent", defaultAgent);
  for (const [name, { agent }] of Object.entries(sessions))
    needsAgent(`sessions.${name}.agent`, agent ?? defaultAgentOf(options, name));
  for (const [name, { agent }] of Object.entries(options.workflows))
    if (agent !== undefined) needsAgent(`workflows.${name}.agent`, agent);
  checkRouting(options, check);
  checkSchedules(options, check);
  checkNotify(options, check);
});
export type Options = z.output<typeof Options>;
export type SystemOptions = z.input<typeof Options>;

export function parseOptions(input: unknown): Options {
  const options = parse(Options, input, "options", "invalid_options");
  const { notify, timeouts } = options;
  const isSet = (input as SystemOptions).timeouts?.permission !== undefined;
  if (!notify) return options;
  const permission = questionTimeout(notify, isSet ? timeouts.permission : undefined);
  return { ...options, timeouts: { ...timeouts, permission } };
}
