import type { AnyMachineSnapshot } from "xstate";
import type { ProcessContext } from "../../machines/agent/process.js";
import type { SessionContext } from "../../machines/session/context.js";
import type { ChildContext } from "../../machines/supervisor/child.js";
import type { StepOutcome } from "./api.js";

/** One for all the steps that complete a turn. */
const COMPLETED = { kind: "completed" };
const FAILED = { kind: "failed" };

/** The ending that a snapshot holds, as codes. Nothing else is read from a context. */
export function outcomeIn(
  machine: string | undefined,
  { context, value }: AnyMachineSnapshot,
): StepOutcome | undefined {
  if (machine === "session") {
    const verdict = (context as SessionContext).run?.verdict;
    if (verdict?.kind === "completed") return COMPLETED;
    return verdict && { kind: verdict.kind, ...("reason" in verdict && { reason: verdict.reason }) };
  }
  if (machine === "process") {
    const { ending } = context as ProcessContext;
    return ending && ending !== "dismissed" ? { kind: "failed", reason: ending } : undefined;
  }
  const isDown = machine === "child" && (value === "backoff" || value === "parked");
  return isDown && !(context as ChildContext).fault?.routine ? FAILED : undefined;
}
