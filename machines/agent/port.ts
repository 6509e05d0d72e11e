import type { DelegateLimits } from "../delegation/options.js";
import type { CallTool } from "../delegation/tools.js";
import type { Sandbox } from "../workspace/sandbox.js";
import type { Access } from "./access.js";
import type { AgentAnswer } from "./answer.js";
import type { GivenFile, Output, PermissionRequest, Prompt, Usage } from "./content.js";
import type { Charged } from "./cost.js";
import type { Form } from "./form.js";
import type { HistoryEntry } from "./in-process.js";
import type { Offers } from "./offers.js";
import type { AgentOptions, Overrides } from "./options.js";

export const AGENT_FAULTS = [
  /** The command, the directory or a secret is missing, or the agent cannot do what the session needs. */
  "agent_unavailable",
  /** The mode, the model or an MCP server could not be applied, so no prompt may be sent. */
  "settings_refused",
  "login_required",
  "quota_exhausted",
  "start_timeout",
  /** The process ended or the connection broke. */
  "agent_exited",
  /** The agent is alive and answered with an error. */
  "agent_error",
  /** The agent's output passed a limit, or what memory holds. */
  "reply_too_large",
] as const;
export type AgentFault = (typeof AGENT_FAULTS)[number];

/** How every call on the pool or a loan fails. The message carries the real cause and the fix. */
export class AgentError extends Error {
  override readonly name = "AgentError";

  constructor(
    readonly reason: AgentFault,
    message: string,
    /** Milliseconds until an exhausted quota is reset, where the agent said. */
    readonly retryAfter?: number,
  ) {
    super(message);
  }
}

/** Processes of an agent that could not be ended. */
export class SurvivorsError extends Error {}

export interface Settings extends Overrides {
  access: Access;
  sandbox?: Sandbox | undefined;
  delegate?: DelegateLimits | undefined;
  /** A mode that was chosen inside the agent. It is applied only if it is no wider than `access`. */
  mode?: string | undefined;
}

export type AgentEvent =
  | Output
  | GivenFile
  /** Names a file, which may be one in the session's directory. */
  | { type: "link"; uri: string; parent?: string | undefined }
  /** The next text begins a new message. */
  /** A broken message is being said again, and is left out of the reply. */
  | { type: "message_end"; isBroken?: boolean }
  /** A remark of the agent's program, rather than of its model. */
  | { type: "notice"; code: "agent_info" | "agent_warning"; message: string };

/** Receives what the agent sends for a session: nothing of a replayed history, and nothing after the loan has ended. */
export interface LoanListener {
  output(event: AgentEvent): void;
  /** `signal` aborts when the agent withdraws the question. `key` is the same when a replay asks it again. Never rejects. */
  ask(request: PermissionRequest | Form, signal: AbortSignal, key?: string): Promise<AgentAnswer>;
  /** The agent itself changed one of these. Echoes of our own settings are not reported. */
  changed(change: {
    title?: string;
    mode?: string;
    model?: string;
    options?: Overrides["options"];
    charged?: Charged;
  }): void;
  /** The agent has listed its options, or its commands. */
  offered(offers: Partial<Offers>): void;
}

export interface PoolWait {
  /** Completes "waiting for …". */
  cause: string;
  /** When the request fails, if background work then holds every process. */
  deadline?: number | undefined;
}

export interface PoolHolder {
  session: string;
  work: "turn" | "background";
}

export interface LoanRequest {
  /** The session's id. The session's earlier loan has fully ended before a new one opens the conversation. */
  session: string;
  agentName: string;
  agent: AgentOptions;
  cwd: string;
  /** The conversation to continue; a fresh one is started without it. */
  conversation: string | undefined;
  charged?: Charged | undefined;
  settings: Settings;
  listener: LoanListener;
  /** For a session that delegates. An agent that cannot reach them is refused, unless they are optional. */
  tools?: { call: CallTool; areOptional: boolean } | undefined;
  /** The session's process does not retire, and is the last to make room for another. */
  keepAlive?: boolean | undefined;
  /** The stored turns of `conversation`, for agents that keep none themselves. */
  history(): Promise<HistoryEntry[]>;
  /** Saves a prompt's file, by default in the state directory, and returns its path. */
  saveUpload(name: string, bytes: Uint8Array, outside?: string): string;
  /** Says what the request waits for, such as a place in the pool, or `undefined` once it no longer does. */
  waiting(wait: PoolWait | undefined): void;
}

export type LoanTerms = Pick<LoanRequest, "agentName" | "agent" | "cwd" | "settings">;

export type Health =
  | { state: "ready" }
  /** The agent ended the connection or the conversation by itself. */
  | { state: "dead"; cause: string }
  /** Nothing went wrong, but the pool wants the session elsewhere. */
  | { state: "recalled" };

