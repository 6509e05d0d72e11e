import type { NotifyOptions } from "../../machines/notify/options.js";
import type { WorkflowDefinition } from "../../machines/workflow/options.js";
import type { HistoryEntry } from "../../machines/workflow/records.js";
import type { Chat } from "../chat/api.js";
import type { Core } from "../core.js";
import type { Notices } from "../notify/api.js";
import type { Channels } from "../session/channels.js";
import type { SessionsOptions } from "../session/services.js";
import type { runShell } from "../workspace/shell.js";

export type WorkflowsOptions = SessionsOptions & {
  workflows: Record<string, WorkflowDefinition>;
  notify?: NotifyOptions | undefined;
};

/** What a test puts between the steps and the world. Sessions then get no worktree either. */
export interface StandIns {
  runShell: typeof runShell;
  /** A throw is the error of the promise with this key. */
  beforePromise(key: string): void;
}

export interface WorkflowsDependencies extends Core<WorkflowsOptions> {
  /** Marks the processes of this state directory. */
  owner: string;
  notices: Notices;
  chat: Pick<Chat, "tell" | "ask">;
  standIns?: StandIns | undefined;
}

/** What all runs share. */
export interface WorkflowServices extends WorkflowsDependencies {
  /** By run id: each entry of its history, once that is on disk. */
  entries: Channels<HistoryEntry>;
  unclosed: { add(run: string, sessionId: string): Promise<void> };
}

export const definitionOf = ({ options }: WorkflowsDependencies, name: string): WorkflowDefinition | undefined =>
  Object.hasOwn(options().workflows, name) ? options().workflows[name] : undefined;
