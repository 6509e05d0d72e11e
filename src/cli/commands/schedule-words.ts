import type { ScheduledRun, ScheduleStatus } from "../../../actors/schedule/api.js";
import { detailsOf, seconds } from "../../../actors/schedule/run-details.js";
import { describeSandbox } from "../../../machines/workspace/sandbox-wording.js";
import { clip, inertLine, localTime, table } from "../output.js";

const stateOf = ({ outcome, state }: ScheduledRun) => (outcome ?? state).replace("_", " ");

/** A label and a value on each line, for the values that there are. */
const facts = (known: [label: string, value: string | number | undefined][]) =>
  table(known.filter(([, value]) => value).map(([label, value]) => [`  ${label}`, value]));

export function describeSchedules(schedules: ScheduleStatus[], first: boolean): string {
  const rows = schedules.map(({ name, state, when, next, last, target }) => [
    name,
    state,
    when,
    next[0]?.words,
    last?.outcome?.replace("_", " "),
    target,
  ]);
  return table(first ? [["NAME", "STATE", "WHEN", "NEXT", "LAST", "TARGET"], ...rows] : rows);
}

export function describeSchedule({ explanation, when, target, definition, next, last, timezone }: ScheduleStatus) {
  const { prompt, notify, allowCommands, sandbox, setup, gate, promptHook, resultHook } = definition ?? {};
  const details = facts([
    ["when", when],
    ["zone", timezone],
    ["target", target],
    ["commands", allowCommands?.join(", ")],
    ["sandbox", sandbox ? describeSandbox(sandbox === true ? {} : sandbox) : undefined],
    ["prompt", prompt && clip(prompt, 200)],
    ["input", definition?.input && clip(JSON.stringify(definition.input), 200)],
    ["prompt hook", promptHook],
    ["setup", setup],
    ["gate", gate],
    ["result hook", resultHook],
    ["notify", notify?.map(({ platform, chat }) => `${platform}:${chat}`).join(", ")],
    ["last", last && [`${localTime(last.endedAt ?? 0)} ${last.outcome}`, last.message].filter(Boolean).join(": ")],
    ...next.map(({ words }, index): [string, string] => [index === 0 ? "next" : "", words]),
  ]);
  return [explanation, details].filter(Boolean).join("\n");
}

export function describeRuns(runs: ScheduledRun[], first: boolean): string {
  const rows = runs.map((run) => {
    const { id, dueAt, duration, usage, delivery, message, output, worktree, missedSince } = run;
    const said = [
      missedSince && `Stands for every time since ${localTime(missedSince)}.`,
      worktree && (run.session ? `[holdfast diff ${run.session}]` : `[in ${worktree.path}]`),
      clip((message ?? output ?? "").trim().replace(/\s+/g, " "), 80),
    ];
    const detail = said.filter(Boolean).join(" ");
    return [id, localTime(dueAt), stateOf(run), seconds(duration), usage?.totalTokens, delivery?.state, detail];
  });
  return table(first ? [["ID", "DUE", "OUTCOME", "TOOK", "TOKENS", "NOTICE", "RESULT"], ...rows] : rows);
}

/** Everything about a run but its output. */
export function describeEnd(run: ScheduledRun): string {
  const { schedule, id, message } = run;
  const details = facts(detailsOf(run).map(([label, value]) => [label, inertLine(value)]));
  return [`${schedule} ${id}: ${stateOf(run)}.${message ? ` ${message}` : ""}`, details].filter(Boolean).join("\n");
}

export const describeRun = (run: ScheduledRun) =>
  [describeEnd(run), run.output?.trimEnd()].filter(Boolean).join("\n\n");
