import type { Access } from "../agent/access.js";
import { ASKER_PATIENCE } from "../agent/asker.js";
import type { Usage } from "../agent/content.js";
import type { PoolHolder } from "../agent/port.js";
import type { DelegateLimits } from "../delegation/options.js";
import type { Timeouts } from "../options.js";
import { formatDuration } from "../values.js";
import type { Sandbox } from "../workspace/sandbox.js";
import type { WorktreeView } from "../workspace/worktree.js";
import type { Budget, Spending } from "./budget.js";
import type { Choices } from "./choices.js";
import type { OpenQuestion } from "./question-events.js";
import type { Block, LastTurn, Origin } from "./records.js";

/** `parked` means that the session's own actor is down, or that it cannot be identified. */
export type SessionState = "idle" | "running" | "cancelling" | "paused" | "blocked" | "parked" | "closed";

/** Why a session wants a person. `needs.ts` has the rule. */
export type Need = "permission" | "question" | "blocked" | "parked" | "quiet" | "failed";

export interface Wait {
  /** A stable word for what is awaited. */
  on: Phase;
  /** Completes "waiting for …". */
  for: string;
  since: number;
  /** `action` completes "in 5s …". */
  deadline?: { at: number; action: string } | undefined;
}

export interface SessionSummary {
  id: string;
  name: string;
  agent: string;
  /** Where its agent works. */
  cwd: string;
  /** Both are missing unless it has a worktree. */
  branch?: string | undefined;
  worktree?: WorktreeView | undefined;
  /** Missing only in a damaged record. */
  origin: Origin | undefined;
  state: SessionState;
  queued: number;
  /** Absent, or why a person is needed. */
  needs?: Need | undefined;
  /** The agent's own title for the conversation. */
  title?: string | undefined;
  /** When its open question was asked, or else when it entered its state. Missing if that is not known. */
  since?: number | undefined;
  /** The turn that ended last. A reset forgets it. */
  lastTurn?: LastTurn | undefined;
  /** The name of the session that started it. */
  parent?: string | undefined;
  /** The names of the children whose results it has yet to read, if there are any. */
  waitsFor?: string[] | undefined;
  /** In a cluster, its home. */
  node?: string | undefined;
  /** The tokens and cost of all its turns, and how full the context is, as far as the agent reports them. */
  usage?: Usage | undefined;
  /** Its last turn, if that was interrupted and no prompt has been sent since. */
  interrupted?: { turn: string; at: number } | undefined;
}

/** What the read model holds for a session. */
export interface SessionView extends SessionSummary {
  conversation?: string | undefined;
  /** The running turn's id. */
  turn?: string | undefined;
  questions: readonly OpenQuestion[];
  wait?: Wait | undefined;
  /** Why it is blocked or parked. */
  error?: { code: string; message: string } | undefined;
}

export interface SessionStatus extends SessionView {
  access?: Access | undefined;
  /** Missing unless it has some. */
  allowCommands?: readonly string[] | undefined;
  /** Missing unless it has one. */
  sandbox?: Sandbox | undefined;
  model?: string | undefined;
  /** Missing until its agent has been connected. */
  choices?: Choices | undefined;
  /** What a person has allowed for the rest of the session, if anything. */
  remembered?: { id: string; subject: string }[] | undefined;
  /** Missing unless it may delegate. */
  delegate?: DelegateLimits | undefined;
  budget?: Budget | undefined;
  /** By the session and all its descendants. Missing unless it has a budget or has delegated. */
  spent?: Spending | undefined;
  /** The turn that had ended last when a cancel stopped the children's work. Its answer is not the end of that work. */
  childrenStoppedAfter?: string | undefined;
  /** The open questions of its descendants, if there are any. Its `approve`, `deny` and `answer` take them too. */
  childQuestions?: (OpenQuestion & { session: string; sessionId: string })[] | undefined;
  /** The ids of the waiting turns, in the order in which they will run. */
  queue: string[];
  /** The ids of the steers that went into the running turn, if any did. */
  joined?: string[] | undefined;
  /** Something that one of its tools started is still running, and keeps the agent's process to this session. */
  backgroundWork?: boolean | undefined;
  /** While it waits for a process: the sessions that have one, by name. */
  poolHolders?: PoolHolder[] | undefined;
  /** The agent's own command for continuing the conversation in a terminal. */
  resumeCommand?: string | undefined;
  /** One sentence: what it waits for, since when, what is queued and what the next deadline does. */
  explanation: string;
}

