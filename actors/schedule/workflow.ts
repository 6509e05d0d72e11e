import { clip } from "../../machines/chat/split.js";
import { HoldfastError } from "../../machines/errors.js";
import type { Definition } from "../../machines/schedule/options.js";
import type { RunChange, RunRecord } from "../../machines/schedule/records.js";
import { LONGEST_OUTPUT } from "../../machines/schedule/rules.js";
import { hasEnded } from "../../machines/workflow/records.js";
import type { WorkflowRun } from "../workflow/api.js";
import type { ScheduleServices } from "./services.js";

/** False once the workflow's run has its ending, which no deadline may overturn. */
export const goesOn = ({ state }: WorkflowRun) => state === "running" || state === "parked";

/** Nothing unless the scheduled run has started its workflow. */
export async function workflowRunOf({ workflows }: ScheduleServices, { workflowRun }: RunRecord) {
  if (!workflowRun) return undefined;
  return workflows.status(workflowRun).catch((error) => {
    if (error instanceof HoldfastError && error.code === "not_found") return undefined;
    throw error;
  });
}

export async function startWorkflow(
  { workflows }: ScheduleServices,
  { schedule, workflowRun: id }: RunRecord,
  { workflow = "", input, cwd, notify: [chat] = [] }: Definition,
  task: string,
): Promise<RunChange> {
  const options = { id, cwd, input: { ...input, ...(task && { task }) } };
  await workflows.start(workflow, options, { kind: "schedule", schedule }, { kind: "schedule", chat });
  return {};
}

export async function awaitWorkflow({ workflows }: ScheduleServices, { workflowRun = "" }: RunRecord) {
  const run = await workflows.wait(workflowRun);
  // The workflows have stopped, and this actor is about to.
  return hasEnded(run) ? resultOfWorkflow(run) : new Promise<never>(() => {});
}

/** A workflow that reached its own end first keeps that result. */
export async function stopWorkflow(services: ScheduleServices, scheduled: RunRecord): Promise<RunChange> {
  const started = await workflowRunOf(services, scheduled);
  if (!started) return {};
  await services.workflows.cancel(started.id);
  const result = await awaitWorkflow(services, scheduled);
  return result.outcome === "cancelled" ? {} : result;
}

function resultOfWorkflow({ id, state, error, output, endedAt }: WorkflowRun): RunChange {
  const common = { endedAt, reason: undefined, message: undefined };
  if (state === "cancelled") return { ...common, outcome: "cancelled", reason: "cancel" };
  if (state === "done") return { ...common, outcome: "completed", output: output === undefined ? "" : textOf(output) };
  const message = `${error?.message}\n\`holdfast workflow retry ${id}\` takes it on from there.`;
  return { ...common, outcome: error?.reason === "deadline" ? "timed_out" : "failed", reason: error?.reason, message };
}

const textOf = (output: unknown) =>
  clip(typeof output === "string" ? output : JSON.stringify(output, null, 2), LONGEST_OUTPUT);
