import type { StateValue } from "xstate";
import type { SessionStatus, SessionView } from "../../machines/session/status.js";

/** One event that an actor took. It has no field that could hold a prompt, a reply or a secret. */
export interface Step {
  /** Rises in the order in which steps began. */
  id: number;
  /** The `id` that its latest repeat would have had. It serves as a cursor. */
  seq: number;
  at: number;
  path: string;
  machine: string;
  /** Only the event's type. */
  event: string;
  /** The state that it left the actor in. */
  value: StateValue;
  /** The ids of the transitions taken, as in the machine's chart. */
  transitions: string[];
  /** How often it happened in a row. */
  count: number;
  /** If this step decided how a turn, a process or a supervised child's attempt ended. */
  outcome?: StepOutcome | undefined;
}

/** Stable codes, and no message. A turn has its outcome's kind and reason. */
export interface StepOutcome {
  kind: string;
  reason?: string | undefined;
}

export type Condition = "resting" | "busy" | "held" | "attention" | "ended";

export interface TreeRow {
  path: string;
  label: string;
  depth: number;
  state: string;
  condition: Condition;
  restarts: number;
  /** Why its latest attempt failed, or why a session is blocked. */
  error?: string | undefined;
  /** When its backoff ends. */
  restartAt?: number | undefined;
  /** Missing for a leaf. */
  open?: boolean | undefined;
  /** How many rows beneath it were left out. */
  more?: number | undefined;
}

export interface Tree {
  now: number;
  /** How many sessions and supervised children need attention, whatever the filter. */
  attention: number;
  /** Each row is followed by those beneath it. */
  rows: TreeRow[];
  /** Why the store cannot be read. The tree then has only the actors, and no dormant session. */
  storeError?: string | undefined;
  /** The children of the root that are down after a failure, if any are. */
  restarting?: string[];
}

export interface TreeOptions {
  /** The paths whose children are wanted. A filter opens what leads to its matches instead. */
  open?: readonly string[] | undefined;
  search?: string | undefined;
  attention?: boolean | undefined;
  /** Rows beneath any one row. */
  limit?: number | undefined;
}

export type OverviewOptions = Pick<TreeOptions, "search" | "limit">;

export type OverviewRow = SessionView & Pick<SessionStatus, "explanation">;

export interface Overview {
  now: number;
  /** Those that need a person come first. Where not all fit, those at work are preferred to the rest. */
  sessions: OverviewRow[];
  /** How many open sessions match the search. */
  total: number;
  /** The agents that a new session can have, the default first. */
  agents: string[];
  /** In a cluster, the nodes that count as up and did not answer. Their sessions are missing. */
  silent?: string[] | undefined;
}

export interface ActorView {
  path: string;
  label: string;
  machine: string;
  isAlive: boolean;
  last: Step;
  /** Its pending `after` timers, the earliest first. */
  deadlines: { name: string; at: number }[];
}

/** A place in the tree, with the actors that make it up. */
export interface Subject extends Omit<TreeRow, "depth" | "open" | "more"> {
  now: number;
  /** For a session, the sentence of its status. */
  explanation: string;
  /** The id, if it is a session. */
  session?: string | undefined;
  actors: ActorView[];
}

export interface TimelineOptions {
  /** Only this actor and those beneath it. A session's loan counts as beneath it. */
  path?: string | undefined;
  /** Only steps with a higher `seq`. */
  after?: number | undefined;
  /** The newest are kept. */
  limit?: number | undefined;
}

export interface Trace {
  format: "holdfast-trace";
  version: string;
  at: number;
  path: string;
  /** Session names, by id. */
  names: Record<string, string>;
  steps: Step[];
}

export interface Census {
  sessions: Record<string, number>;
  /** Sessions that need a person, by why. */
  needs: Record<string, number>;
  queued: number;
  questions: number;
  /** Turns ended since the start, by outcome. */
  turns: Record<string, number>;
  /** Living actors, by machine. */
  actors: Record<string, number>;
  /** Restarts since the start, by the root's child beneath which they happened. */
  restarts: Record<string, number>;
  /** Supervised children that wait for a restart, or have been given up. */
  down: { backoff: number; parked: number };
  attention: number;
}

/** The part of an inspector of `@statelyai/inspect` that is used. That package's own types need the DOM's. */
export interface StatelyInspector {
  adapter: { send(event: never): void };
  event(actor: string, event: { type: string }): void;
  snapshot(actor: string, snapshot: object, info: { event: { type: string } }): void;
}

/** `system.actors`: what the inspector shows. A path is a place in the supervision tree, as in `root/sessions/<id>`. */
export interface Actors {
  tree(options?: TreeOptions): Promise<Tree>;
  overview(options?: OverviewOptions): Promise<Overview>;
  /** Nothing if no such actor is known. */
  subject(path: string): Promise<Subject | undefined>;
  /** Oldest first. */
  timeline(options?: TimelineOptions): Step[];
  /** Resolves at the next step of any actor, or when `signal` aborts. */
  changed(signal: AbortSignal): Promise<void>;
  /** For a bug report: states and event types, without prompts, replies or error messages. */
  trace(path?: string): Promise<Trace>;
  census(): Promise<Census>;
  /** Gives an inspector of `@statelyai/inspect` every actor, without context or payloads. Returns the way to stop. */
  attach(inspector: StatelyInspector): () => void;
}
