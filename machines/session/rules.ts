import { AgentError, type PromptResult } from "../agent/port.js";
import { HoldfastError, messageOf } from "../errors.js";
import { exceedsBudget } from "../supervisor/backoff.js";
import { sourceOf } from "../workspace/worktree.js";
import type { DeclaredPlace, Run, RunFailure, RunReport, SessionContext, SessionPolicy } from "./context.js";
import type { Verdict } from "./outcome.js";
import { backlogOf, hold, inRunningOrder, overflowOf } from "./queue.js";
import type { Block, PendingTurn, SessionRecord, StopReason } from "./records.js";
import { INTERRUPTED } from "./recovery.js";

type Change = Partial<SessionContext>;

/** After this many identical errors, the conversation itself is the likely cause. */
const POISONED_AFTER = 3;

export const turnsOf = (run: Run | undefined) => (run ? [run.turn, ...run.joined] : []);

type Placed = { record: SessionRecord; policy: Pick<SessionPolicy, "declared" | "preset"> };

/** The configuration now names another agent or directory than the conversation was held with. */
export function isOutdated({ record, policy: { declared, preset } }: Placed): boolean {
  if (preset && record.preset && preset !== record.preset) return true;
  return declared !== undefined && (declared.agent !== record.agent || hasOtherWorkspace(record, declared));
}

export const hasOtherWorkspace = (record: SessionRecord, { cwd, worktree = false }: DeclaredPlace) =>
  cwd !== sourceOf(record) || worktree !== (record.worktree !== undefined);

/** Where a reset takes a declared session. A worktree that it is to have there is planned afterwards. */
export function placeAfterReset({ record, policy: { declared } }: Placed): Partial<SessionRecord> {
  if (!declared) return {};
  const { agent, cwd } = declared;
  return hasOtherWorkspace(record, declared) ? { agent, cwd, worktree: undefined } : { agent };
}

/** The block that no `play` lifts. A budget blocks its own session at once, and any other once that has a prompt waiting. */
export function budgetBlock({ policy, record, queue }: Pick<SessionContext, "policy" | "record" | "queue">) {
  const { spentBudget: spent } = policy;
  if (!spent || (spent.group !== record.id && queue.length === 0)) return undefined;
  return { reason: "budget_spent", message: spent.message, stage: "connect" } satisfies Block;
}

/** The session's block under its present policy and queue. */
export function currentBlock(context: Pick<SessionContext, "policy" | "record" | "queue" | "block">) {
  const { block } = context;
  if (block && block.reason !== "budget_spent") return block;
  const imposed = budgetBlock(context);
  return imposed?.message === block?.message ? block : imposed;
}

export function refusalOf(context: SessionContext, turn: PendingTurn): HoldfastError | undefined {
  const { name } = context.record;
  if (!isOutdated(context)) return overflowOf(name, backlogOf(context.queue), turn.size, context.policy.limits);
  return new HoldfastError(
    "needs_reset",
    `The agent or directory of ${name} was changed. Run \`holdfast reset ${name}\` to start a conversation there.`,
  );
}

/** The first reason stands, except that ending a turn overrules holding it. */
export const mergeStop = (current: StopReason | undefined, next: StopReason) =>
  current === undefined || (current === "pause" && ["cancel", "interrupt", "close", "budget"].includes(next))
    ? next
    : current;

export const toFailure = (error: unknown): RunFailure =>
  error instanceof AgentError
    ? { reason: error.reason, message: error.message, retryAfter: error.retryAfter }
    : { reason: "agent_error", message: messageOf(error) };

const isAccountFault = ({ reason }: RunFailure) => reason === "login_required" || reason === "quota_exhausted";

export const isPassingFault = ({ reason }: RunFailure) =>
  reason === "start_timeout" || reason === "agent_exited" || reason === "agent_error";

export const isExhausted = ({ policy, failures }: Pick<SessionContext, "policy" | "failures">) =>
  exceedsBudget(policy.reconnect, failures);

/** Only sustained health refills the reconnect budget. */
export const failuresAfter = ({ policy, failures }: SessionContext, uptime: number) =>
  uptime >= policy.reconnect.stable ? 0 : failures;

export const failedWith = ({ reason, message, limit }: RunFailure): Verdict => ({
  kind: "failed",
  reason,
  message,
  ...(limit && { limit }),
});

