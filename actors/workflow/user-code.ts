import { type Context, createContext, Script } from "node:vm";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { formatDuration } from "../../machines/values.js";
import { type RunError, RunFault } from "../../machines/workflow/records.js";

const LONGEST_CALL = 5000;

let gate: { context: Context; script: Script } | undefined;

/** Calls a workflow's own code, and cuts it off if it never returns: it shares its thread with every session. */
export function callUserCode<Result>(call: () => Result): Result {
  gate ??= { context: createContext({}), script: new Script("call()") };
  gate.context.call = call;
  try {
    return gate.script.runInContext(gate.context, { timeout: LONGEST_CALL, displayErrors: false });
  } catch (error) {
    if ((error as NodeJS.ErrnoException | undefined)?.code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    throw new RunFault("limit", `The workflow's code ran for ${formatDuration(LONGEST_CALL)} without returning.`);
  } finally {
    gate.context.call = undefined;
  }
}

/** `occasion` completes "The workflow threw …". */
export const errorFrom = (thrown: unknown, occasion: string): RunError =>
  thrown instanceof RunFault
    ? { reason: thrown.reason, message: thrown.message, step: thrown.step }
    : { reason: "threw", message: `The workflow threw ${occasion}: ${messageOf(thrown)}` };

/** What a chart throws before its run is stored is the caller's to hear. */
export function refusing<Result>(attempt: () => Result): Result {
  try {
    return attempt();
  } catch (thrown) {
    if (thrown instanceof HoldfastError) throw thrown;
    throw new HoldfastError("invalid_argument", errorFrom(thrown, "on its input").message);
  }
}
