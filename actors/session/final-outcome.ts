import { isReport, TASK_TURN } from "../../machines/delegation/turn-ids.js";
import { NO_REPLY } from "../../machines/session/messages.js";
import type { Outcome } from "../../machines/session/outcome.js";
import type { SessionStatus } from "../../machines/session/status.js";
import type { Session } from "./api.js";

export interface FinalOutcome {
  /** The turn that had the last word. */
  turn: string;
  outcome: Outcome;
}

export interface FinalOptions {
  signal: AbortSignal;
  /** A spent budget ends the wait, as a cancel. Otherwise the wait goes on until a person raises the budget. */
  endsWithBudget?: boolean;
}

/**
 * What came of a turn that has ended, once the session has read all its children's results: a session that waits for
 * them has not finished. It is `deferred` if the signal aborts or the system closes first.
 */
export async function finalOutcome(session: Session, own: FinalOutcome, options: FinalOptions): Promise<FinalOutcome> {
  if (own.outcome.kind === "deferred") return own;
  const status = await settledStatus(session, options);
  if (!status) return { ...own, outcome: { kind: "deferred", ...NO_REPLY } };
  const { last, since } =
    status.lastTurn?.id === own.turn ? { last: own, since: [own.turn] } : await lastReport(session, own);
  // The cancel may have been meant for another turn of the session, and stops the children all the same.
  const wasStopped = since.some((turn) => turn === status.childrenStoppedAfter);
  if (!(status.waitsFor || wasStopped) || last.outcome.kind !== "completed") return last;
  const { text, answer } = last.outcome;
  const reason = wasStopped ? "cancel" : status.state === "closed" ? "close" : "budget";
  return { ...last, outcome: { kind: "cancelled", reason, text, answer } };
}

/** Under `afterInterruption = "continue"`, the turn that carries an interrupted one on has its outcome. */
export async function carriedOn(
  session: Session,
  own: FinalOutcome,
  found?: (turn: string) => void,
): Promise<FinalOutcome> {
  const { continuedBy } = own.outcome;
  if (continuedBy) found?.(continuedBy);
  const next = continuedBy && (await session.turn(continuedBy));
  return next ? carriedOn(session, { turn: next.id, outcome: await next.outcome }, found) : own;
}

async function settledStatus(session: Session, { signal, endsWithBudget }: FinalOptions) {
  const isSettled = ({ waitsFor, state, error }: SessionStatus) =>
    !waitsFor || state === "closed" || (endsWithBudget && error?.code === "budget_spent");
  const first = await session.status();
  if (isSettled(first)) return first;
  for await (const event of session.follow({ signal })) {
    if (event.type !== "synced" && !(event.type === "state" && !event.turn)) continue;
    const status = await session.status();
    if (isSettled(status)) return status;
  }
  return undefined;
}

/** The reports after a later task are that task's. `since` has the ids of the turns from the last report on. */
async function lastReport(session: Session, own: FinalOutcome) {
  let [last, since] = [own, [own.turn]];
  for (let after: string | undefined = own.turn; after !== undefined; ) {
    const page = await session.turns({ after });
    for (const { id, outcome } of page) {
      if (id.startsWith(TASK_TURN)) return { last, since };
      if ((isReport(id) || id === last.outcome.continuedBy) && outcome) [last, since] = [{ turn: id, outcome }, []];
      since.push(id);
    }
    after = page.at(-1)?.id;
  }
  return { last, since };
}
