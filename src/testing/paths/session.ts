import type { SessionSnapshot } from "../../../actors/session/api.js";
import { turnsOf } from "../../../machines/session/rules.js";
import type { sessionMachine } from "../../../machines/session/session.js";
import { backoffDelay } from "../../../machines/supervisor/backoff.js";
import type { Move, Stimulus } from "../charts/model.js";
import { POLICY, QUOTA_RESET, sessionModel, unfinished } from "../charts/session.js";
import type { Control, Gate, Step } from "../histories/steps.js";
import type { Script } from "./script.js";

type Trail = readonly Move<SessionSnapshot>[];

const CONTROLS = ["cancel", "pause", "play", "restart", "reset", "close"];
const { timeouts, reconnect } = POLICY;

const phaseOf = ({ value: { work } }: SessionSnapshot) => (typeof work === "object" ? work.running : work);
const isCommitting = (snapshot: SessionSnapshot) => ["starting", "settling"].includes(phaseOf(snapshot));
const has = (trail: Trail, name: string) => trail.some((move) => move.name === name);
const isRestored = ([start]: Trail) => start?.event.input.storedAs !== "open";

/** Without a loan, there is nothing to check or dispose of, and those steps end at once. */
function hasLoan(trail: Trail): boolean {
  const since = trail.slice(trail.findLastIndex(({ name }) => name === "done:connect"));
  const before = since.filter((_, index) =>
    since.slice(index).some(({ snapshot }) => phaseOf(snapshot) !== "disposing"),
  );
  const generation = since[0]?.snapshot.context.generation;
  const isKept = ({ snapshot, name }: Trail[number]) =>
    phaseOf(snapshot) !== "disposing" && name !== "evict" && snapshot.context.generation === generation;
  return since[0]?.name === "done:connect" && before.every(isKept);
}

/** A control occupies its lane until its commit has ended, and later commands wait for that. */
function isLaneBusy(trail: Trail): boolean {
  const held = trail.slice(trail.findLastIndex(({ snapshot }) => !isCommitting(snapshot)) + 1);
  return held.some(({ name }) => CONTROLS.includes(name));
}

function allows({ name, event }: Stimulus, snapshot: SessionSnapshot, trail: Trail): boolean {
  const { run, block, record } = snapshot.context;
  const phase = phaseOf(snapshot);
  if (isRestored(trail)) return trail.length === 1 && name === "play";
  if (trail.at(-1)?.name === "after:idleLimit") return name === "evict";
  if (phase === "checking" && !hasLoan(trail)) return event.check?.state === "unusable";
  if (phase === "disposing" && !hasLoan(trail)) return name === "done:disposeLoan";
  if (record.origin === "scheduled") {
    // A worker is never loaded again, which the rules for a history do not know of.
    if (name === "shutdown") return phase === "prompting" && snapshot.context.queue.length === 0;
    if (!/^(send|pause|cancel|checked|run.ended|done:.*|.*\.stored)$/.test(name)) return false;
  }
  if (isLaneBusy(trail) && (name === "send" || CONTROLS.includes(name))) return false;
  if (snapshot.matches({ queue: "draining" })) {
    if (name.startsWith("after:")) return name === "after:drain" && !has(trail, name);
    if (["cancel", "play", "pause", "restart", "reset", "close", "configure"].includes(name)) {
      return name !== "cancel" && (name === "play" || (phase === "settling" && !isLaneBusy(trail)));
    }
  }
  const awaitsQuota = snapshot.matches({ queue: "blocked" }) && block?.retryAfter !== undefined;
  if (name.startsWith("after:")) return awaitsQuota === (name === "after:quotaReset");
  switch (name) {
    case "send":
      return event.turn.mode !== "steer" || !unfinished(snapshot.context).some(({ mode }) => mode === "steer");
    case "cancel":
      return event.turn === run?.turn.id || (event.turn !== undefined && !isCommitting(snapshot));
    case "close":
      return !has(trail, "configure");
    case "configure":
      return !has(trail, "close") && !isCommitting(snapshot);
    case "dispatch.stored":
      return (
        !event.wasNarrowed ||
        (phase === "starting" && !isLaneBusy(trail) && !trail.some((move) => move.event.wasNarrowed))
      );
    case "edit":
      return phase === "prompting" && !isLaneBusy(trail) && snapshot.context.queue.length > 0;
    case "update":
      return phase === "prompting";
    case "evict":
      return phase !== "idle";
    case "drained":
      return phase !== "prompting" && phase !== "cancelling";
    case "run.ended":
      return phase === "prompting" || !event.report.failure;
    default:
      return true;
  }
}

