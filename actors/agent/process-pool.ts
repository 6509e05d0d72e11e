import type { Saving } from "../../machines/agent/memory.js";
import { canRetire, movesBeforeRetiring, nextEarlierStart } from "../../machines/agent/moves.js";
import {
  type Caps,
  describeWait,
  mustShare,
  place,
  type WaitReason,
  wantsSpare,
  warmProcess,
} from "../../machines/agent/placement.js";
import { AgentError } from "../../machines/agent/port.js";
import { messageOf } from "../../machines/errors.js";
import type { CoreOptions } from "../../machines/options.js";
import { backoffDelay } from "../../machines/supervisor/backoff.js";
import type { Scope } from "../supervisor/scope.js";
import { Supervisor } from "../supervisor/supervisor.js";
import type { AcpClient } from "./acp/client.js";
import type { Launch } from "./launch.js";
import { AcpLoan, type LoanOwner } from "./loan.js";
import type { LoanPurpose } from "./loan-purpose.js";
import { PoolReview, type ReviewedPool } from "./pool-review.js";
import { AgentProcess, type ProcessLoan, type ProcessOwner } from "./process.js";
import { StartedOnFiles } from "./transport/files.js";
import { PipeTransport } from "./transport/pipes.js";
import { newMarker, type Ownership } from "./transport/process-tree.js";
import type { Transport } from "./transport/transport.js";
import { defaultBudget, measureTrees } from "./transport/tree-memory.js";
import { WaitingLine } from "./waiting-line.js";

export interface ProcessPoolDependencies extends Ownership {
  options(): CoreOptions;
  stateDir: string;
  /** Files or pipes, unless given. `marker` goes into the agent's environment. */
  transport?(launch: Launch, marker: string): Transport;
  /** Reads the system's process table, unless given. */
  measure?: typeof measureTrees;
}

/** Longer than all the steps of a process's own stop together. */
const STOP_DEADLINE = 10_000;
const ADOPTED = "adopted-";
const AFTER_FAILURES = { initial: 10_000, max: 300_000, jitter: 0, stable: 600_000 };

/** The agent processes, and the loans that wait for one. `machines/agent/placement.ts` has the rules. */
export class ProcessPool implements ProcessOwner, LoanOwner, ReviewedPool {
  processes: readonly AgentProcess[] = [];
  readonly #supervisor: Supervisor;
  readonly #waiting = new WaitingLine();
  readonly #review: PoolReview;
  readonly #defaultBudget = defaultBudget();
  /** By kind: the processes that have lately ended by themselves. No other is started ahead of its need for a while. */
  readonly #failures = new Map<string, { count: number; at: number }>();
  #serial = 0;

  constructor(
    private readonly scope: Scope,
    private readonly deps: ProcessPoolDependencies,
  ) {
    this.#supervisor = new Supervisor(scope, "together");
    this.#review = new PoolReview(scope, this, deps.measure ?? measureTrees);
  }