export interface PromptResult {
  stopReason: string;
  usage?: Usage | undefined;
  /** Why one of the agent's hooks did not let the turn begin or go on. */
  blocked?: string | undefined;
  /** The prompt was one of the agent's own commands, which need not reply. */
  wasCommand?: boolean | undefined;
  /** What the agent wrote to its error stream, for a turn that turns out to be empty. */
  diagnostics?(): string;
}

/** A session's revocable use of an agent, with its conversation open and its settings applied. */
export interface Loan {
  /** Differs from the requested one only when the agent has definitely forgotten that. */
  readonly conversation: string;
  readonly canSteer: boolean;
  /** The agent is known to send updates after it has ended a turn. */
  readonly speaksLate: boolean;
  /** Only if the agent can outlive the host. */
  readonly handover?: Handover | undefined;
  /**
   * Claims the loan for a turn: within the call, unless it is moving, and never once `signal` has aborted.
   * A loan fresh from `acquire` is claimed already, and is not checked.
   */
  check(signal?: AbortSignal): Promise<Health>;
  /** One at a time. All of the turn's output has reached the listener when this settles. */
  prompt(prompt: Prompt): Promise<PromptResult>;
  /** Resolves to false only if the agent definitely did not take the prompt. */
  steer(prompt: Prompt): Promise<boolean>;
  /** Asks the agent to end the running prompt. With none running, only a check of the agent asks `regardless`. */
  cancel(how?: "regardless"): void;
  /** Narrows what the agent does unasked, even in the middle of a turn. Rejects if it cannot. */
  restrict(access: Access): Promise<void>;
  /** Gives up the claim, if there is one: no turn is running or about to. */
  rest(): void;
  /** Whether something that a turn started is still running. */
  hasBackgroundWork(): Promise<boolean>;
  /** Hands back a loan that runs no prompt. Resolves once the conversation is free; never rejects. */
  release(): Promise<void>;
  /** Ends the conversation and its commands, if need be with the whole process tree. May reject with a `SurvivorsError`. */
  discard(): Promise<void>;
}

export interface Handover {
  /** Notes something about the run, until `rest`. When this returns, the next host would find it. */
  keep(fact: unknown): void;
  /** Leaves the loan to the next host, after which no call reaches the agent. False if that host could not take it up. */
  leave(): boolean;
  /** In place of `prompt`, for one that an earlier host sent. The listener hears its output from the beginning. */
  resume(): Promise<PromptResult>;
}

/** A loan that an earlier host left. Whoever has claimed it must attach or end it. */
export interface Survivor {
  readonly conversation: string;
  /** What it was opened with. */
  readonly access: Access;
  /** Otherwise, not a byte of a prompt has been written since the loan last rested. */
  readonly isPrompting: boolean;
  /** What the session has kept since then. */
  readonly facts: unknown[];
  /** For a run whose outcome is stored: the same loan without its prompt. Nothing unless the agent had answered that. */
  rested(): Survivor | undefined;
  /** Whether it can be attached under the present options. */
  fits(terms: LoanTerms): Promise<boolean>;
  attach(request: LoanRequest, signal: AbortSignal): Promise<Loan>;
  /** Resolves once no prompt of it can be running. */
  end(): Promise<void>;
}

export interface Survivors {
  /** The ids of the sessions whose loans are unclaimed. */
  readonly sessions: string[];
  claim(session: string): Survivor | undefined;
  /** Resolves once the claimed ones have also heard all that their agents said meanwhile. */
  endUnclaimed(): Promise<void>;
}

export interface FoundConversation {
  id: string;
  cwd: string;
  title?: string | undefined;
  updatedAt?: string | undefined;
}

export interface Pool {
  readonly survivors?: Survivors | undefined;
  /**
   * Waits its turn for a process; each phase after that has the start deadline.
   * Rejects with an `AgentError`. After an abort, nothing is held.
   */
  acquire(request: LoanRequest, signal: AbortSignal): Promise<Loan>;
  /**
   * The agent's conversations in a directory. Rejects rather than return a list that may be incomplete.
   * `wanted` is among them if the agent has it, even if it is of a kind that the agent does not list.
   */
  discover(agentName: string, agent: AgentOptions, cwd: string, wanted?: string): Promise<FoundConversation[]>;
  /** The sessions, by id, that keep a process from the others. */
  holders(): PoolHolder[];
  /** The ids of the sessions that a live process may act for. Nothing unless it is in the tree of an agent. */
  sessionsBehind(pid: number): Promise<string[] | undefined>;
  /** The agent's own command for continuing a conversation in a terminal. */
  resumeCommand(agent: AgentOptions, conversation: string): string | undefined;
}
