import { WaitArguments } from "../../machines/schedule/options.js";
import { parse } from "../../machines/values.js";
import type { Schedules } from "./api.js";

export const SCHEDULE_METHODS = [
  "add",
  "remove",
  "list",
  "status",
  "pause",
  "play",
  "cancel",
  "run",
  "wait",
  "runs",
] as const;
/** Well inside the deadline of a call between nodes. */
const LONGEST_CALL = 5000;

/** The schedules of another node. A long wait is made of short calls. */
export function forwardedSchedules(forward: (methods: typeof SCHEDULE_METHODS) => Schedules): Schedules {
  const leader = forward(SCHEDULE_METHODS);
  return {
    ...leader,
    async wait(name, id, options = {}) {
      const { timeout = Number.POSITIVE_INFINITY } = parse(WaitArguments, options, "wait options");
      for (let left = timeout; ; left -= LONGEST_CALL) {
        const run = await leader.wait(name, id, { timeout: Math.min(left, LONGEST_CALL) });
        if (run.state === "ended" || left <= LONGEST_CALL) return run;
      }
    },
  };
}
