import type { WorkflowEntry, WorkflowRun, WorkflowSummary } from "../../../actors/workflow/api.js";
import { describeValue } from "../../../machines/state-value.js";
import { formatDuration } from "../../../machines/values.js";
import { stepName } from "../../../machines/workflow/status.js";
import { clip, inertLine, localTime, shellWord, table } from "../output.js";

const indented = (text: string) => text.replace(/^/gm, "    ");

export const describeOutput = (output: unknown) =>
  typeof output === "string" ? output.trimEnd() : (JSON.stringify(output, null, 2) ?? "");

export function explainRun({ id, state, value, error, startedAt, endedAt = startedAt }: WorkflowSummary): string {
  const where = inertLine(describeValue(value));
  if (state === "done") return `${id} is done, after ${formatDuration(endedAt - startedAt)}.`;
  if (state === "cancelled") return `${id} was cancelled in ${where}.`;
  if (state === "failed")
    return `${id} failed in ${where}. ${error?.message}\n\`holdfast workflow retry ${shellWord(id)}\` takes it on from there.`;
  return `${id} is ${state} in ${where}.${error ? ` ${error.message}` : ""}`;
}

export const describeRuns = (runs: WorkflowSummary[], isFirst: boolean) =>
  table([
    ...(isFirst ? [["RUN", "WORKFLOW", "STATE", "STARTED", "IN"]] : []),
    ...runs.map((run) => [
      run.id,
      run.workflow,
      run.state,
      localTime(run.startedAt),
      clip(describeValue(run.value), 60),
    ]),
  ]);

export function describeRun(run: WorkflowRun): string {
  const { state, steps, timers, sessions, output } = run;
  const rows = [
    ["workflow", run.workflow],
    ["directory", run.cwd],
    ["started", localTime(run.startedAt)],
    ...steps.map(({ id, kind, session, startedAt }) => [
      "step",
      `${stepName(id)}: ${kind}${session ? ` in ${session}` : ""}, since ${localTime(startedAt)}`,
    ]),
    ...(state === "running" ? timers : []).map(({ event, dueAt }) => ["timer", `${event} at ${localTime(dueAt)}`]),
    ...Object.entries(sessions).map(([name, id]) => ["session", `${name}: ${id}`]),
  ];
  return [explainRun(run), table(rows), describeOutput(output)].filter(Boolean).join("\n\n");
}

const VERBS = { done: "is done", failed: "failed", cancelled: "was cancelled" };

/** `before` is the entry that came before it, if that is known. */
export function describeEntry(entry: WorkflowEntry, before: WorkflowEntry | undefined): string[] {
  const { event = "xstate.", started = [], ended = [], emitted = [] } = entry;
  const where = describeValue(entry.value);
  const hasMoved = !before || where !== describeValue(before.value);
  return [
    ...(event.startsWith("xstate.") ? [] : [`  event ${inertLine(event)}`]),
    ...ended.map(({ id, ending, duration, message }) => {
      const line = `  ${stepName(id)} ${VERBS[ending]} after ${formatDuration(duration)}`;
      return message ? `${line}:\n${indented(message)}` : line;
    }),
    ...(hasMoved ? [`→ ${inertLine(where)}`] : []),
    ...emitted.map((emission) => `  ${clip(inertLine(JSON.stringify(emission)), 500)}`),
    ...started.map(({ id, kind }) => `  ${stepName(id)} started (${kind})`),
  ];
}

export const describeHistory = (entries: WorkflowEntry[]) =>
  entries
    .flatMap((entry, at) => {
      const before = entries[at - 1];
      const own = before && before.state !== entry.state ? [`the run is ${entry.state}`] : [];
      return [...describeEntry(entry, before), ...own].map((line) => `${localTime(entry.at)}  ${line}`);
    })
    .join("\n");
