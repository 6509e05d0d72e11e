import { AgentError } from "../../../machines/agent/port.js";
import { CoreOptions } from "../../../machines/options.js";
import type { RunReport, SessionContext, SessionInput, SessionPolicy } from "../../../machines/session/context.js";
import { type PendingTurn, RANK, SendMode } from "../../../machines/session/records.js";
import { isOutdated, turnsOf } from "../../../machines/session/rules.js";
import { sessionMachine } from "../../../machines/session/session.js";
import { chartModel } from "./model.js";

const { timeouts, limits, reconnect } = CoreOptions.parse({});
export const POLICY: SessionPolicy = { timeouts, limits, reconnect, resumeAfterQuota: true };
export const QUOTA_RESET = 1000;

export const FRESH: SessionInput = {
  record: { id: "a", name: "a", agent: "one", cwd: "/", origin: "interactive", overrides: {}, chosen: {} },
  policy: POLICY,
  storedAs: "open",
  queue: [],
  block: undefined,
};

export const unfinished = ({ run, queue }: SessionContext) => [...turnsOf(run), ...queue];

function nextTurn(context: SessionContext, mode: SendMode): PendingTurn {
  const seq = Math.max(0, ...unfinished(context).map((turn) => turn.seq)) + 1;
  return { id: `t${seq}`, seq, prompt: "Go", size: 2, mode, rank: mode === "queue" ? RANK.queued : RANK.next };
}

const SENT: PendingTurn = { id: "t1", seq: 1, size: 2, mode: "queue", rank: RANK.queued };

const PLANNED = { path: "/worktree", branch: "holdfast/a", source: "/" };

const REPORTS: RunReport[] = [
  { uptime: 0 },
  { uptime: 0, failure: { reason: "agent_exited", message: "It died." } },
  { uptime: 0, failure: { reason: "quota_exhausted", message: "No quota.", retryAfter: QUOTA_RESET } },
];

export const sessionModel = chartModel(sessionMachine, {
  inputs: [
    FRESH,
    { ...FRESH, storedAs: "paused" },
    { ...FRESH, storedAs: "closed" },
    { ...FRESH, storedAs: "blocked", block: { reason: "login_required", message: "Log in.", stage: "connect" } },
    { ...FRESH, record: { ...FRESH.record, origin: "scheduled" } },
    { ...FRESH, record: { ...FRESH.record, worktree: PLANNED } },
    { ...FRESH, hasSurvivor: true },
    { ...FRESH, hasSurvivor: true, run: { turn: SENT, joined: [], cancelled: [], canSteer: false } },
  ],
  events: {
    send: (context) => SendMode.options.map((mode) => ({ turn: nextTurn(context, mode) })),
    cancel: (context) => [...unfinished(context).map(({ id }) => ({ turn: id })), { turn: undefined }],
    edit: ({ queue }) => [{ turn: queue.at(-1)?.id ?? "none", prompt: "Go" }],
    pause: [{}],
    play: [{}],
    restart: [{}],
    reset: [{}],
    close: [{}],
    update: [{ change: { title: "A title" } }],
    configure: ({ record: { agent, cwd }, policy }) =>
      policy.declared && policy.declared.agent !== agent
        ? [{ policy: { ...policy, declared: { agent, cwd } } }]
        : [{ policy: { ...policy, declared: { agent: agent === "one" ? "two" : "one", cwd } } }],
    checked: [
      { check: { state: "unusable" } },
      { check: { state: "ready", canSteer: true, uptime: 0 } },
      { check: { state: "dead", cause: "It is gone.", uptime: 0 } },
    ],
    "dispatch.stored": [{}, { wasNarrowed: true }],
    "settlement.stored": [{}],
    "run.ended": REPORTS.map((report) => ({ report })),
    "steer.refused": ({ run }) => [{ turn: run?.joined[0]?.id ?? "gone" }],
    evict: [{}],
    shutdown: [{}],
    drained: [{}],
  },
  outputs: {
    checkOutWorktree: [{ ...PLANNED, made: { base: "0", gitDir: "/.git", host: "here" } }],
    reattach: [{ conversation: "first", canSteer: true }],
    connect: ({ record: { conversation } }) =>
      [conversation ?? "first", ...(conversation ? [`${conversation}'`] : [])].map((conversation) => ({
        conversation,
        canSteer: true,
      })),
  },
  errors: {
    reattach: [new AgentError("agent_exited", "It died.")],
    connect: [new AgentError("start_timeout", "Too slow."), new AgentError("login_required", "Log in.")],
  },
  situation(context, trail) {
    const { record, queue, run, block, failures } = context;
    const { value } = trail.at(-1)?.snapshot ?? {};
    // Each rarer circumstance is explored by itself, and not with every other.
    if (context.hasSurvivor) return ["reattaching", !!run, !!run?.stop];
    if (record.worktree && !record.worktree.ready) return ["preparing", !!record.worktree.made];
    if (record.worktree) return ["prepared"];
    if (record.origin === "scheduled") return ["worker", !!run?.verdict, run?.stop === "pause"];
    if (value?.queue === "closing" || value?.queue === "draining") return "ending";
    if (isOutdated(context)) return ["outdated"];
    if (failures > 0 && value?.queue === "open") return ["failing", Math.min(failures, 5)];
    if (block) return ["blocked", queue.length > 0, block.reason];
    if (run?.stop === "pause" || run?.joined.length) return [run.stop === "pause" ? "pausing" : "steered"];
    return [Math.min(queue.length, 2), !!record.conversation];
  },
});
