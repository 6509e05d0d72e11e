import type { RunRecord } from "../../machines/schedule/records.js";
import { describeTarget, explainSchedule, type ScheduleStatus } from "../../machines/schedule/status.js";
import type { StoredSchedule } from "../store/schedules.js";
import { calendarOf, inWords } from "./calendar.js";
import type { LiveSchedule } from "./schedule.js";

interface Facts extends Pick<StoredSchedule, "name" | "definition" | "standing"> {
  now: number;
  /** Missing once no further time is awaited. */
  timer: "waiting" | "paused" | undefined;
  current?: RunRecord | undefined;
  queued?: RunRecord | undefined;
}

export function factsOfActor({ name, now, current, snapshot }: LiveSchedule): Facts {
  const timer = (["waiting", "paused"] as const).find((state) => snapshot.matches({ open: { timer: state } }));
  return { ...snapshot.context, name, now, current, timer };
}

/** For a schedule whose start is deferred. */
export function factsOfRow({ name, definition, standing }: StoredSchedule, now: number): Facts {
  const timer = standing.paused ? "paused" : "waiting";
  return { name, definition, standing, now, timer: standing.nextAt === undefined ? undefined : timer };
}

export function statusOf(facts: Facts, declared: boolean, count: number): ScheduleStatus {
  const { name, now, standing, timer, current, queued } = facts;
  const { mcpServers: _, ...definition } = facts.definition;
  const { timezone, last, failures } = standing;
  const calendar = calendarOf(definition, standing);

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
