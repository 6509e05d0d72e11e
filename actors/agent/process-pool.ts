import {
  describeWait,
  isContended,
  isSurplus,
  overlaps,
  place,
  type WaitReason,
  wantsSpare,
} from "../../machines/agent/placement.js";
import { AgentError } from "../../machines/agent/port.js";
import { messageOf } from "../../machines/errors.js";
import type { CoreOptions } from "../../machines/options.js";
import type { Scope } from "../supervisor/scope.js";
import { Supervisor } from "../supervisor/supervisor.js";
import type { AcpClient } from "./acp/client.js";
import type { Launch } from "./launch.js";
import { AcpLoan, type LoanOwner, type LoanPurpose } from "./loan.js";
import { AgentProcess, type ProcessOwner } from "./process.js";
import { StartedOnFiles } from "./transport/files.js";
import { PipeTransport } from "./transport/pipes.js";
import { newMarker, type Ownership } from "./transport/process-tree.js";
import type { Transport } from "./transport/transport.js";

export interface ProcessPoolDependencies extends Ownership {
  options(): CoreOptions;
  stateDir: string;
  /** Files or pipes, unless given. `marker` goes into the agent's environment. */
  transport?(launch: Launch, marker: string): Transport;
}

/** Longer than all the steps of a process's own stop together. */
const STOP_DEADLINE = 10_000;
const ADOPTED = "adopted-";

/** The agent processes, and the loans that wait for one. `machines/agent/placement.ts` has the rules. */
export class ProcessPool implements ProcessOwner, LoanOwner {
  processes: readonly AgentProcess[] = [];
  readonly #supervisor: Supervisor;
  /** In order of arrival, each with what its session was last told. */
  readonly #waiting = new Map<AcpLoan, { cause?: string; deadline: number }>();
  /** For each kind of shared process that lives, when a turn last began beside another. */
  readonly #overlappedAt = new Map<string, number>();
  #serial = 0;

  constructor(
    private readonly scope: Scope,
    private readonly deps: ProcessPoolDependencies,
  ) {
    this.#supervisor = new Supervisor(scope, "together");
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
    this.#waiting.set(loan, { deadline: this.now() + loan.timeouts.pool });
    void loan.ended.then(() => this.#waiting.delete(loan));
    this.#placeWaitingLoans();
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
    for (const process of this.processes) process.leaveIfWanted();
    const stopping = this.#supervisor.stop();
    for (const loan of this.#waiting.keys()) void loan.release();
    await Promise.all([stopping, ...this.processes.map(({ gone }) => gone)]);
  }

  replace(kind: string) {
    for (const process of this.processes) if (process.kind === kind) process.send({ type: "drain" });
  }

  vacated() {
    this.#placeWaitingLoans();
  }

  phaseChanged() {
    this.#placeWaitingLoans();
  }

  /** A running turn has deadlines of its own, and background work has none. */
  reviewWait(loan: AcpLoan) {
    const isHeldByWork = ({ phase, turns, occupants }: AgentProcess) =>
      phase !== "ending" && turns > 0 && [...occupants].every(({ work }) => work === "background");
    if (this.processes.every(isHeldByWork)) return loan.actor.send({ type: "starved" });
    this.#waiting.set(loan, { deadline: this.now() + loan.timeouts.pool });
    this.#placeWaitingLoans();
  }

  turnBegan({ kind }: AgentProcess) {
    if (overlaps(this.processes, kind)) this.#overlappedAt.set(kind, this.now());
  }

  askForSpare(process: AgentProcess) {
    if (this.#waiting.size > 0 || !isContended(this.#overlappedAt.get(process.kind), this.now())) return;
    if (!process.kind.startsWith(ADOPTED) && wantsSpare(process, this.processes, this.deps.options().pool))
      this.#start(process.launch);
  }

  offerToRetire(process: AgentProcess) {
    if (isSurplus(process, this.processes)) process.send({ type: "stop" });
  }

  #placeWaitingLoans() {
    if (this.#waiting.size === 0 || !this.#supervisor.isRunning) return;
    const caps = this.deps.options().pool;
    let promised = 0;
    let isFull = false;
    for (const [loan, told] of this.#waiting) {
      if (!loan.actor.isActive) continue;
      const { launch, conversation, waiting } = loan.purpose;
      // Once every process is busy, no loan gets ahead of the first.
      const next = isFull ? undefined : place({ kind: launch.kind, conversation }, this.processes, caps, promised);
      if (next?.step === "join" || next?.step === "start") {
        this.#waiting.delete(loan);
        loan.placeIn(next.step === "join" ? next.process : this.#start(launch));
        if (told.cause) waiting?.(undefined);
        continue;
      }
      const reason: WaitReason = next?.step === "evict" ? "ending" : (next?.reason ?? "processes");
      if (reason === "ending") promised++;
      if (reason === "processes") isFull = true;
      const cause = describeWait(reason, caps);
      if (cause !== told.cause) {
        told.cause = cause;
        waiting?.({ cause, deadline: told.deadline });
      }
      // The change of that process's phase calls this method again.
      if (next?.step === "evict") return next.process.send({ type: "stop" });
    }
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
    const turnLimit = launch.shared ? (launch.turnsPerProcess ?? pool.turnsPerProcess) : 1;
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
    if (!this.processes.some(({ kind }) => kind === process.kind)) this.#overlappedAt.delete(process.kind);
    this.#placeWaitingLoans();
  }
}
