import type { Observable } from "rxjs";
import type { Observer, SnapshotFrom, Subscription } from "xstate";
import type { Prompt } from "../../machines/agent/content.js";
import type { Values } from "../../machines/agent/form.js";
import type { SessionSettings } from "../../machines/session/commands.js";
import type { EventSource, FollowedEvent, KeptFile, Question, SessionEvent } from "../../machines/session/events.js";
import type { Outcome } from "../../machines/session/outcome.js";
import type { AnswerRecord } from "../../machines/session/question-events.js";
import type { SendMode } from "../../machines/session/records.js";
import type { sessionMachine } from "../../machines/session/session.js";
import type { SessionStatus } from "../../machines/session/status.js";
import type { ToolEvent } from "../../machines/session/tool-output.js";
import type { Diff, DiffOptions, Merge, MergeOptions } from "../../machines/workspace/changes.js";

/** An accepted prompt. Iterating gives its events from the first one, and ends after the `outcome` event. */
export interface Turn extends AsyncIterable<SessionEvent> {
  readonly id: string;
  /** From `send`: the id was used before, for another prompt. This is that earlier turn, and nothing was sent. */
  readonly promptDiffers?: boolean;
  /** Never rejects. */
  readonly outcome: Promise<Outcome>;
  /** Cancels this turn, queued or running. A steer that has joined a turn is cancelled together with it. */
  cancel(options?: ControlOptions): Promise<void>;
}

export interface TurnEntry {
  id: string;
  prompt: Prompt;
  /** `activity` is something that the agent said unprompted; its prompt is empty. */
  mode: SendMode | "activity";
  /** Missing while the turn is queued or running. */
  outcome: Outcome | undefined;
  acceptedAt: number;
  endedAt: number | undefined;
  /** With the option `answers`, for a turn that had questions. */
  answers?: AnsweredQuestion[];
  /** With the option `work`, for a turn that used a tool or gave a file. */
  work?: Work;
}

/** What a turn did. Its events have the rest. */
export interface Work {
  /** Each call, in its latest state. */
  tools: Pick<ToolEvent, "id" | "title" | "kind" | "status" | "parent">[];
  /** The files that calls edited, moved or deleted. What a command changes is not among them. */
  edited: string[];
  /** `parent` is the call whose result the file was. */
  files: (KeptFile & { parent?: string | undefined })[];
}

export interface AnsweredQuestion extends AnswerRecord {
  /** The question's command, or else its title. */
  subject: string;
}

export interface SendOptions {
  /** Repeating an id returns the same turn. */
  id?: string | undefined;
  mode?: SendMode | undefined;
  /** Aborting cancels the turn. */
  signal?: AbortSignal | undefined;
}

export interface ControlOptions {
  /** Aborting withdraws the call, unless it has been applied. */
  signal?: AbortSignal | undefined;
}

export interface ApproveOptions extends ControlOptions {
  /** The id of one of the question's `options`. It is required where several allow. */
  option?: string | undefined;
  /** Admits the same request for the rest of this session. */
  remember?: boolean | undefined;
}

export interface DenyOptions extends ControlOptions {
  /** The agent is told this. */
  reason?: string | undefined;
  /** The id of one of the question's `options` that refuse. */
  option?: string | undefined;
}

export interface TurnsOptions {
  /** The page after the turn with this id. */
  after?: string | undefined;
  /** The page before the turn with this id. */
  before?: string | undefined;
  /** The newest page instead of the oldest. It is still oldest first. */
  newest?: boolean | undefined;
  /** At most 1,000, which is the default. */
  limit?: number | undefined;
  /** Include what the agent said between turns. */
  activity?: boolean | undefined;
  /** Include how each question was answered, and by whom. */
  answers?: boolean | undefined;
  /** Include each turn's tool calls, the files that they edited, and those that it gave. */
  work?: boolean | undefined;
}

export interface FollowOptions {
  /** The `cursor` of an earlier follower of the same session or turn. */
  cursor?: string | undefined;
  /** Somebody sees the outcomes that this follower gets, so `notify` does not tell them. For one turn, the default. */
  isWatching?: boolean | undefined;
  /** Aborting ends the iteration. */
  signal?: AbortSignal | undefined;
}