export type Phase =
  | "checkout"
  | "setup"
  | "check"
  | "connect"
  | "reattach"
  | "retry"
  | "store"
  | "thinking"
  | "tool"
  | "permission"
  | "question"
  | "cancel"
  | "force"
  | "play"
  | "unblock"
  | "reset"
  | "restart"
  | "node";

export interface PhaseFacts {
  name: string;
  timeouts: Timeouts;
  since: number;
  /** The tool, the question, the pool's cause or the last error. */
  subject?: string | undefined;
  /** Milliseconds from `since` to a deadline that no timeout gives: a backoff, a quota, the rest of the turn. */
  delay?: number | undefined;
  block?: Block | undefined;
}

type Wording = [waitsFor: string, after?: number | undefined, action?: string];

const watchdog = (what: string, limit: number, { delay = limit }: PhaseFacts): Wording => [
  what,
  Math.min(limit, delay),
  delay < limit ? "the turn reaches its time limit" : "the turn is stopped as stalled",
];

const WORDING: Record<Phase, (facts: PhaseFacts) => Wording> = {
  checkout: ({ timeouts }) => ["its worktree to be checked out", timeouts.setup, "the turn fails"],
  setup: ({ timeouts }) => ["the setup of its worktree", timeouts.setup, "the turn fails"],
  check: ({ timeouts }) => ["a check of its connection", timeouts.start, "it reconnects"],
  connect: ({ subject, timeouts, delay }) =>
    subject
      ? [subject, delay, "it gives up, if background work holds every process"]
      : ["the agent to start", timeouts.start, "a start that has not moved on is given up"],
  reattach: ({ timeouts }) => ["the agent that the previous host left running", timeouts.start, "that agent is ended"],
  retry: ({ subject, delay }) => [`another try after a failure (${subject})`, delay, "it reconnects"],
  store: ({ timeouts }) => ["the store", timeouts.control, "the session is rebuilt"],
  thinking: (facts) => watchdog("the agent's answer", facts.timeouts.silence, facts),
  tool: (facts) => watchdog(`the tool "${facts.subject}"`, facts.timeouts.toolSilence, facts),
  permission: ({ subject, timeouts, delay = timeouts.permission }) => [
    `permission for "${subject}"`,
    delay,
    "it is refused",
  ],
  question: ({ subject, timeouts, delay = timeouts.permission }) => [
    `an answer to "${subject}"`,
    delay,
    "it is declined",
  ],
  cancel: ({ timeouts }) => ["the agent to stop", timeouts.cancelGrace, "its process is ended"],
  force: () => ["the agent's process to end"],
  play: ({ name }) => [`\`holdfast play ${name}\``],
  unblock: ({ name, block, delay }) => [`${remedy(name, block)} (${block?.message})`, delay, "it tries again"],
  reset: ({ name }) => [`\`holdfast reset ${name}\`, because its agent or directory was changed`],
  node: ({ subject }) => [`its home, the node ${subject}, which is down`],
  restart: ({ name, subject, delay }) => [
    `${delay === undefined ? `\`holdfast restart ${name}\`` : "its restart"} (${subject})`,
    delay,
    "it is rebuilt from the store",
  ],
};

export function remedy(name: string, block: Block | undefined): string {
  const play = `\`holdfast play ${name}\``;
  if (block?.reason === "login_required") return `a login, then ${play}`;
  if (block?.reason === "quota_exhausted") return `more quota, then ${play}`;
  if (block?.reason === "budget_spent") return "a higher budget, which `holdfast set` gives with `--budget`";
  if (block?.reason !== "poisoned") return play;
  return `the agent's compact command (sent as an interrupt) or \`holdfast reset ${name}\`, because every prompt fails alike`;
}

