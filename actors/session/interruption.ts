import { randomUUID } from "node:crypto";
import type { AfterInterruption } from "../../machines/agent/options.js";
import { CARRY_ON, reactionTo } from "../../machines/session/interruption.js";
import { type PendingTurn, type QueueState, RANK, type SessionRecord } from "../../machines/session/records.js";
import { sessionWrites } from "../store/sessions.js";
import type { Write } from "../store/store.js";
import { turnWrites } from "../store/turns.js";
import type { SessionServices } from "./services.js";

export interface SessionAtRest {
  record: SessionRecord;
  storedAs: QueueState;
  lastSeq: number;
}

export interface Aftermath extends SessionAtRest {
  /** Writes for the commit that ends the turn, so that a further crash neither loses nor repeats them. */
  writes: Write[];
  reaction: AfterInterruption;
  continuation?: PendingTurn;
}

/** What a session becomes when `turn` ends as interrupted. */
export function aftermathOf(services: SessionServices, before: SessionAtRest, turn: string, at: number): Aftermath {
  const { id, overrides, given, agent } = before.record;
  const wanted =
    overrides.afterInterruption ??
    (services.ownerSettings.get(id)?.overrides ?? given)?.afterInterruption ??
    services.options().agents[agent]?.afterInterruption;
  const reaction = before.storedAs === "closed" ? "next" : reactionTo(turn, before.record, wanted ?? "next");
  const continuedBy = reaction === "continue" ? randomUUID() : undefined;
  const record = { ...before.record, interruption: { turn, at, continuedBy } };
  const after = { ...before, record, reaction, writes: sessionWrites.update(record) };
  if (reaction === "hold") {
    return {
      ...after,
      storedAs: "paused",
      writes: [...after.writes, sessionWrites.setQueue(id, "paused", undefined, at)],
    };
  }
  if (!continuedBy) return after;
  const seq = before.lastSeq + 1;
  const continuation = {
    id: continuedBy,
    seq,
    prompt: CARRY_ON,
    size: CARRY_ON.length,
    mode: "queue",
    rank: RANK.continuation,
  } as const;
  return { ...after, lastSeq: seq, continuation, writes: [...after.writes, turnWrites.accept(id, continuation, at)] };
}
