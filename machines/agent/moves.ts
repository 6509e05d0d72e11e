import { isSurplus, unclaimedProcesses, warmProcess } from "./placement.js";
import {
  contendersIn,
  contends,
  isWorn,
  type LoanFacts,
  type ProcessFacts,
  sharedOfKind,
  stayingLoans,
} from "./pool-facts.js";

/** The turns that a process may be asked to run at once. The sessions that do not contend take turns. */
const demandOn = (process: ProcessFacts) =>
  contendersIn(process) + Number(isWorn(process) || !stayingLoans(process).every(contends));

const excessOf = (process: ProcessFacts) =>
  process.shared && process.phase === "running" ? Math.max(0, demandOn(process) - process.turnLimit) : 0;

/** Background work would end with a move. */
const movableFrom = <Loan extends LoanFacts>(process: ProcessFacts<Loan>) =>
  stayingLoans(process).filter((loan) => contends(loan) && loan.activity !== "background");

export interface Move<Loan, P> {
  loan: Loan;
  to: P;
}

/** A contending session that rests in a crowded process, and a running process with room for its turns. */
export function nextMove<Loan extends LoanFacts, P extends ProcessFacts<Loan>>(
  processes: readonly (P & ProcessFacts<Loan>)[],
): Move<Loan, P> | undefined {
  for (const process of processes.filter((process) => excessOf(process) > 0)) {
    for (const loan of movableFrom(process).filter(({ activity }) => activity === "resting")) {
      const to = sharedOfKind(processes, process.kind, loan.conversation).find(
        (other) => other.phase === "running" && demandOn(other) < other.turnLimit,
      );
      if (to) return { loan, to };
    }
  }
  return undefined;
}

/** The turn that has waited longest for its process to start, and a running one that has come free meanwhile. */
export function nextEarlierStart<Loan extends LoanFacts, P extends ProcessFacts<Loan>>(
  processes: readonly (P & ProcessFacts<Loan>)[],
): Move<Loan, P> | undefined {
  const waiting = processes
    .filter(({ phase, shared }) => phase === "starting" && shared)
    .flatMap((process) => stayingLoans(process).map((loan) => ({ loan, kind: process.kind })))
    .sort((a, b) => a.loan.lastUsed - b.loan.lastUsed);
  for (const { loan, kind } of waiting) {
    const to = warmProcess(processes, { kind, conversation: loan.conversation });
    if (to) return { loan, to };
  }
  return undefined;
}

/** A crowded process for whose contending sessions the others of its kind, started or starting, have too little room. */
export function crowdedProcess<P extends ProcessFacts>(processes: readonly P[]): P | undefined {
  return processes.find((process) => {
    if (excessOf(process) === 0) return false;
    const peers = sharedOfKind(processes, process.kind);
    const movers = peers.flatMap((peer) => movableFrom(peer).slice(0, excessOf(peer)));
    const takesAny = (peer: P) => movers.some(({ conversation }) => !peer.unreleased.has(conversation));
    const room = peers.filter(takesAny).reduce((sum, peer) => sum + Math.max(0, peer.turnLimit - demandOn(peer)), 0);
    return movers.length > room;
  });
}

/** A process that its sessions have left for their own, and that no other session needs. */
export function abandonedProcess<P extends ProcessFacts>(processes: readonly P[]): P | undefined {
  return processes.find((process) => {
    if (process.phase !== "running" || !isWorn(process) || process.loans.size > 0) return false;
    const loans = sharedOfKind(processes, process.kind).flatMap(stayingLoans);
    return loans.length > 0 && loans.every((loan) => contends(loan) && loan.activity !== "moving");
  });
}

/** A new process stays for the session that it was started for, which may be in a long turn. */
export function canRetire(process: ProcessFacts, processes: readonly ProcessFacts[]): boolean {
  const peers = processes.filter((other) => other !== process && other.kind === process.kind);
  const isAwaited = process.loans.size === 0 && !process.hasServedSeveral && crowdedProcess(peers);
  return isSurplus(process, processes) && !isAwaited;
}

/** Before a process retires, the sessions that are likely to be used again go to one that stays. */
export function movesBeforeRetiring<Loan extends LoanFacts, P extends ProcessFacts<Loan>>(
  process: P & ProcessFacts<Loan>,
  processes: readonly P[],
): Move<Loan, P>[] {
  return stayingLoans(process).flatMap((loan) => {
    const [to] = unclaimedProcesses(processes, { kind: process.kind, conversation: loan.conversation });
    const isWorthIt = loan.hasReturned && loan.activity === "resting";
    return isWorthIt && to?.phase === "running" && to !== process ? { loan, to } : [];
  });
}