  get caps(): Caps {
    const { pool } = this.deps.options();
    return { ...pool, memory: pool.memory ?? this.#defaultBudget, smallestSeen: this.#review.smallestSeen };
  }

  get hasWaitingLoans() {
    return this.#waiting.size > 0;
  }

  get log() {
    return this.scope.log;
  }

  now() {
    return this.scope.clock.now();
  }

  lend(purpose: LoanPurpose): AcpLoan {
    if (!this.#supervisor.isRunning) throw new AgentError("agent_exited", "The agents are being stopped.");
    const loan = new AcpLoan(this.scope, purpose, this.deps.options().timeouts, this);
    this.#waiting.add(loan, this.now());
    void loan.ended.then(() => this.#waiting.delete(loan));
    this.placeWaitingLoans();
    return loan;
  }

  /** A loan that already has its place. */
  lendOn(process: AgentProcess, purpose: LoanPurpose): AcpLoan {
    const loan = new AcpLoan(this.scope, purpose, this.deps.options().timeouts, this);
    loan.placeIn(process);
    return loan;
  }

  /** Which conversations the process has outdated copies of is unknown, so it is of a kind that nobody asks for. */
  adopt(launch: Launch, transport: Transport, greeting: AcpClient["greeting"]): AgentProcess {
    return this.#start({ ...launch, kind: `${ADOPTED}${++this.#serial}` }, transport, greeting);
  }

  async stop(): Promise<void> {
    this.#review.stop();
    for (const process of this.processes) process.leaveIfWanted();
    const stopping = this.#supervisor.stop();
    for (const loan of this.#waiting.loans()) void loan.release();
    await Promise.all([stopping, ...this.processes.map(({ gone }) => gone)]);
  }

  replace(kind: string) {
    for (const process of this.processes) if (process.kind === kind) process.send({ type: "drain" });
  }

  loanChanged() {
    this.#review.noteChange();
    this.placeWaitingLoans();
  }

  phaseChanged() {
    this.#review.noteChange();
    this.placeWaitingLoans();
  }

  /** A running turn has deadlines of its own, and background work has none. */
  reviewWait(loan: AcpLoan) {
    const isHeldByWork = ({ phase, turns, occupants }: AgentProcess) =>
      phase !== "ending" && turns > 0 && [...occupants].every(({ work }) => work === "background");
    if (this.processes.every(isHeldByWork)) return loan.actor.send({ type: "starved" });
    this.#waiting.add(loan, this.now());
    this.placeWaitingLoans();
  }

  noteTurns({ kind, shared }: AgentProcess) {
    if (!shared) return;
    const running = this.processes
      .flatMap((process) => (process.kind === kind ? [...process.occupants] : []))
      .filter(({ work }) => work === "turn");
    if (running.length > 1) for (const loan of running) loan.overlappedAt = this.now();
  }

  mustShare({ name: agent, kind }: Launch) {
    return mustShare({ agent, kind }, this.processes, this.caps);
  }

  askForSpare(process: AgentProcess) {
    if (!this.hasWaitingLoans && wantsSpare(process, this.processes, this.caps)) this.startAhead(process);
  }

  startAhead({ kind, launch }: AgentProcess) {
    const failures = this.#failures.get(kind);
    const hasJustFailed = failures && this.now() < failures.at + backoffDelay(AFTER_FAILURES, failures.count);
    if (hasJustFailed || kind.startsWith(ADOPTED) || !this.#supervisor.isRunning) return false;
    this.#start(launch);
    return true;
  }

  offerToRetire(process: AgentProcess) {
    if (!canRetire(process, this.processes)) return;
    const moves = movesBeforeRetiring<ProcessLoan, AgentProcess>(process, this.processes);
    for (const { loan, to } of moves) loan.moveTo(to);
    // A conversation is closed before its process stops, so that is left to the next offer.
    if (moves.length === 0) process.send({ type: "stop" });
  }

  save(saving: Saving<AgentProcess>) {
    if (saving.step === "evict") saving.process.send({ type: "stop" });
    else void saving.loan.release();
  }

  placeWaitingLoans() {
    if (!this.#supervisor.isRunning) return;
    const earlierStart = () => nextEarlierStart<ProcessLoan, AgentProcess>(this.processes);
    for (let next = earlierStart(); next; next = earlierStart()) next.loan.placeIn(next.to);
    if (this.hasWaitingLoans) this.#serveLine();
  }

  #serveLine() {
    const { caps } = this;
    let promised = 0;
    const kindsAwaitingStarts = new Set<string>();
    for (const loan of this.#waiting.loans()) {
      if (!loan.actor.isActive) continue;
      const { launch, conversation } = loan.purpose;
      const { name: agent, kind } = launch;
      const need = { agent, kind, conversation };
      // A follow-up may use a process that the new sessions ahead of it may not.
      const isBehindStarts = kindsAwaitingStarts.has(kind) && !(conversation && warmProcess(this.processes, need));
      const next = isBehindStarts
        ? ({ step: "wait", reason: "starts" } as const)
        : place(need, this.processes, caps, promised);
      if (next.step === "join" || next.step === "share" || next.step === "start") {
        this.#waiting.serve(loan, () => loan.placeIn(next.step === "start" ? this.#start(launch) : next.process));
        continue;
      }
      const reason = next.step === "wait" ? next.reason : "ending";
      if (reason === "ending") promised++;
      else if (reason === "starts") kindsAwaitingStarts.add(kind);
      else return this.#holdLineFrom(loan, reason);
      this.#waiting.tell(loan, describeWait(reason, caps));
      // The change of that process or loan calls this method again.
      if (next.step === "evict" || next.step === "close") return this.save(next);
    }
  }

  /** Once every process is busy, or the memory is taken, no loan gets ahead of the first. */
  #holdLineFrom(first: AcpLoan, reason: WaitReason) {
    this.#waiting.tellFrom(first, describeWait(reason, this.caps));
    if (reason === "measuring") this.#review.hurry();
  }

  #transportFor(launch: Launch): Transport {
    const { deps } = this;
    const marker = newMarker(deps);
    const patience = deps.options().timeouts.handover;
    if (deps.transport) return deps.transport(launch, marker);
    try {
      if (patience > 0 && process.platform !== "win32")
        return new StartedOnFiles(launch, marker, { ...deps, patience });
    } catch (error) {
      this.log.warn(
        { agent: launch.name, cause: messageOf(error) },
        "The agent runs on pipes, and cannot be handed over",
      );
    }
    return new PipeTransport(launch, marker);
  }

  #start(launch: Launch, transport = this.#transportFor(launch), greeting?: AcpClient["greeting"]): AgentProcess {
    const { timeouts, pool } = this.deps.options();
    const turns = launch.turnsPerProcess ?? pool.turnsPerProcess ?? launch.preset.processPerConversation?.turns;
    const turnLimit = (launch.shared && turns) || 1;
    const policy = { startDeadline: timeouts.start, retireAfter: Math.min(pool.retireAfter, timeouts.idle) };
    const process = new AgentProcess(
      `${launch.name}-${++this.#serial}`,
      launch,
      transport,
      turnLimit,
      policy,
      this,
      greeting,
    );
    this.processes = [...this.processes, process];
    this.#supervise(process).catch(this.scope.fail);
    return process;
  }

  async #supervise(process: AgentProcess) {
    // The need for a process can arise in an action, where XState lets no other actor start.
    await Promise.resolve();
    if (this.#supervisor.isRunning) {
      const child = this.#supervisor.add({
        id: process.id,
        restart: "temporary",
        stopDeadline: STOP_DEADLINE,
        start: (scope) => process.run(scope),
      });
      await child.until((snapshot) => snapshot.matches("closed"));
      await child.releaseScope();
    }
    await process.close();
    // What kept the tree from being ended, such as a lack of file descriptors, may have passed by shutdown.
    if (process.survivors) this.scope.defer(() => process.transport.tree.end());
    this.processes = this.processes.filter((other) => other !== process);
    if (process.ending !== "dismissed") this.#noteFailure(process.kind);
    if (!this.processes.some(({ kind }) => kind === process.kind)) this.#failures.delete(process.kind);
    this.phaseChanged();
  }

  #noteFailure(kind: string) {
    const [earlier, at] = [this.#failures.get(kind), this.now()];
    const count = earlier && at - earlier.at < AFTER_FAILURES.stable ? earlier.count + 1 : 1;
    this.#failures.set(kind, { count, at });
  }
}
