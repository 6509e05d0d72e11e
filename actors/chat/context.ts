import type { SharedOptions } from "../../machines/chat/options.js";
import type { PlatformAdapter } from "../../machines/chat/port.js";
import type { CoreOptions } from "../../machines/options.js";
import type { Core } from "../core.js";
import type { HostedWorkflows } from "../workflow/api.js";
import type { Outbox } from "./outbox.js";
import type { ChatQuestions } from "./questions.js";
import type { SessionWatcher } from "./watcher.js";

/** What belongs to a platform's name, and so outlives the platform's reloads. */
export interface PlatformState {
  readonly outbox: Outbox;
  readonly questions: ChatQuestions;
  readonly watcher: SessionWatcher;
  /** The `seq` of each command that has been begun and whose answer is not stored yet. */
  readonly begunCommands: Set<number>;
}

/** What the actors of one running platform share. */
export interface PlatformContext extends PlatformState {
  readonly name: string;
  readonly options: SharedOptions;
  readonly adapter: PlatformAdapter;
  readonly core: Core<CoreOptions> & {
    /** They start after chat, so a message may have to wait for them. */
    workflows: Promise<HostedWorkflows>;
  };
}
