import { WaitArguments } from "../../machines/schedule/options.js";
import { parse } from "../../machines/values.js";
import type { ScheduledRun, Schedules } from "./api.js";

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
      const { timeout } = parse(WaitArguments, options, "wait options");
      const hasEnded = ({ state }: ScheduledRun) => state === "ended";
      return inShortCalls((timeout) => leader.wait(name, id, { timeout }), hasEnded, timeout);
    },
  };
}

/** Repeats a call that waits, until its result is `enough` or `timeout` has passed. */
export async function inShortCalls<Result>(
  call: (timeout: number) => Promise<Result>,
  enough: (result: Result) => boolean,
  timeout = Number.POSITIVE_INFINITY,
): Promise<Result> {
  for (let left = timeout; ; left -= LONGEST_CALL) {
    const result = await call(Math.min(left, LONGEST_CALL));
    if (enough(result) || left <= LONGEST_CALL) return result;
  }
}
