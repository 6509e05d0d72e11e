import type { ChatTarget } from "../../machines/chat/options.js";
import type { PlatformStatus } from "../../machines/chat/status.js";
import type { EventSource, KeptFile } from "../../machines/session/events.js";
import type { OpenQuestion } from "../../machines/session/question-events.js";

export type { ChatTarget, PlatformStatus };

export interface Delivery {
  state: "pending" | "delivered" | "failed";
  /** Why it was given up, or why the latest try failed. */
  error?: string | undefined;
}

/** `system.platforms`. An unknown platform is refused with `not_found`. */
export interface Platforms {
  list(): Promise<PlatformStatus[]>;
  /** Starts a platform afresh, whether it is parked, waiting or connected. */
  restart(name: string): Promise<void>;
  /** Resolves once the Markdown is in the outbox. Repeating a key within 30 days does nothing. */
  notify(target: ChatTarget, text: string, options?: { key?: string | undefined }): Promise<void>;
  delivery(platform: string, key: string): Promise<Delivery | undefined>;
}

export interface AskOptions {
  isCopy?: boolean;
  /** Only the owners may answer, as with a copy. */
  isForOwners?: boolean | undefined;
}

/** What the rest of the system may ask of chat. */
export interface Chat extends Platforms {
  has(platform: string): boolean;
  /** Follows the notice with this key by a session's files. */
  attach(target: ChatTarget, key: string, sessionId: string, files: KeptFile[]): Promise<void>;
  /** As `notify`, and a reply to the text goes to the session. */
  tell(target: ChatTarget, key: string, text: string, sessionId: string | undefined): Promise<void>;
  /**
   * Puts an open question to the allowed senders of a chat. If it cannot be delivered, it is denied.
   * A copy is for `[notify]`: it is for the owners, and the question stays open without it.
   */
  ask(target: ChatTarget, question: OpenQuestion & EventSource, options?: AskOptions): Promise<void>;
}
