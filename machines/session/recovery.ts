import { endsWithTurn } from "./lifetime.js";
import type { Verdict } from "./outcome.js";
import { hold, inRunningOrder } from "./queue.js";
import type { PendingTurn, SessionRecord, StopReason } from "./records.js";

export type UnfinishedTurn = { id: string; seq: number } & (
  | { turn: PendingTurn; dispatched: boolean; stop: StopReason | undefined; verdict?: undefined }
  /** Its end is certain: its record is damaged, or the watchdog was stopping it. */
  | { verdict: Verdict }
);

export interface Recovery {
  queue: PendingTurn[];
  /** Those of the queue whose stored row has to change. */
  held: PendingTurn[];
  ended: { id: string; seq: number; verdict: Verdict }[];
}

export const INTERRUPTED: Verdict = {
  kind: "interrupted",
  message: "Holdfast stopped while this turn was under way. It was not sent again.",
};

/** What becomes of the turns that an ended actor left. A prompt that may have reached the agent is not sent again. */
export function recover(record: SessionRecord, unfinished: UnfinishedTurn[]): Recovery {
  const recovery: Recovery = { queue: [], held: [], ended: [] };
  const mayRun = !endsWithTurn(record);
  for (const left of unfinished.toSorted((a, b) => a.seq - b.seq)) {
    const end = (verdict: Verdict) => recovery.ended.push({ id: left.id, seq: left.seq, verdict });
    if (left.verdict) end(left.verdict);
    else if (left.stop && left.stop !== "pause" && left.stop !== "shutdown")
      end({ kind: "cancelled", reason: left.stop });
    else if (mayRun && left.stop === "pause") recovery.held.push(hold(left.turn));
    else if (mayRun && !left.dispatched) recovery.queue.push(left.turn);
    else end(INTERRUPTED);
  }
  return { ...recovery, queue: inRunningOrder([...recovery.held, ...recovery.queue]) };
}
