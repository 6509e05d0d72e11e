import type { Scope } from "../supervisor/scope.js";
import type { Session } from "./api.js";

/** Unattended work, such as a scheduled run or a workflow's step. */
export interface TimedWork {
  /** Until its deadline. */
  timeLeft(): number;
  /** Aborts when it ends. */
  signal: AbortSignal;
}

/** With `[notify]` a question outlasts most deadlines, and work that waited until its own would deliver nothing. */
export async function refuseInTime(scope: Scope, session: Session, question: string, work: TimedWork): Promise<void> {
  await scope.sleep(work.timeLeft() / 2, work.signal);
  // The lane logs an answer that fails, and the question then expires.
  if (!work.signal.aborted && !scope.signal.aborted) await session.deny(question).catch(() => {});
}