const blockFor = ({ reason, message, retryAfter }: RunFailure, stage: Block["stage"]): Block => ({
  reason,
  message,
  stage,
  retryAfter,
});

/** Ends the run's turns with `verdict`, or returns them to the queue without one. */
function settle({ run, queue }: SessionContext, verdict: Verdict | undefined): Change {
  if (!run) return {};
  if (verdict) return { run: { ...run, verdict } };
  return { queue: inRunningOrder([...turnsOf(run).map(hold), ...queue]) };
}

/** The agent has not heard of this run. */
export function settleUnsent(context: SessionContext): Change {
  const stop = context.run?.stop ?? "shutdown";
  return settle(context, stop === "pause" || stop === "shutdown" ? undefined : { kind: "cancelled", reason: stop });
}

/** No connection could be made. A lone prompt fails, so that its sender hears at once; a queue is kept whole. */
export function settleUnreachable(context: SessionContext): Change {
  const failure = context.lastFailure;
  if (!failure) return settleUnsent(context);
  const keep = context.queue.length > 0 || (context.policy.resumeAfterQuota && failure.retryAfter !== undefined);
  const blocks = keep || isAccountFault(failure) || isPassingFault(failure);
  return {
    ...settle(context, keep ? undefined : failedWith(failure)),
    block: blocks ? blockFor(failure, "connect") : budgetBlock(context),
  };
}

/** The prompt was sent. That we stopped it is remembered, never inferred from what the agent says. */
export function settleSent(unmarked: SessionContext, report: RunReport | undefined): Change {
  const context = { ...unmarked, run: unmarked.run && { ...unmarked.run, wasSent: true } };
  const stop = context.run?.stop;
  if (stop === "pause") return settle(context, undefined);
  const forced = report?.forced ? { forced: true } : {};
  if (stop && stop !== "shutdown") return settle(context, { kind: "cancelled", reason: stop, ...forced });
  if (!report) return settle(context, INTERRUPTED);
  if (report.failure) return settle(context, { ...failedWith(report.failure), ...forced });
  return settle(context, report.cancelledByAgent ? { kind: "cancelled", reason: "agent" } : { kind: "completed" });
}

/** What a run's end says about the connection, the account and the conversation. */
export function learnFrom(context: SessionContext, { failure, uptime }: RunReport): Change {
  const failures = failuresAfter(context, uptime) + (failure?.reason === "agent_exited" ? 1 : 0);
  // Agents answer a cancel with all sorts of errors.
  if (!failure || (context.run?.stop && failure.reason === "agent_error")) return { failures, repeats: 0 };
  const repeats = failure.message === context.lastFailure?.message ? context.repeats + 1 : 1;
  const learned = { failures, repeats, lastFailure: failure };
  const block = blockFor(failure, "prompt");
  const replaced = { ...learned, generation: context.generation + 1 };
  if (isAccountFault(failure) || isExhausted({ ...context, failures })) return { ...replaced, block };
  if (failure.reason === "agent_exited" || failure.reason === "stalled") return replaced;
  const isPoisoned = failure.reason === "agent_error" && repeats >= POISONED_AFTER;
  return isPoisoned ? { ...learned, block: { ...block, reason: "poisoned" } } : learned;
}

/** Reads an agent's answer to a prompt. A normal end with nothing to show for it is not a success. */
export function judge(
  { stopReason, blocked, wasCommand, diagnostics }: PromptResult,
  deeds: { spoke: boolean; usedTools: boolean; wasRefused: boolean },
): Pick<RunReport, "failure" | "cancelledByAgent"> {
  // Some agents end a turn this way when a permission is refused.
  if (stopReason === "cancelled") return { cancelledByAgent: !deeds.wasRefused };
  if (blocked) return { failure: { reason: "stopped_early", message: `The turn was blocked. ${blocked}` } };
  if (stopReason !== "end_turn") {
    return {
      failure: { reason: "stopped_early", message: `The agent stopped before it had finished: ${stopReason}.` },
    };
  }
  if (deeds.spoke || deeds.usedTools || deeds.wasRefused || wasCommand) return {};
  const words = diagnostics?.();
  const message = `The agent ended the turn without a reply.${words ? ` It reported: ${words}` : ""}`;
  return { failure: { reason: "empty_reply", message } };
}
