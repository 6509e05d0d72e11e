import type { PoolOptions } from "./options.js";

/** What the pool knows of one process. */
export interface ProcessFacts {
  /** Equal for processes that can stand in for each other. */
  readonly kind: string;
  readonly shared: boolean;
  readonly phase: "starting" | "running" | "draining" | "ending";
  /** Loans that run a turn or background work. */
  readonly turns: number;
  readonly turnLimit: number;
  readonly loanCount: number;
  /** One of the process's sessions has `keepAlive`. */
  readonly isKept: boolean;
  /** Conversations that the process could not close, and of which it has an outdated copy. */
  readonly unreleased: ReadonlySet<string>;
  readonly lastUsed: number;
}

export interface Need {
  kind: string;
  conversation: string | undefined;
}

/** `ending`: for a process that is on its way out. `starts` and `processes` name the cap that was reached. */
export type WaitReason = "ending" | "starts" | "processes";

export type Placement<P> =
  | { step: "join"; process: P }
  | { step: "start" }
  | { step: "evict"; process: P }
  | { step: "wait"; reason: WaitReason };

const hasRoom = (process: ProcessFacts) =>
  process.shared && (process.phase === "running" || process.phase === "starting") && process.turns < process.turnLimit;

/** Warm before starting, then the fullest, so that the others empty and retire. */
const freeProcesses = <P extends ProcessFacts>(processes: readonly P[], kind: string) =>
  processes
    .filter((process) => process.kind === kind && hasRoom(process))
    .sort((a, b) => Number(a.phase === "starting") - Number(b.phase === "starting") || b.loanCount - a.loanCount);

const count = (processes: readonly ProcessFacts[], phase: ProcessFacts["phase"]) =>
  processes.filter((process) => process.phase === phase).length;

const worth = ({ loanCount, isKept }: ProcessFacts) => Math.sign(loanCount) + Number(isKept);

/** The next step for one waiting session. `promised` ending processes make room for those ahead of it. */
export function place<P extends ProcessFacts>(
  need: Need,
  processes: readonly P[],
  caps: PoolOptions,
  promised = 0,
): Placement<P> {
  const { kind, conversation } = need;
  const process = freeProcesses(processes, kind).find(
    ({ unreleased }) => !conversation || !unreleased.has(conversation),
  );
  if (process) return { step: "join", process };
  if (processes.length < caps.maxProcesses) {
    return count(processes, "starting") < caps.maxStarting ? { step: "start" } : { step: "wait", reason: "starts" };
  }
  if (count(processes, "ending") > promised) return { step: "wait", reason: "ending" };
  const [idlest] = processes
    .filter(({ phase, turns }) => phase !== "ending" && turns === 0)
    .sort((a, b) => worth(a) - worth(b) || a.lastUsed - b.lastUsed);
  return idlest ? { step: "evict", process: idlest } : { step: "wait", reason: "processes" };
}

/** How long after two turns last ran at once another such pair is expected. */
const CONTENTION_LASTS = 600_000;

/** Whether sessions of this kind are being served at the same time. */
export const overlaps = (processes: readonly ProcessFacts[], kind: string): boolean =>
  processes.reduce((turns, process) => turns + (process.kind === kind ? process.turns : 0), 0) > 1;

/** Sessions that are used one after another never need a second process, which would cost hundreds of megabytes. */
export const isContended = (overlappedAt: number | undefined, now: number): boolean =>
  overlappedAt !== undefined && now - overlappedAt < CONTENTION_LASTS;

/** A spare never displaces anything. */
export const wantsSpare = (process: ProcessFacts, processes: readonly ProcessFacts[], caps: PoolOptions): boolean =>
  caps.spare &&
  process.shared &&
  place({ kind: process.kind, conversation: undefined }, processes, caps).step === "start";

/** One free process of a kind stays for as long as any session uses that kind. */
export function isSurplus(process: ProcessFacts, processes: readonly ProcessFacts[]): boolean {
  const inUse = processes.some(
    ({ kind, loanCount, phase }) => kind === process.kind && loanCount > 0 && phase !== "ending",
  );
  return !process.isKept && (!inUse || freeProcesses(processes, process.kind)[0] !== process);
}

export function describeWait(reason: WaitReason, caps: PoolOptions): string {
  if (reason === "ending") return "an idle agent process to make room";
  if (reason === "starts") return `other agents to start (pool.maxStarting is ${caps.maxStarting})`;
  return `a free agent process (all are busy, and pool.maxProcesses is ${caps.maxProcesses})`;
}
