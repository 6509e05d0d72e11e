import type { Moved, MoveOptions, NodeStatus } from "../../machines/cluster/options.js";
import { HoldfastError } from "../../machines/errors.js";
import type { Caller } from "../../machines/session/caller.js";
import type { Command } from "../../machines/session/commands.js";
import type { KeptFile } from "../../machines/session/events.js";
import type { Outcome } from "../../machines/session/outcome.js";
import type { SessionStatus, SessionSummary } from "../../machines/session/status.js";
import type { Exit } from "../../machines/workspace/shell.js";
import type { Workspace } from "../../machines/workspace/worktree.js";
import type { Actors, Step } from "../observe/api.js";
import { existingDirectory } from "../paths.js";
import type { SessionRow } from "../store/sessions.js";
import type { PlainCommand } from "../workspace/shell.js";
import { planWorktree } from "../workspace/worktree.js";
import type { TurnEntry, TurnsOptions } from "./api.js";
import type { Feed } from "./feed.js";
import type { KnownSession } from "./known-session.js";

/** An accepted prompt: unfinished on this node, ended, or with neither field on another node. */
export interface FoundTurn {
  id: string;
  feed?: Feed;
  outcome?: Outcome | undefined;
  /** A `send` has found it by its id, and so stored nothing. */
  isRepeat?: boolean;
}

/** A command that has its place in the session's order. */
export interface Taken {
  /** Of a `send`. */
  turn?: FoundTurn;
  /** Settles once the command is applied and stored. For an answer, whether it counted. */
  done?: Promise<unknown> | undefined;
}

export interface CommandOptions {
  /** Aborting withdraws a signal that has not been applied. */
  signal?: AbortSignal | undefined;
  /** Another node has carried the command here, so it goes no further. */
  isCarried?: boolean;
}

export type ApplyHere = (command: Command) => Promise<Taken>;

export interface Wanted {
  agent: string;
  cwd: string;
  node?: string | undefined;
  /** The session's name, if it is to have a worktree. */
  worktreeFor?: string | undefined;
}

/** The canonical directory on this machine, or a plan for a worktree of it. `field` is that of a declared `cwd`. */
export async function workspaceHere(
  stateDir: string,
  { cwd: given, worktreeFor }: Wanted,
  field?: string,
): Promise<Workspace> {
  const cwd = existingDirectory(given, field ?? "cwd", field ? "invalid_options" : "invalid_argument");
  return worktreeFor ? planWorktree(stateDir, cwd, worktreeFor, field?.replace(/cwd$/, "worktree")) : { cwd };
}

/** The actors of one node, which may be another. */
export interface NodeActors extends Omit<Actors, "attach" | "timeline"> {
  timeline(...args: Parameters<Actors["timeline"]>): Step[] | Promise<Step[]>;
}

/** Where sessions live. A session's home is the node that holds its directory and its agent. */
export interface Homes {
  /** This node. A single machine has no name. */
  readonly here: string | undefined;
  /** Called once the declared sessions are bound. */
  begin(): void;
  /** Throws unless the session may have an actor on this node now. */
  assertHere(row: SessionRow): void;
  /** A home for a new session, and its workspace there. `field` is that of a declared session's directory. */
  place(wanted: Wanted, field?: string): Promise<{ home: string | undefined } & Workspace>;
  /** Takes a command to the session's home. `apply` applies it on this node. */
  carry(
    session: KnownSession,
    command: Command,
    caller: Caller,
    apply: ApplyHere,
    options: CommandOptions,
  ): Promise<Taken>;
  /** The next three add what only the cluster knows to the answer that `local` gives on this node. */
  status(session: KnownSession, local: () => Promise<SessionStatus>): Promise<SessionStatus>;
  turn(session: KnownSession, id: string, local: () => Promise<FoundTurn | undefined>): Promise<FoundTurn | undefined>;
  turns(id: string, page: TurnsOptions, local: (page: TurnsOptions) => Promise<TurnEntry[]>): Promise<TurnEntry[]>;
  /** Adds what only other nodes know to a listing. */
  complete(listed: SessionSummary[]): Promise<SessionSummary[]>;
  /** Copies a session's file here from the node that has it. */
  fetchFile(session: string, id: string): Promise<KeptFile | undefined>;
  /** Applies retention to the files of every node. Resolves to whether there may be more. */
  sweepFiles(before: number, local: () => Promise<boolean>): Promise<boolean>;
  /** Rejects with `node_down` unless that node can run a command now. */
  reach(node: string): Promise<void>;
  /** Runs a shell command on another node. An earlier one there with the same `key` is ended first. */
  runOn(node: string, key: string, command: PlainCommand, signal: AbortSignal): Promise<Exit>;
  nodes(): Promise<NodeStatus[]>;
  move(name: string, options: MoveOptions): Promise<Moved>;
  /** Lets other nodes inspect this one's actors. Returns the way to inspect any node's. */
  share(actors: Actors): (node: string | undefined) => NodeActors;
}

const needsCluster = (what: string) =>
  new HoldfastError("invalid_argument", `${what} needs a cluster. Set store.url to a PostgreSQL database.`);

export const singleMachine = (stateDir: string): Homes => ({
  here: undefined,
  begin() {},
  assertHere() {},
  async place(wanted, field) {
    if (wanted.node !== undefined) throw needsCluster("node");
    return { home: undefined, ...(await workspaceHere(stateDir, wanted, field)) };
  },
  carry: (_session, command, _caller, apply) => apply(command),
  status: (_session, local) => local(),
  turn: (_session, _id, local) => local(),
  turns: (_id, page, local) => local(page),
  complete: async (listed) => listed,
  fetchFile: async () => undefined,
  sweepFiles: (_before, local) => local(),
  reach: () => Promise.reject(needsCluster("node")),
  runOn: () => Promise.reject(needsCluster("node")),
  nodes: async () => [],
  move: () => Promise.reject(needsCluster("move")),
  share: (actors) => (node) => {
    if (node !== undefined) throw needsCluster("node");
    return actors;
  },
});
