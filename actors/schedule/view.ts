import type { RunRecord } from "../../machines/schedule/records.js";
import type { Chat, Delivery } from "../chat/api.js";
import type { ScheduledRun } from "./api.js";

export function publicRun(record: RunRecord, delivery?: Delivery): ScheduledRun {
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

export async function withDelivery(chat: Chat, run: RunRecord): Promise<ScheduledRun> {
  const deliveries = await Promise.all(
    (run.notices ?? []).map(async ({ platform, key, error }): Promise<Delivery | undefined> => {
      if (error) return { state: "failed", error };
      return chat.has(platform) ? chat.delivery(platform, key) : undefined;
    }),
  );
  const [worst] = WORST_FIRST.flatMap((state) => deliveries.filter((delivery) => delivery?.state === state));
  return publicRun(run, worst);
}
