import type { Subject } from "rxjs";
import type { Definition } from "../../machines/schedule/options.js";
import type { RunRecord } from "../../machines/schedule/records.js";
import type { Chat } from "../chat/api.js";
import type { Core } from "../core.js";
import type { SessionsOptions } from "../session/services.js";
import type { HostedWorkflows } from "../workflow/api.js";

export type SchedulesOptions = SessionsOptions & {
  schedules: Record<string, Definition>;
  platforms: Record<string, unknown>;
  workflows: Record<string, unknown>;
};

/** Where the schedules run. */
export interface SchedulesHost {
  /** Marks the processes of this state directory. */
  owner: string;
  /** A node that takes over the lead has nobody to refuse a mistake to. */
  isTakeover: boolean;
}

export interface SchedulesDependencies extends Core<SchedulesOptions>, SchedulesHost {
  chat: Chat;
  workflows: HostedWorkflows;
}

/** What all schedules share. */
export interface ScheduleServices extends SchedulesDependencies {
  /** Each run, whenever a change to it is on disk. */
  stored: Subject<RunRecord>;
}
