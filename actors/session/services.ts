import type { Overrides } from "../../machines/agent/options.js";
import type { Pool } from "../../machines/agent/port.js";
import type { HoldfastError } from "../../machines/errors.js";
import type { CoreOptions } from "../../machines/options.js";
import type { SessionEvent } from "../../machines/session/events.js";
import type { Secrets } from "../secrets.js";
import type { Store } from "../store/store.js";
import type { PermissionHandler, SessionSnapshot } from "./api.js";
import type { Channels } from "./channels.js";
import type { Feeds } from "./feed.js";
import type { Homes } from "./homes.js";
import type { ReadModel } from "./read-model.js";

export type SessionsOptions = CoreOptions & { onPermission?: PermissionHandler | undefined };

/** What a declaration or a schedule sets for a session. It is not stored, so it may hold secrets. */
export interface OwnerSettings {
  overrides: Overrides;
  keepAlive?: boolean | undefined;
  declared?: { agent: string; cwd: string } | undefined;
}

/** Tells followers where there is more to read: in one turn, or anywhere, because hints may have been lost. */
export type Hint = { type: "turn"; turn: string } | { type: "resync" };

/** What sessions say, by session id. It belongs to the port, so listeners outlast every restart. */
export interface SessionStreams {
  events: Channels<SessionEvent>;
  snapshots: Channels<SessionSnapshot>;
  hints: Channels<Hint>;
  feeds: Feeds;
}

/** What all sessions share, and what outlives each one's actor. */
export interface SessionServices extends SessionStreams {
  store: Store;
  pool: Pool;
  secrets: Secrets;
  stateDir: string;
  /** The host is closing, and leaves its agents to the next one. */
  isHandingOver(): boolean;
  options(): SessionsOptions;
  /** By session id. */
  ownerSettings: Map<string, OwnerSettings>;
  /** By name: why a declared session cannot be used. */
  problems: Map<string, HoldfastError>;
  homes(): Homes;
  views: ReadModel;
}

export const isDeclared = ({ options }: SessionServices, name: string) => Object.hasOwn(options().sessions, name);
