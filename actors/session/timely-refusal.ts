import type { SessionHandle } from "./handle.js";

/**
 * For unattended work that has `timeLeft` until its deadline, such as a scheduled run or a workflow's step. With
 * `[notify]` a question outlasts most deadlines, and work that waited until its own would deliver nothing.
 */
export function refuseInTime(session: SessionHandle, question: string, timeLeft: number): void {
  // The lane logs a command that fails, and the question then keeps its own deadline.
  session.command({ type: "shorten", question, deadline: Math.floor(timeLeft / 2) }).catch(() => {});
}
