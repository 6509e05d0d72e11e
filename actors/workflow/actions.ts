import type { ExecutableActionObject } from "xstate";
import type { RunError, RunRecord } from "../../machines/workflow/records.js";
import type { Logger } from "../observe/log.js";
import { callUserCode, errorFrom } from "./user-code.js";

/** Performs a chart's own actions for a move that is on disk. Returns the error of the first one that throws. */
export function performActions(actions: ExecutableActionObject[], log: Logger, run: RunRecord): RunError | undefined {
  // No actor runs the chart, so an event for `self` would be lost without a word.
  const self = {
    id: run.id,
    send() {
      throw new Error("self.send reaches nothing in a workflow. Use raise, or workflows.send.");
    },
  };
  for (const { type, info, params, exec } of actions) {
    try {
      if (type === "xstate.log")
        log.info({ workflow: run.workflow, run: run.id, ...Object(params) }, "A workflow logged");
      else if (exec) callUserCode(() => watch(exec({ ...info, self } as never, params), type));
    } catch (thrown) {
      return errorFrom(thrown, `in the action ${type}`);
    }
  }
  return undefined;

  /** Nothing awaits an async action, and its rejection would end the host. */
  function watch(result: unknown, type: string) {
    Promise.resolve(result).catch((thrown) => {
      const cause = errorFrom(thrown, `in the action ${type}`).message;
      log.warn({ workflow: run.workflow, run: run.id, cause }, "An action of a workflow threw");
    });
  }
}
