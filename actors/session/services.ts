import type { Overrides } from "../../machines/agent/options.js";
import type { Pool } from "../../machines/agent/port.js";
import type { ToolName } from "../../machines/delegation/tools.js";
import type { HoldfastError } from "../../machines/errors.js";
import type { CoreOptions } from "../../machines/options.js";
import type { Budget } from "../../machines/session/budget.js";
import type { DeclaredPlace } from "../../machines/session/context.js";
import type { SessionEvent } from "../../machines/session/events.js";
import type { SessionRecord } from "../../machines/session/records.js";
import type { Secrets } from "../secrets.js";
import type { Store } from "../store/store.js";
import type { PermissionHandler, SessionSnapshot } from "./api.js";
import type { Budgets } from "./budgets.js";
import type { Channels } from "./channels.js";
import type { Feeds } from "./feed.js";
import type { Homes } from "./homes.js";
import type { Lineage } from "./lineage.js";
import type { ReadModel } from "./read-model.js";
import type { Writers } from "./writers.js";

export type SessionsOptions = CoreOptions & { onPermission?: PermissionHandler | undefined };

/** What a declaration or a schedule sets for a session. It is not stored, so it may hold secrets. */
export interface OwnerSettings {
  overrides: Overrides;
  keepAlive?: boolean | undefined;
  setup?: string | undefined;
  declared?: DeclaredPlace | undefined;
}

/** Tells followers where there is more to read: in one turn, in the status, or anywhere, because hints may have been lost. */
export type Hint = { type: "turn"; turn: string } | { type: "resync" } | { type: "status" } | Relayed;

/** A descendant's question has ended. The follower has the question from the session's status. */
export type Relayed = { type: "relayed"; answer: SessionEvent & { type: "answer" } };

/** The tools of the sessions that delegate. */
export interface AgentTools {
  /** Where the session's agent reaches them. */
  server(session: string): Promise<{ url: string; headers: Record<string, string> }>;
  call(session: string, tool: ToolName, input: unknown): Promise<string>;
}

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
  tools: AgentTools;
  secrets: Secrets;
  stateDir: string;
  /** Marks the processes of this state directory. */
  owner: string;
  /** The host is closing, and leaves its agents to the next one. */
  isHandingOver(): boolean;
  options(): SessionsOptions;
  /** By session id. */
  ownerSettings: Map<string, OwnerSettings>;
  /** By name: why a declared session cannot be used. */
  problems: Map<string, HoldfastError>;
  homes(): Homes;
  views: ReadModel;
  writers: Writers;
  lineage: Lineage;
  budgets: Budgets;
  /** Has the group's sessions take up their settings and budgets anew. With `wake`, also the dormant session that heads it. */
  reconfigureGroup(group: string, options?: { wake: boolean }): void;
}

export const isDeclared = ({ options }: SessionServices, name: string) => Object.hasOwn(options().sessions, name);

/** Makes known what a session's rights and budgets rest on. Nothing to wait for, unless it is in a tree or a group. */
export function readFamily({ lineage, budgets }: SessionServices, record: SessionRecord | undefined) {
  if (!record || !(record.ancestors || record.hasDelegated || record.sharedBudget)) return undefined;
  return lineage.read(record).then(() => budgets.read(record));
}

/** The session's own `budget`. That of an agent is for a whole tree, so it does not count for a child. */
export function budgetOf({ options, ownerSettings }: SessionServices, record: SessionRecord): Budget | undefined {
  const given = ownerSettings.get(record.id)?.overrides ?? record.given;
  return (
    record.overrides.budget ?? given?.budget ?? (record.ancestors ? undefined : options().agents[record.agent]?.budget)
  );
}
