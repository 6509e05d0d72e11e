import type { Outcome } from "../../../machines/session/outcome.js";
import type { SessionStatus } from "../../../machines/session/status.js";
import type { Call, Delivery, Sent, SessionRecord } from "./record.js";

// The guarantees, as rules about what the user and the agent saw. They hold in every order of events,
// and know nothing of the charts. Each function gives the ways in which something breaks them.

type Breaches = Iterable<string>;

const PLAIN_REFUSALS = ["queue_full", "needs_reset", "declared_session"];
const OUTAGES = [
  "store_failed",
  "session_unavailable",
  "signal_abandoned",
  "signal_cancelled",
  "restarting",
  "shutting_down",
];
const ENDS_THE_RUNNING_TURN = ["cancel", "interrupt", "close"];

export const wasRefused = ({ accepted, call }: Sent) => !accepted && call.error !== undefined;

/** A call has returned. `disturbed` says that a fault has struck the session since the host started. */
export function* ofReturn(session: SessionRecord, call: Call, disturbed: boolean): Breaches {
  const { kind, error, during } = call;
  const isClosing = session.calls.some((other) => other.kind === "close");
  if (error) {
    const isExplained =
      (disturbed && OUTAGES.includes(error)) || (isClosing && /closed$|finished$|cancelled$/.test(error));
    if (!isExplained && !PLAIN_REFUSALS.includes(error)) yield `${kind} failed with ${error}`;
    return;
  }
  const closedFirst = session.applied("close").some(({ doneAt = 0 }) => doneAt < call.at);
  if (closedFirst && session.prompt(call.subject)?.call === call) yield `${call.subject} was accepted after a close`;

  if (!during || during !== session.running) return;
  const isNew = kind !== "interrupt" || session.prompt(call.subject)?.call === call;
  const ends =
    (ENDS_THE_RUNNING_TURN.includes(kind) && isNew) || (kind === "cancelTurn" && call.subject === during.turn.id);
  if (ends) during.turn.doomedBy = kind;
  if ((ends || ["pause", "restart", "reset"].includes(kind)) && !during.askedToStop) {
    yield `${kind} was applied, and the agent was not asked to stop ${during.turn.id}`;
  }
}

/** A prompt or a steer is about to reach the agent. */
export function* ofDelivery(session: SessionRecord, turn: Sent): Breaches {
  if (wasRefused(turn)) yield `${turn.id} was refused, and reached the agent all the same`;
  if (turn.outcome) yield `${turn.id} reached the agent after its outcome`;
  if (session.applied("close").length > 0) yield `${turn.id} reached the agent after a close`;
  if (session.applied("cancelTurn").some(({ subject }) => subject === turn.id)) {
    yield `${turn.id} reached the agent after it was cancelled`;
  }
  const isLifted = (pause: Call) => session.calls.some(({ kind, at }) => kind === "play" && at > pause.at);
  if (!session.applied("pause").every(isLifted)) yield `${turn.id} reached the agent during a pause`;
  const earlier = turn.deliveries.at(-1);
  if (earlier && !session.pendingAfter(earlier.at, "pause").some(isLifted)) yield `${turn.id} reached the agent twice`;
}

/** A prompt starts a run. `forgotten` are the conversations that the agent has lost. */
export function* ofRun(session: SessionRecord, next: Delivery, forgotten: ReadonlySet<string>): Breaches {
  const { turn, connection } = next;
  const previous = session.deliveries.at(-1);
  if (session.running) yield `${turn.id} was sent while ${session.running.turn.id} was still with the agent`;
  if (connection.state !== "open") yield `${turn.id} was sent on a connection that had been ${connection.state}`;
  if (!previous) return;
  const before = previous.connection.conversation;
  if (connection.conversation === before) {
    if (session.applied("reset").some(({ at }) => at > previous.at)) yield `${turn.id} went to a retired conversation`;
  } else if (session.pendingAfter(previous.at, "reset").length === 0 && !forgotten.has(before)) {
    yield `${turn.id} went to another conversation than ${previous.turn.id}`;
  }
}

/** `stored` are the ids of the unfinished turns on the disk, at the instant when `turn` first reached the agent. */
export function* ofOrder(session: SessionRecord, turn: Sent, stored: readonly string[]): Breaches {
  if (!stored.includes(turn.id)) yield `${turn.id} reached the agent before it was stored`;
  if (turn.mode !== "queue" || turn.deliveries.length > 1) return;
  for (const other of session.prompts.slice(0, session.prompts.indexOf(turn))) {
    const waits = stored.includes(other.id) && other.deliveries.length === 0;
    const isWithdrawn = session.calls.some(({ kind, subject }) => kind === "cancelTurn" && subject === other.id);
    if (waits && !isWithdrawn) yield `${turn.id} overtook ${other.id}`;
  }
}

