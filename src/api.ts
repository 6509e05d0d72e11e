import type { Observable } from "rxjs";
import type { Platforms } from "../actors/chat/api.js";
import type { Actors } from "../actors/observe/api.js";
import type { Schedules } from "../actors/schedule/api.js";
import type { AdoptOptions, ListOptions, Session } from "../actors/session/api.js";
import type { NodeActors } from "../actors/session/homes.js";
import type { SessionOptionsInput } from "../actors/session/sessions.js";
import type { Workflows } from "../actors/workflow/api.js";
import type { Moved, MoveOptions, NodeStatus } from "../machines/cluster/options.js";
import type { SessionEvent } from "../machines/session/events.js";
import type { SessionSummary } from "../machines/session/status.js";
import type { SystemOptions } from "./config/options.js";
import type { InspectOptions, InspectorAddress } from "./inspector/options.js";

/** What `holdfast reload`, `shutdown` and `restart --daemon` do. A host refuses those that it does not give. */
export interface ListenOptions {
  reload?(): Promise<void>;
  shutdown?(): void;
  /** `command` runs the client's own version. Resolves with the process that will serve next. */
  restart?(command: string[] | undefined): Promise<{ pid: number }>;
}

export interface CloseOptions {
  /** Leaves agents running for the next start, which has `timeouts.handover` to come. Their turns resolve as `deferred`. */
  handOver?: boolean | undefined;
}

export interface System {
  readonly stateDir: string;
  /** The events of every session. It completes when the system closes. */
  readonly events: Observable<SessionEvent>;
  readonly platforms: Platforms;
  readonly schedules: Schedules;
  readonly workflows: Workflows;
  /** The supervision tree and its recent transitions. */
  readonly actors: Actors;
  /** The same for the named node of a cluster. Without a name, for this one. */
  actorsOn(node: string | undefined): NodeActors;
  /** Finds or creates. An agent or a directory that differs from the stored one is refused. */
  session(name: string, options?: SessionOptionsInput): Promise<Session>;
  /** Finds by name, or by id, which also finds a closed session. */
  get(name: string): Promise<Session | undefined>;
  list(options?: ListOptions): Promise<SessionSummary[]>;
  /** Takes over a conversation that was begun elsewhere. */
  adopt(name: string, options?: AdoptOptions): Promise<Session>;
  /** The cluster's nodes. A single machine has none. */
  nodes(): Promise<NodeStatus[]>;
  /** Gives a session another home. A turn that is running gets the drain, then ends `interrupted`. */
  move(name: string, options: MoveOptions): Promise<Moved>;
  /**
   * Each top-level option that is given replaces the present one; with `replace`, those left out return to
   * their defaults. Everything is validated first, and invalid options change nothing.
   */
  configure(options: SystemOptions, how?: { replace?: boolean }): Promise<void>;
  /** Serves the command line from this host, on an owner-only local socket. */
  listen(options?: ListenOptions): Promise<{ socket: string }>;
  /** Serves the inspector and the HTTP API on a loopback port. Repeating it gives the same address. */
  inspect(options?: InspectOptions): Promise<InspectorAddress>;
  /** Running turns get a short drain, then end `interrupted`. Queued turns stay stored, and resolve as `deferred`. */
  close(options?: CloseOptions): Promise<void>;
  /** Resolves once the system has closed: to nothing after `close`, and to the cause if it gave up by itself. */
  readonly closed: Promise<Error | undefined>;
}
