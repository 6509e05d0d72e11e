/** What the pool knows of one loan on a process. */
export interface LoanFacts {
  readonly conversation: string;
  /** `resting` is open, with nothing running. `leaving` is on its way out. */
  readonly activity: "opening" | "turn" | "background" | "resting" | "moving" | "leaving";
  /** One of its turns has lately run beside another session's. */
  readonly hasOverlapped: boolean;
  /** Its conversation has had a follow-up. */
  readonly hasReturned: boolean;
  readonly keepAlive: boolean | undefined;
  readonly lastUsed: number;
}

/** What the pool knows of one process. */
export interface ProcessFacts<Loan extends LoanFacts = LoanFacts> {
  /** The name of its agent. */
  readonly agent: string;
  /** Equal for processes that can stand in for each other. */
  readonly kind: string;
  readonly shared: boolean;
  readonly phase: "starting" | "running" | "draining" | "ending";
  /** Loans that run a turn or background work. */
  readonly turns: number;
  readonly turnLimit: number;
  readonly loans: ReadonlySet<Loan>;
  /** It has been lent to more than one session. */
  readonly hasServedSeveral: boolean;
  readonly canClose: boolean;
  /** Conversations that the process could not close, and of which it has an outdated copy. */
  readonly unreleased: ReadonlySet<string>;
  readonly lastUsed: number;
  /** The memory of its whole tree, and how many conversations it held then. */
  readonly measured: { bytes: number; conversations: number } | undefined;
}

/** How long after a turn ran beside another the same is expected again. */
export const OVERLAP_LASTS = 600_000;

export const stayingLoans = <Loan extends LoanFacts>({ loans }: ProcessFacts<Loan>): Loan[] =>
  [...loans].filter(({ activity }) => activity !== "leaving");

/** The conversations that take memory in a process, or will once they are open. */
export function conversationsIn(process: ProcessFacts): number {
  const staying = stayingLoans(process).length;
  if (process.canClose) return staying;
  const leaving = [...process.loans].filter(
    (loan) => loan.activity === "leaving" && !process.unreleased.has(loan.conversation),
  );
  return staying + leaving.length + process.unreleased.size;
}

/** A session that had one turn only, as most children do, is not worth a process of its own. */
export const contends = (loan: LoanFacts): boolean => loan.hasOverlapped && loan.hasReturned;

export const contendersIn = (process: ProcessFacts): number => stayingLoans(process).filter(contends).length;

/** Agents keep much of the memory of a closed conversation, so a session's own process is a fresh one. */
export const isWorn = ({ hasServedSeveral, turnLimit }: ProcessFacts): boolean => hasServedSeveral && turnLimit === 1;

export const isKept = (process: ProcessFacts): boolean => stayingLoans(process).some(({ keepAlive }) => keepAlive);

export const isIdle = ({ phase, turns }: ProcessFacts): boolean => phase !== "ending" && turns === 0;

export const countIn = (processes: readonly ProcessFacts[], phase: ProcessFacts["phase"]): number =>
  processes.filter((process) => process.phase === phase).length;

/** The processes in which a conversation of this kind can be opened. */
export const sharedOfKind = <P extends ProcessFacts>(
  processes: readonly P[],
  kind: string,
  conversation?: string,
): P[] =>
  processes.filter(
    (process) =>
      process.kind === kind &&
      process.shared &&
      (process.phase === "running" || process.phase === "starting") &&
      !(conversation && process.unreleased.has(conversation)),
  );