/** Every outcome has a cause. `now` is the time that the host has been awake. */
export function* ofOutcome(
  session: SessionRecord,
  turn: Sent,
  outcome: Outcome,
  { now, shortestLimit }: { now: number; shortestLimit: number },
): Breaches {
  const ended = `${turn.id} ended as ${outcome.kind}`;
  const run = (session.prompt(outcome.joined) ?? turn).deliveries.at(-1);
  if (wasRefused(turn)) yield `${ended}, though it was refused`;
  if (turn.doomedBy && outcome.kind !== "cancelled") yield `${ended} after a confirmed ${turn.doomedBy}`;
  if (outcome.kind === "completed") {
    if (turn.deliveries.length === 0 || run?.end === undefined) yield `${ended} without the agent's answer`;
    else if (!["end_turn", "cancelled"].includes(run.end)) yield `${ended}, though the agent ended it with ${run.end}`;
    else if (!isWhatItSaid(outcome.text, run))
      yield `${ended} with "${outcome.text}", though the agent said "${run.text}"`;
  } else if (outcome.kind === "cancelled") {
    const isMeant = outcome.reason === "agent" ? run?.end === "cancelled" : wasMeant(session, turn, outcome);
    if (!isMeant) yield `${ended}, though no ${outcome.reason} was meant for it`;
  } else if (outcome.kind === "failed") {
    const isDue = outcome.reason === "stalled" && run && now - run.time >= shortestLimit;
    const isEmpty = outcome.reason === "empty_reply" && run?.text.trim() === "";
    if (!isDue && !isEmpty && !session.troubles.has(outcome.reason)) yield `${ended} for no ${outcome.reason}`;
  } else {
    const victims = session.prompts.filter((other) => other.outcome?.kind === "interrupted" && other.mode !== "steer");
    const isTooMany = turn.mode !== "steer" && victims.length >= session.disturbances.length;
    if (isTooMany || !session.disturbedSince(turn.call.at)) yield `${ended}, though nothing had interrupted it`;
  }
}

/** A reply has a blank line between its messages, as after a question or a tool call. */
const unbroken = (text: string) => text.replaceAll("\n", "");

const isWhatItSaid = (text: string, run: Delivery) =>
  unbroken(text).startsWith(unbroken(run.text)) && unbroken(run.text + run.afterthought).startsWith(unbroken(text));

function wasMeant(session: SessionRecord, turn: Sent, { reason, joined }: Outcome & { kind: "cancelled" }): boolean {
  if (reason === "close") return session.calls.some(({ kind }) => kind === "close");
  const reaching = (kind: Call["kind"]) => session.pendingAfter(turn.mode === "steer" ? 0 : turn.call.at, kind);
  if (reason !== "cancel") return reaching(reason as Call["kind"]).some(({ subject }) => subject !== turn.id);
  // A steer and the turn that it joined end together, and recovery no longer says which that was.
  const isOwn = (id: string | undefined) => id === turn.id || (joined ? id === joined : turn.mode === "steer");
  const wasSteered = turn.deliveries.length > 0 || turn.mode === "steer";
  return (
    reaching("cancelTurn").some(
      ({ subject }) => isOwn(subject) || (wasSteered && session.prompt(subject)?.mode === "steer"),
    ) ||
    reaching("cancel").some(({ during, at }) =>
      during ? isOwn(during.turn.id) : turn.mode === "steer" || turn.call.at < at,
    )
  );
}

/** Nothing more happens until time passes or someone acts. */
export function* ofRest(session: SessionRecord, status: SessionStatus, now: number): Breaches {
  const { state, wait } = status;
  const [waiting] = session.unfinished;
  if (state === "idle" && waiting) yield `it is idle while ${waiting.id} waits`;
  if (session.running && !["running", "cancelling"].includes(state)) yield `it is ${state} while the agent works`;
  if (state !== "idle" && state !== "closed" && !wait && !status.error)
    yield `it is ${state}, and does not say what it waits for`;
  if (wait && wait.since > now) yield `its wait for ${wait.on} begins in the future`;
  if (wait?.deadline && wait.deadline.at < now) yield `the deadline of its wait for ${wait.on} has passed`;
}
