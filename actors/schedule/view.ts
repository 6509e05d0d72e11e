import type { Run } from "../../machines/schedule/records.js";
import { describeTarget, explainSchedule, type ScheduleStatus } from "../../machines/schedule/status.js";
import type { Chat, Delivery } from "../chat/api.js";
import type { ScheduledRun } from "./api.js";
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
    ...{ running: current?.id, queued: queued?.id, last, failures },
  };
  return { ...status, explanation: explainSchedule(status, { standing, deadline: definition.deadline, current }, now) };
}

export const parkedStatus = (name: string, declared: boolean, cause: string): ScheduleStatus => ({
  ...{ name, state: "parked", declared, next: [], failures: 0 },
  explanation: `${name} is parked: ${cause}`,
});

export function publicRun(record: Run, delivery?: Delivery): ScheduledRun {
  const { seq: _seq, countsFrom: _countsFrom, notices: _notices, worktree, ...run } = record;
  return {
    ...run,
    // A verdict is stored a little before the run has ended.
    outcome: run.state === "ended" ? run.outcome : undefined,
    worktree: worktree && { path: worktree.path, branch: worktree.branch },
    delivery,
  };
}

const WORST_FIRST = ["failed", "pending", "delivered"] as const;

export async function withDelivery(chat: Chat, run: Run): Promise<ScheduledRun> {
  const deliveries = await Promise.all(
    (run.notices ?? []).map(async ({ platform, key, error }): Promise<Delivery | undefined> => {
      if (error) return { state: "failed", error };
      return chat.has(platform) ? chat.delivery(platform, key) : undefined;
    }),
  );
  const [worst] = WORST_FIRST.flatMap((state) => deliveries.filter((delivery) => delivery?.state === state));
  return publicRun(run, worst);
}
