import type { Timeouts } from "../options.js";
import { formatDuration } from "../values.js";
import type { LoanContext } from "./loan.js";
import { AgentError } from "./port.js";

/** What a session is told when a phase of its loan's opening has passed its deadline. */
export function overdueError(name: string, phase: NonNullable<LoanContext["overdue"]>, timeouts: Timeouts): AgentError {
  if (phase === "waiting") {
    const cause = `background work holds every agent process, and the wait passed ${formatDuration(timeouts.pool)}`;
    const fix =
      "End the work of an idle session with `holdfast restart NAME`, or raise pool.maxProcesses or pool.memory";
    return new AgentError("agent_unavailable", `Agent ${name} cannot start: ${cause} (timeouts.pool). ${fix}.`);
  }
  const task = phase === "loading" ? "open the conversation" : "apply the mode and model";
  const limit = `${formatDuration(timeouts.start)} (timeouts.start)`;
  return new AgentError("start_timeout", `Agent ${name} did not ${task} within ${limit}.`);
}