export function describeWait(phase: Phase, facts: PhaseFacts): Wait {
  const [what, after, action] = WORDING[phase](facts);
  const deadline =
    after !== undefined && after < ASKER_PATIENCE && action ? { at: facts.since + after, action } : undefined;
  return { on: phase, for: what, since: facts.since, deadline };
}

const HOLDERS_NAMED = 8;

/** The sentences that follow `explain`, each with a space before it. */
export function explainPool({ name, backgroundWork, poolHolders = [] }: SessionStatus): string {
  const own = backgroundWork
    ? ` Its background work keeps an agent process; \`holdfast restart ${name}\` ends it.`
    : "";
  const named = poolHolders
    .toSorted((a, b) => Number(b.work === "background") - Number(a.work === "background"))
    .slice(0, HOLDERS_NAMED)
    .map(({ session, work }) => `${session} (${work === "turn" ? "a turn" : "background work"})`);
  const more = poolHolders.length > named.length ? ` and ${poolHolders.length - named.length} more` : "";
  return named.length > 0 ? `${own} The pool is held by ${named.join(", ")}${more}.` : own;
}

const CHILDREN_NAMED = 8;

/** The sentence that follows `explain` while children owe results, with a space before it. */
export function explainChildren(waitsFor: string[]): string {
  if (waitsFor.length === 0) return "";
  const more = waitsFor.length > CHILDREN_NAMED ? ` and ${waitsFor.length - CHILDREN_NAMED} more` : "";
  return ` It waits for the results of ${waitsFor.slice(0, CHILDREN_NAMED).join(", ")}${more}.`;
}

/** The sentence that follows `explain` after an interrupted turn, with a space before it. */
export const explainInterruption = ({ interrupted }: SessionView, now: number) =>
  interrupted
    ? ` Its last turn was interrupted ${formatDuration(now - interrupted.at)} ago, and may have left its work half done.`
    : "";

/** The sentences that follow `explain` for a closed session whose worktree is kept, with a space before them. */
export function explainKept({ name, state, branch, worktree }: SessionView): string {
  if (state !== "closed" || !worktree) return "";
  const { path, holds, hasCommits } = worktree;
  // A merge would not bring a file that git ignores.
  const rescue = hasCommits === false ? "Take what you need from there" : `\`holdfast merge ${name}\` merges it`;
  const commands = `${rescue}, and \`holdfast discard ${name}\` removes it.`;
  return ` Its worktree is kept in ${path}, on the branch ${branch}${holds ? `, since it has ${holds}` : ""}. ${commands}`;
}

/** The sentence that follows `explain` after a failed turn, while that needs a person. */
export const explainFailure = ({ needs, lastTurn }: SessionView, now: number) =>
  needs === "failed" && lastTurn?.outcome === "failed"
    ? ` Its last turn failed ${formatDuration(now - lastTurn.at)} ago.`
    : "";

export function explain({ name, state, wait, queued, error }: SessionView, now: number): string {
  const queue = queued > 0 ? `, with ${queued} ${queued === 1 ? "prompt" : "prompts"} queued` : "";
  if (!wait) return error ? `${name} is ${state}${queue}: ${error.message}` : `${name} is ${state}${queue}.`;
  const next = wait.deadline ? `; in ${formatDuration(wait.deadline.at - now)} ${wait.deadline.action}` : "";
  return `${name} is ${state}: it has waited ${formatDuration(now - wait.since)} for ${wait.for}${queue}${next}.`;
}
