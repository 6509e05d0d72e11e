import { describeTarget, explainSchedule, type ScheduleStatus } from "../../machines/schedule/status.js";
import { calendarOf, inWords } from "./calendar.js";
import type { LiveSchedule } from "./schedule.js";

export function statusOf(live: LiveSchedule, declared: boolean, count: number): ScheduleStatus {
  const { name, now, current, snapshot } = live;
  const { standing, queued } = snapshot.context;
  const { mcpServers: _, ...definition } = snapshot.context.definition;
  const { timezone, last, failures } = standing;
  const calendar = calendarOf(definition, standing);
  const timer = (["waiting", "paused"] as const).find((state) => snapshot.matches({ open: { timer: state } }));

  const next: ScheduleStatus["next"] = [];
  for (let at = timer === "waiting" ? standing.nextAt : undefined; at !== undefined; at = calendar.after(at)) {
    if (next.push({ at, words: inWords(at, timezone, now) }) === count) break;
  }
  const status = {
    ...{ name, state: current ? ("running" as const) : (timer ?? ("finished" as const)), declared, definition },
    ...{ when: calendar.describe(), target: describeTarget(definition), timezone, next },
    ...{
      running: current?.id,
      queued: queued?.id,
      last,
      failures,
      ...(timer === "paused" && { paused: true as const }),
    },
  };
  return { ...status, explanation: explainSchedule(status, { standing, deadline: definition.deadline, current }, now) };
}

export const parkedStatus = (name: string, declared: boolean, cause: string): ScheduleStatus => ({
  ...{ name, state: "parked", declared, next: [], failures: 0 },
  explanation: `${name} is parked: ${cause}`,
});
