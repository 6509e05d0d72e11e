import { contends, conversationsIn, isIdle, type LoanFacts, type ProcessFacts, stayingLoans } from "./pool-facts.js";

/** Above this share of the budget, idle conversations are closed. The rest is for what running turns add. */
const FULL = 0.95;
/** A process that could be shared instead starts only below this share, since its conversations need room too. */
const ROOMY = 0.75;
/** No process of the five agents with a preset begins larger. Whatever a tree has beyond it is no guide to the next. */
const LARGEST_NEW_PROCESS = 500_000_000;
/** Most agents give back little when a conversation is closed. */
const LEAST_KEPT = 0.5;

export interface Budget {
  memory: number;
  /** By agent: its smallest process so far, also if that has ended. */
  smallestSeen: ReadonlyMap<string, number>;
}

/** The smallest process of an agent that has been measured with an open conversation. */
export function smallestOf(agent: string, processes: readonly ProcessFacts[], otherwise = LARGEST_NEW_PROCESS): number {
  const sizes = processes.flatMap(({ agent: other, measured }) =>
    other === agent && measured?.conversations ? measured.bytes : [],
  );
  return sizes.length > 0 ? Math.min(LARGEST_NEW_PROCESS, ...sizes) : otherwise;
}

/** The latest measurement, scaled by the conversations that have come or gone since. The process itself counts as one. */
function expectedOf(process: ProcessFacts, processes: readonly ProcessFacts[]): number {
  const { bytes = 0, conversations = 0 } = process.measured ?? {};
  const held = conversationsIn(process);
  if (process.measured && held === 0) return bytes;
  if (conversations > 0) return bytes * Math.max(LEAST_KEPT, (1 + held) / (1 + conversations));
  return (Math.max(bytes, smallestOf(process.agent, processes)) * (1 + Math.max(1, held))) / 2;
}

/** Bytes that the processes hold, or soon will. */
export const expectedUse = (processes: readonly ProcessFacts[]): number =>
  processes.reduce((sum, process) => sum + expectedOf(process, processes), 0);

export const isFull = (processes: readonly ProcessFacts[], budget: number): boolean =>
  expectedUse(processes) > budget * FULL;

export const hasRoomForProcess = (
  agent: string,
  processes: readonly ProcessFacts[],
  { memory, smallestSeen }: Budget,
  couldShare: boolean,
): boolean =>
  expectedUse(processes) + smallestOf(agent, processes, smallestSeen.get(agent)) <=
  memory * (couldShare ? ROOMY : FULL);

/** Part of `expectedUse` is a guess, on which nothing should be ended or shared. */
export const hasUnmeasured = (processes: readonly ProcessFacts[]): boolean =>
  processes.some(
    (process) => process.phase !== "ending" && conversationsIn(process) > (process.measured?.conversations ?? 0),
  );

export type Saving<P extends ProcessFacts> =
  { step: "evict"; process: P } | { step: "close"; loan: P extends ProcessFacts<infer Loan> ? Loan : never };

const worthOf = (loan: LoanFacts) => Number(contends(loan)) + 2 * Number(loan.keepAlive === true);

/** What is given up first: a process without sessions, then the idle session that is least likely to be back soon. */
export function nextSaving<P extends ProcessFacts>(processes: readonly P[]): Saving<P> | undefined {
  const empty = processes.find((process) => isIdle(process) && stayingLoans(process).length === 0);
  if (empty) return { step: "evict", process: empty };
  const [first] = processes
    // A busy process that cannot close conversations would give nothing back.
    .filter(({ phase, canClose, turns }) => phase !== "ending" && (canClose || turns === 0))
    .flatMap((process) => stayingLoans(process).map((loan) => ({ process, loan })))
    .filter(({ loan }) => loan.activity === "resting")
    .sort((a, b) => worthOf(a.loan) - worthOf(b.loan) || a.loan.lastUsed - b.loan.lastUsed);
  if (!first) return undefined;
  const isLast = isIdle(first.process) && stayingLoans(first.process).length === 1;
  return (isLast ? { step: "evict", process: first.process } : { step: "close", loan: first.loan }) as Saving<P>;
}
