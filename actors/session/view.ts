import type { PoolWait } from "../../machines/agent/port.js";
import { defined } from "../../machines/session/arguments.js";
import type { SessionPolicy } from "../../machines/session/context.js";
import { shownInterruption } from "../../machines/session/interruption.js";
import { eventOf } from "../../machines/session/question-events.js";
import { isOutdated } from "../../machines/session/rules.js";
import {
  describeWait,
  type Phase,
  type PhaseFacts,
  type SessionState,
  type SessionSummary,
  type SessionView,
} from "../../machines/session/status.js";
import { viewOfWorktree } from "../../machines/workspace/worktree.js";
import type { Secrets } from "../secrets.js";
import type { SessionRow } from "../store/sessions.js";
import type { SessionSnapshot } from "./api.js";
import type { AgentConnection } from "./connection.js";
import type { SessionJournal } from "./journal.js";
import type { RunLoop } from "./run-loop.js";

export type Waiting = { phase: Phase } & Partial<Pick<PhaseFacts, "since" | "subject" | "delay" | "block">>;

const stepOf = ({ value: { work } }: SessionSnapshot) => (typeof work === "object" ? work.running : work);

export const hasMoved = (from: SessionSnapshot, to: SessionSnapshot) =>
  from.value.queue !== to.value.queue || stepOf(from) !== stepOf(to);

/** `moved` is when the session's machine last changed state. It runs at every step, hence no spreads. */
export function viewOfLive(
  snapshot: SessionSnapshot,
  { runs, connection, journal }: { runs: RunLoop; connection: AgentConnection; journal: SessionJournal },
  moved: number,
  secrets: Secrets,
): SessionView {
  const { record, queue, run, block, policy } = snapshot.context;
  const { id, name, agent, cwd, origin, title, conversation, home: node } = record;
  const { phase, since = moved, subject, delay } = waitingOf(snapshot, runs, connection, moved) ?? {};
  const wait = phase && describeWait(phase, { name, timeouts: policy.timeouts, since, subject, delay, block });
  if (wait) wait.for = secrets.mask(wait.for);
  const state = stateOf(snapshot);
  const questions = runs.questions.open.map(({ question }) => question);
  const error = block && { code: block.reason, message: secrets.mask(block.message) };
  const turn = run?.turn.id;
  const { lastTurn } = journal;
  return {
    id,
    name,
    agent,
    cwd,
    branch: record.worktree?.branch,
    worktree: record.worktree && viewOfWorktree(record.worktree),
    origin,
    title,
    conversation,
    node,
    usage: record.usage,
    interrupted: shownInterruption(record),
    state,
    // The read model applies the rule, since it depends on the time.
    needs: undefined,
    since: runs.questions.open[0]?.since ?? (run ? moved : Math.max(moved, lastTurn?.at ?? 0)),
    lastTurn,
    queued: queue.length,
    turn,
    questions,
    wait,
    error,
  };
}

function stateOf({ value: { queue, work }, context }: SessionSnapshot): SessionState {
  if (work === "cancelling" || (work === "settling" && context.run?.stop)) return "cancelling";
  if (typeof work === "object" || work === "settling" || (work === "reattaching" && context.run)) return "running";
  if (queue === "paused") return "paused";
  if (queue === "closing" || queue === "closed") return "closed";
  return context.block || isOutdated(context) ? "blocked" : "idle";
}

function waitingOf(
  snapshot: SessionSnapshot,
  runs: RunLoop,
  connection: AgentConnection,
  moved: number,
): Waiting | undefined {
  const { value, context } = snapshot;
  const step = stepOf(snapshot);
  const [asking] = runs.questions.open;
  if (asking) {
    const { question, since, expiresAt } = asking;
    return { phase: eventOf(question).type, since, subject: question.title, delay: expiresAt - since };
  }
  if (step === "prompting" || step === "cancelling") return waitingForAgent(runs);
  if (step === "checkingOut") return { phase: "checkout" };
  if (step === "settingUp") return { phase: "setup" };
  if (step === "checking" || step === "disposing") return { phase: "check" };
  if (step === "reattaching") return { phase: "reattach" };
  if (step === "connecting") return waitingForPool(connection.waitsFor, moved);
  if (step === "starting" || step === "settling") return { phase: "store" };
  if (step === "retrying")
    return { phase: "retry", subject: context.lastFailure?.message, delay: connection.retryDelay };
  if (value.queue === "paused") return { phase: "play" };
  if (value.queue === "outdated") return { phase: "reset" };
  if (value.queue !== "blocked") return undefined;
  const { block, policy } = context;
  return { phase: "unblock", delay: policy.resumeAfterQuota ? block?.retryAfter : undefined };
}

function waitingForPool(wait: PoolWait | undefined, since: number): Waiting {
  return { phase: "connect", subject: wait?.cause, delay: wait?.deadline && wait.deadline - since };
}

function waitingForAgent(runs: RunLoop): Waiting {
  const loop = runs.actor.getSnapshot();
  const { since, tool } = runs;
  // `matches` parses its argument each time.
  const step = typeof loop.value === "object" && "cancelling" in loop.value && loop.value.cancelling;
  if (step) return { phase: step === "asked" ? "cancel" : "force", since };
  const delay = loop.context.timeouts.turn - runs.worked;
  return { phase: tool === undefined ? "thinking" : "tool", since, subject: tool, delay };
}

/** The view of a session that is only a row. */
export function viewOfRow(row: SessionRow, policy: SessionPolicy | undefined): SessionView {
  const { id, name, agent, cwd, queue, record, damage } = row;
  const worktree = record?.worktree && { branch: record.worktree.branch, worktree: viewOfWorktree(record.worktree) };
  const base = { id, name, agent, cwd, ...worktree, origin: record?.origin, node: row.home, queued: 0, questions: [] };
  if (damage)
    return {
      ...base,
      state: queue === "closed" ? queue : "parked",
      error: { code: damage.code, message: damage.message },
    };
  const state = queue !== "open" ? queue : policy && isOutdated({ record, policy }) ? "blocked" : "idle";
  const error = row.block && { code: row.block.reason, message: row.block.message };
  const { title, conversation, usage } = record;
  const { lastTurn, queueAt } = row;
  const since = Math.max(queueAt, lastTurn?.at ?? 0) || undefined;
  return { ...base, state, error, title, conversation, usage, since, lastTurn, interrupted: shownInterruption(record) };
}

/** A row of `list`. */
export function summaryOf(view: SessionView): SessionSummary {
  const { id, name, agent, cwd, origin, state, queued, needs, title, since, lastTurn, node, usage, interrupted } = view;
  const optional = defined({ needs, title, since, lastTurn, node, usage, interrupted });
  return {
    id,
    name,
    agent,
    cwd,
    origin,
    state,
    queued,
    ...optional,
    ...defined({ branch: view.branch, worktree: view.worktree }),
  };
}

/** What a session that is only a row waits for. */
export function waitingOfRow(row: SessionRow, { state }: SessionView): Waiting | undefined {
  if (row.damage) return undefined;
  if (state === "paused") return { phase: "play", since: row.queueAt };
  if (state !== "blocked") return undefined;
  return row.block ? { phase: "unblock", block: row.block, since: row.queueAt } : { phase: "reset" };
}