/** Events to be read once, and the place from which a later follower goes on after the latest of them. */
export interface Follower<Event> extends AsyncIterable<Event> {
  cursor(): string;
}

export type SessionSnapshot = SnapshotFrom<typeof sessionMachine>;

/** Follows the session's actor across rebuilds and unloading. */
export interface ReadonlySessionActor {
  getSnapshot(): SessionSnapshot;
  subscribe(observer: Observer<SessionSnapshot> | ((snapshot: SessionSnapshot) => void)): Subscription;
}

/** Control calls can be repeated in any state, and resolve once applied and stored; they do not await the agent. */
export interface Session {
  readonly id: string;
  readonly name: string;
  readonly events: Observable<SessionEvent>;
  readonly actor: ReadonlySessionActor;
  /** Resolves once the prompt is on disk. */
  send(prompt: Prompt, options?: SendOptions): Promise<Turn>;
  /** Cancels the turn that is running at the moment of the call. The queue goes on. */
  cancel(options?: ControlOptions): Promise<void>;
  /** Stops the running turn and holds it with the queue. */
  pause(options?: ControlOptions): Promise<void>;
  /** Lifts a pause or a block. */
  play(options?: ControlOptions): Promise<void>;
  /** Cancels the running turn; the next one reconnects to the same conversation. */
  restart(options?: ControlOptions): Promise<void>;
  /** Cancels the running turn; the next one starts a fresh conversation. */
  reset(options?: ControlOptions): Promise<void>;
  /** Final. Running and queued turns end as cancelled, and the name becomes free. A worktree without unmerged work is removed. */
  close(options?: ControlOptions): Promise<void>;
  rename(name: string, options?: ControlOptions): Promise<void>;
  /** Overrides the agent's settings from the next turn on. Narrowed access applies at once. */
  set(settings: SessionSettings, options?: ControlOptions): Promise<void>;
  /** False if the question was settled already, in which case nothing is authorised. */
  approve(id: string, options?: ApproveOptions): Promise<boolean>;
  /** Refuses a permission, or declines a form. */
  deny(id: string, options?: DenyOptions): Promise<boolean>;
  /** Answers a form. Values that do not fit are refused, and the question stays open. */
  answer(id: string, values: Values, options?: ControlOptions): Promise<boolean>;
  /** Takes back one entry of `status().remembered`, or all. */
  forget(id?: string, options?: ControlOptions): Promise<void>;
  /** What it has changed and not merged: committed, uncommitted and new files. Without a worktree, git's view. */
  diff(options?: DiffOptions): Promise<Diff>;
  /** Brings its worktree's changes into the branch that it came from. A refusal has changed nothing. */
  merge(options?: MergeOptions): Promise<Merge>;
  /** Removes its worktree and branch, whatever they hold. An open session gets new ones at its next turn. */
  discard(): Promise<void>;
  /** Replays from the store, then goes live, and misses nothing, on any node. It ends when the system closes. */
  follow(options?: FollowOptions): Follower<FollowedEvent>;
  /** By its id, or the short form of that. */
  turn(id: string): Promise<Turn | undefined>;
  /** Oldest first. */
  turns(options?: TurnsOptions): Promise<TurnEntry[]>;
  /** A file by the id in its event, with its path on this machine. Nothing once retention has removed it. */
  file(id: string): Promise<KeptFile | undefined>;
  status(): Promise<SessionStatus>;
}

/**
 * Answers a question that the access level leaves open: true allows, false refuses, and `undefined`
 * leaves it to `approve` and `deny`, as true does where several options allow. A throw refuses. `signal` aborts once the question is settled.
 */
export type PermissionHandler = (
  question: Question & EventSource,
  context: { signal: AbortSignal },
) => boolean | undefined | Promise<boolean | undefined>;

export interface ListOptions {
  /** Include closed sessions and finished workers. */
  all?: boolean | undefined;
  /** Only the sessions that have a worktree, also closed ones. */
  worktrees?: boolean | undefined;
  /** The page after the session with this id. Sessions come in order of name. */
  after?: string | undefined;
  limit?: number | undefined;
}

export interface AdoptOptions {
  agent?: string | undefined;
  cwd?: string | undefined;
  /** Without it, the one unclaimed conversation of that agent and directory. */
  conversation?: string | undefined;
}
