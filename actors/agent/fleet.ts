import { describeWait, isContended, isSurplus, overlaps, place, wantsSpare } from "../../machines/agent/placement.js";
import { AgentError, type PoolHolder, type PoolWait } from "../../machines/agent/port.js";
import type { CoreOptions } from "../../machines/options.js";
import type { Scope } from "../supervisor/scope.js";
import { Supervisor } from "../supervisor/supervisor.js";
import type { Launch } from "./launch.js";
import { Place, type Tenant } from "./place.js";
import { AgentProcess, type ProcessOwner } from "./process.js";
import type { ProcessRow } from "./process-table.js";
import { newMarker, type Ownership } from "./tree.js";

interface Waiter {
  report(wait: PoolWait | undefined): void;
  cause?: string | undefined;
  deadline: number;
}

/** Longer than all the steps of a process's own stop together. */
const STOP_DEADLINE = 10_000;

/** The pool's processes, and the line of those who wait for one. `placement.ts` has the rules. */
export class Fleet implements ProcessOwner {
  readonly #supervisor: Supervisor;
  #processes: AgentProcess[] = [];
  /** In order of arrival. */
  readonly #line = new Map<Place, Waiter>();
  /** For each kind of shared process that lives, when a turn last began beside another. */
  readonly #overlappedAt = new Map<string, number>();
  #serial = 0;

  constructor(
    private readonly scope: Scope,
    private readonly deps: Ownership & { options(): CoreOptions },
  ) {
    this.#supervisor = new Supervisor(scope, "together");
  }

  enqueue(id: string, launch: Launch, tenant: Tenant, report: Waiter["report"]): Place {
    if (!this.#supervisor.isRunning) throw new AgentError("agent_exited", "The agents are being stopped.");
    const { start, pool } = this.deps.options().timeouts;
    const waiting: Place = new Place(
      this.scope,
      id,
      launch,
      tenant,
      { startDeadline: start, poolDeadline: pool },
      {
        vacated: () => this.#serveLine(),
        reviewWait: () => this.#reviewWait(waiting, pool),
      },
    );
    this.#line.set(waiting, { report, deadline: this.now() + pool });
    void waiting.ended.then(() => this.#line.delete(waiting));
    this.#serveLine();
    return waiting;
  }

  /** The process whose tree holds the first of this lineage. */
  processWith(lineage: readonly ProcessRow[]): AgentProcess | undefined {
    return this.#processes.find(({ connection }) => connection.tree.includes(lineage));
  }

  holders(): PoolHolder[] {
    return this.#processes.flatMap(({ occupants }) => [...occupants].map(({ holder }) => holder));
  }

  /** Has every process of a kind make way for a new one, once its turns have ended. */
  replace(kind: string): void {
    for (const process of this.#processes) if (process.kind === kind) process.send({ type: "drain" });
  }

  async stop(): Promise<void> {
    const stopping = this.#supervisor.stop();
    for (const waiting of this.#line.keys()) waiting.send({ type: "release" });
    await Promise.all([stopping, ...this.#processes.map(({ gone }) => gone)]);
  }

  now() {
    return this.scope.clock.now();
  }

  phaseChanged() {
    this.#serveLine();
  }

  turnBegan({ kind }: AgentProcess) {
    if (overlaps(this.#processes, kind)) this.#overlappedAt.set(kind, this.now());
  }

  askForSpare(process: AgentProcess) {
    if (this.#line.size > 0 || !isContended(this.#overlappedAt.get(process.kind), this.now())) return;
    if (wantsSpare(process, this.#processes, this.deps.options().pool)) this.#start(process.launch);
  }

  offerToRetire(process: AgentProcess) {
    if (isSurplus(process, this.#processes)) process.send({ type: "stop" });
  }

  #serveLine() {
    if (this.#line.size === 0 || !this.#supervisor.isRunning) return;
    const caps = this.deps.options().pool;
    let promised = 0;
    let full: string | undefined;
    for (const [waiting, waiter] of this.#line) {
      if (waiting.snapshot.status !== "active") continue;
      // Once every process is busy, nobody gets ahead of the first in line.
      const next = full ? undefined : place(waiting, this.#processes, caps, promised);
      if (next?.step === "join" || next?.step === "start") {
        this.#line.delete(waiting);
        waiting.moveInto(next.step === "join" ? next.host : this.#start(waiting.launch));
        explain(waiter, undefined);
        continue;
      }
      const cause = next?.step === "evict" ? "ending" : (next?.cause ?? "processes");
      if (cause === "ending") promised++;
      if (cause === "processes") full ??= describeWait(cause, caps);
      explain(waiter, full ?? describeWait(cause, caps));
      // The change of its phase serves the line afresh.
      if (next?.step === "evict") return next.host.send({ type: "stop" });
    }
  }

  /** A running turn has deadlines of its own, and background work has none. */
  #reviewWait(waiting: Place, extension: number) {
    const waiter = this.#line.get(waiting);
    if (!waiter) return;
    const isHeldByWork = ({ occupants, phase }: AgentProcess) =>
      phase !== "ending" && [...occupants].some(({ holder }) => holder.work === "background");
    const isStarved = this.#processes.every(isHeldByWork) && this.holders().every(({ work }) => work === "background");
    if (isStarved) return waiting.send({ type: "starved" });
    waiter.deadline = this.now() + extension;
    if (waiter.cause) waiter.report({ cause: waiter.cause, deadline: waiter.deadline });
  }

  #start(launch: Launch): AgentProcess {
    const { timeouts, pool } = this.deps.options();
    const turnLimit = launch.shared ? (launch.turnsPerProcess ?? pool.turnsPerProcess) : 1;
    const policy = { startDeadline: timeouts.start, retireAfter: Math.min(pool.retireAfter, timeouts.idle) };
    const process = new AgentProcess(launch, newMarker(this.deps), turnLimit, policy, this);
    this.#processes.push(process);
    // A microtask later, because the need for a process can arise inside another machine's transition.
    queueMicrotask(() => void this.#supervise(process).catch(this.scope.fail));
    return process;
  }

  async #supervise(process: AgentProcess) {
    if (this.#supervisor.isRunning) {
      const child = this.#supervisor.add({
        id: `${process.launch.name}-${++this.#serial}`,
        restart: "temporary",
        stopDeadline: STOP_DEADLINE,
        start: (scope) => process.run(scope),
      });
      await child.until((snapshot) => snapshot.matches("closed"));
      await child.releaseScope();
    }
    await process.bury();
    // What kept the tree from being ended, such as a lack of file descriptors, may have passed by shutdown.
    if (process.survivors) this.scope.defer(() => process.connection.tree.end());
    this.#processes = this.#processes.filter((other) => other !== process);
    if (!this.#processes.some(({ kind }) => kind === process.kind)) this.#overlappedAt.delete(process.kind);
    this.#serveLine();
  }
}

function explain(waiter: Waiter, cause: string | undefined) {
  if (waiter.cause === cause) return;
  waiter.cause = cause;
  waiter.report(cause === undefined ? undefined : { cause, deadline: waiter.deadline });
}