const letThrough = (gate: Gate): Step[] => [
  { do: "open", gate },
  { do: "hold", gate },
];

function cause({ name, event }: Stimulus, before: SessionSnapshot, trail: Trail): Step[] | undefined {
  const { run, failures, record } = before.context;
  const isDraining = before.matches({ queue: "draining" });
  if (isDraining && (name === "send" || name === "shutdown" || CONTROLS.includes(name))) return undefined;
  const wait = (ms: number): Step[] => [{ do: "wait", ms }];
  switch (name) {
    case "send":
      return [{ do: "send", mode: event.turn.mode, temper: "stubborn" }];
    case "edit":
    case "cancel": {
      const sends = trail.filter((move) => move.name === "send").reverse();
      const turn = sends.findIndex((send) => send.event.turn.id === event.turn);
      if (name === "edit") return [{ do: "edit", turn }];
      return [event.turn === run?.turn.id ? { do: "cancel" } : { do: "cancelTurn", turn }];
    }
    case "update":
      return [{ do: "retitle" }];
    case "configure":
      return [{ do: "redeclare" }];
    case "shutdown":
      return [{ do: "shutdown" }];
    case "run.ended":
      if (!["prompting", "cancelling"].includes(phaseOf(before))) return undefined;
      return [...letThrough("steer"), { do: "end", as: event.report.failure?.reason ?? "reply" }];
    case "steer.refused": {
      const isWithAgent = ["prompting", "cancelling"].includes(phaseOf(before)) && turnsOf(run).length > 1;
      return isWithAgent ? [{ do: "pass", gate: "steer", fails: true }] : undefined;
    }
    case "evict":
      return phaseOf(before) === "idle" ? [] : undefined;
    case "checked": {
      const finding: Record<string, Step[]> = { dead: [{ do: "die" }], unusable: [{ do: "recall" }] };
      return hasLoan(trail) ? [...(finding[event.check.state] ?? []), ...letThrough("check")] : [];
    }
    case "done:disposeLoan":
      return letThrough("end");
    case "done:connect": {
      const isLost = record.conversation !== undefined && record.conversation !== event.output.conversation;
      return [...(isLost ? [{ do: "forget" } as const] : []), ...letThrough("connect")];
    }
    case "error:connect":
      return [{ do: "refuseConnections", fault: event.error.reason, times: 1 }, ...letThrough("connect")];
    case "dispatch.stored":
      return event.wasNarrowed ? [{ do: "narrow" }] : [];
    case "settlement.stored":
      return [];
    case "after:idleLimit":
      return wait(timeouts.idle);
    case "after:startDeadline":
      return wait(timeouts.start);
    case "after:storeDeadline":
      return wait(timeouts.control);
    case "after:drain":
      return wait(timeouts.drain);
    case "after:quotaReset":
      return wait(QUOTA_RESET);
    case "after:reconnectBackoff":
      return wait(backoffDelay(reconnect, failures));
    default:
      return CONTROLS.includes(name) ? [{ do: name as Control }] : undefined;
  }
}

const send: Step = { do: "send", mode: "queue", temper: "stubborn" };
const TO_STORE: Record<string, Step[]> = {
  open: [],
  paused: [{ do: "pause" }, { do: "crash" }],
  blocked: [{ do: "refuseConnections", fault: "login_required", times: 1 }, send, { do: "crash" }],
  closed: [send, { do: "close" }, { do: "crash" }],
};

/** Every asynchronous step of the session is held at its gate, until the path says how it ends. */
export const sessionScript: Script<typeof sessionMachine> = {
  model: {
    ...sessionModel,
    // An in-process agent ends with its host, and git takes real time.
    inputs: sessionModel.inputs?.filter(({ hasSurvivor, record }) => !hasSurvivor && !record.worktree),
    allows,
    situation: (context, trail) => [
      sessionModel.situation?.(context, trail),
      [isRestored(trail), hasLoan(trail), isLaneBusy(trail), trail.at(-1)?.name === "after:idleLimit"],
    ],
  },
  session: (path) => (has(path, "configure") ? "ops" : "a"),
  prepare: ({ event }) => [
    ...(TO_STORE[event.input.storedAs] ?? []),
    ...(["connect", "check", "steer", "end"] as const).map((gate): Step => ({ do: "hold", gate })),
  ],
  steps(move, trail) {
    const steps = cause(move, trail.at(-1)?.snapshot as SessionSnapshot, trail);
    if (!steps) return undefined;
    return isCommitting(move.snapshot)
      ? [{ do: "hold", gate: "commit" }, ...steps]
      : [...steps, { do: "open", gate: "commit" }];
  },
};
