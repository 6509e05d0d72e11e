import { describeSize } from "../files/size.js";
import { type Budget, hasRoomForProcess, hasUnmeasured, isFull, nextSaving, type Saving } from "./memory.js";
import type { PoolOptions } from "./options.js";
import {
  contendersIn,
  contends,
  countIn,
  isIdle,
  isKept,
  isWorn,
  type ProcessFacts,
  sharedOfKind,
  stayingLoans,
} from "./pool-facts.js";

/** The pool's options, with the budget filled in. */
export type Caps = Pick<PoolOptions, "maxProcesses" | "maxStarting" | "spare"> & Budget;

export interface Need extends Pick<ProcessFacts, "agent" | "kind"> {
  conversation?: string | undefined;
}

/** `ending`: for a process that is on its way out. `starts`, `processes` and `memory` name the cap that was reached. */
export type WaitReason = "ending" | "measuring" | "starts" | "processes" | "memory";

export type Placement<P extends ProcessFacts> =
  /** `share` is `join` beyond the process's `turnLimit`. */
  { step: "join" | "share"; process: P } | { step: "start" } | Saving<P> | { step: "wait"; reason: WaitReason };

/** Warm before starting, then the fullest, so that the others empty and retire. */
const freeProcesses = <P extends ProcessFacts>(processes: readonly P[], { kind, conversation }: Omit<Need, "agent">) =>
  sharedOfKind(processes, kind, conversation)
    .filter(({ turns, turnLimit }) => turns < turnLimit)
    .sort((a, b) => Number(a.phase === "starting") - Number(b.phase === "starting") || b.loans.size - a.loans.size);

/** Those in which a turn keeps no contending session from its own. */
export const unclaimedProcesses = <P extends ProcessFacts>(processes: readonly P[], need: Omit<Need, "agent">) =>
  freeProcesses(processes, need).filter((process) => contendersIn(process) < process.turnLimit);

/** A running process for a turn that would have to wait for a start. A follow-up may use any that is no session's own. */
export const warmProcess = <P extends ProcessFacts>(processes: readonly P[], need: Omit<Need, "agent">) =>
  [
    ...unclaimedProcesses(processes, need),
    ...(need.conversation ? freeProcesses(processes, need).filter(isWorn) : []),
  ].find(({ phase }) => phase === "running");

const isWanted = (process: ProcessFacts) => contendersIn(process) > 0 || isKept(process);

const worth = (process: ProcessFacts) =>
  Math.sign(process.loans.size) + Math.sign(contendersIn(process)) + 2 * Number(isKept(process));

const wait = (reason: WaitReason) => ({ step: "wait", reason }) as const;

/** The next step for one waiting session. `promised` ending processes make room for those ahead of it. */
export function place<P extends ProcessFacts>(
  need: Need,
  processes: readonly P[],
  caps: Caps,
  promised = 0,
): Placement<P> {
  const next = choose(need, processes, caps, promised);
  if ((next.step !== "join" && next.step !== "share") || !isFull(processes, caps.memory)) return next;
  // A conversation needs memory of its own, wherever it is opened.
  if (countIn(processes, "ending") > promised) return wait("ending");
  if (hasUnmeasured(processes)) return wait("measuring");
  return nextSaving(processes) ?? wait("memory");
}

/** Whether a turn has to run beside others, for lack of memory. Its session then stays in the process that it is in. */
export const mustShare = (need: Need, processes: readonly ProcessFacts[], caps: Caps): boolean =>
  unclaimedProcesses(processes, need).length === 0 &&
  !hasRoomForProcess(need.agent, processes, caps, true) &&
  !processes.some((process) => isIdle(process) && !isWanted(process));

function choose<P extends ProcessFacts>(
  need: Need,
  processes: readonly P[],
  caps: Caps,
  promised: number,
): Placement<P> {
  const free = warmProcess(processes, need) ?? unclaimedProcesses(processes, need)[0];
  if (free) return { step: "join", process: free };

  const [leastBusy] = sharedOfKind(processes, need.kind, need.conversation).sort((a, b) => a.turns - b.turns);
  // A budget that is too small for one process still serves one.
  const fits = processes.length === 0 || hasRoomForProcess(need.agent, processes, caps, !!leastBusy);
  if (fits && processes.length < caps.maxProcesses)
    return countIn(processes, "starting") < caps.maxStarting ? { step: "start" } : wait("starts");
  if (countIn(processes, "ending") > promised) return wait("ending");
  if (!fits && hasUnmeasured(processes)) return wait("measuring");

  const [idlest] = processes.filter(isIdle).sort((a, b) => worth(a) - worth(b) || a.lastUsed - b.lastUsed);
  if (idlest && !isWanted(idlest)) return { step: "evict", process: idlest };
  const [claimed] = freeProcesses(processes, need);
  if (claimed) return { step: "join", process: claimed };
  if (!fits && leastBusy) return { step: "share", process: leastBusy };
  if (idlest) return { step: "evict", process: idlest };
  return fits ? wait("processes") : (nextSaving(processes) ?? wait("memory"));
}

/** Whether a process can be started ahead of its need, which never displaces anything. */
export const hasRoomAhead = (agent: string, processes: readonly ProcessFacts[], caps: Caps): boolean =>
  processes.length < caps.maxProcesses &&
  countIn(processes, "starting") < caps.maxStarting &&
  hasRoomForProcess(agent, processes, caps, true);

const loansOfKind = (processes: readonly ProcessFacts[], kind: string) =>
  processes.filter((process) => process.kind === kind && process.phase !== "ending").flatMap(stayingLoans);

/** Sessions that are used in turn need no second process, and those that contend have their own. */
export function wantsSpare(process: ProcessFacts, processes: readonly ProcessFacts[], caps: Caps): boolean {
  const loans = loansOfKind(processes, process.kind);
  return (
    caps.spare &&
    process.shared &&
    loans.some(({ hasOverlapped }) => hasOverlapped) &&
    !loans.every(contends) &&
    unclaimedProcesses(processes, process).length === 0 &&
    hasRoomAhead(process.agent, processes, caps)
  );
}

/** A session whose turns overlap with others' stays where it is. One free process stays for the other sessions. */
export function isSurplus(process: ProcessFacts, processes: readonly ProcessFacts[]): boolean {
  if (isKept(process) || stayingLoans(process).some(({ hasOverlapped }) => hasOverlapped)) return false;
  return loansOfKind(processes, process.kind).every(contends) || unclaimedProcesses(processes, process)[0] !== process;
}

export function describeWait(reason: WaitReason, caps: Caps): string {
  const budget = `pool.memory is ${describeSize(caps.memory)}`;
  if (reason === "ending") return "an idle agent process to make room";
  if (reason === "starts") return `other agents to start (pool.maxStarting is ${caps.maxStarting})`;
  if (reason === "measuring") return `other agents to start, which shows how much memory is left (${budget})`;
  if (reason === "memory") return `memory (busy agents hold it, and ${budget})`;
  return `a free agent process (all are busy, and pool.maxProcesses is ${caps.maxProcesses})`;
}
