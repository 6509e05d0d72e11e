import { waitFor } from "xstate";
import { type LoanEvent, loanMachine } from "../../machines/agent/loan.js";
import type { Need } from "../../machines/agent/placement.js";
import { AgentError, type PoolHolder } from "../../machines/agent/port.js";
import { formatDuration } from "../../machines/values.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import { Scope } from "../supervisor/scope.js";
import type { Launch } from "./launch.js";
import type { AgentProcess } from "./process.js";

/** What a place in a process is used for: a conversation, or a look at the agent's list of them. */
export interface Tenant {
  /** The conversation that the process holds for it. */
  readonly conversation: string | undefined;
  readonly isPrompting: boolean;
  readonly keepAlive?: boolean | undefined;
  open(process: AgentProcess): Promise<void>;
  configure(): Promise<void>;
  hasBackgroundWork(): boolean;
  /** Stops listening. Can be repeated. */
  leave(): void;
}

/** An agent that cannot close conversations keeps each in memory, so its process is replaced after this many. */
const MOST_UNRELEASED = 64;

const LOOKING = { held: { lingering: "looking" } } as const;

/** Runs the loan machine: a tenant's way into a process, its claims on it, and its way out. */
export class Place implements Need {
  /** Resolves once the tenant holds nothing any more. */
  readonly ended: Promise<void>;
  process: AgentProcess | undefined;
  readonly #actor: ChartActor<typeof loanMachine>;
  #failure: unknown;

  constructor(
    parent: Scope,
    readonly id: string,
    readonly launch: Launch,
    readonly tenant: Tenant,
    deadlines: { startDeadline: number; poolDeadline: number },
    private readonly pool: { vacated(): void; reviewWait(): void },
  ) {
    const scope: Scope = new Scope(parent.world, `${parent.path}/${id}`, (error) => {
      this.#failure ??= error?.cause;
      void scope.close();
    });
    const disown = parent.defer(() => scope.close());
    this.ended = new Promise((resolve) => {
      scope.defer(() => {
        disown();
        this.#vacate();
        resolve();
      });
    });
    // Only a machine that did not reach `closed` leaves this to be done.
    const withdraw = scope.defer(() => this.endProcess());
    this.#actor = scope.spawn(loanMachine, { input: deadlines, effects: this });
    this.#actor.subscribe({
      next: (snapshot) => this.#occupy(snapshot.hasTag("occupying"), this.isHeld),
      complete: () => {
        withdraw();
        scope.finish();
      },
      error: scope.fail,
    });
  }

  get kind() {
    return this.launch.kind;
  }

  get conversation() {
    return this.tenant.conversation;
  }

  get snapshot() {
    return this.#actor.getSnapshot();
  }

  get holder(): PoolHolder {
    return { session: this.id, work: this.snapshot.hasTag("background") ? "background" : "turn" };
  }

  get isHeld(): boolean {
    const { status, value } = this.snapshot;
    return status === "active" && typeof value === "object" && "held" in value;
  }

  /** While it looks for background work: resolves once the process is known to stay taken, or has been offered. */
  get looking(): Promise<unknown> | undefined {
    return this.snapshot.matches(LOOKING) ? waitFor(this.#actor, (snapshot) => !snapshot.matches(LOOKING)) : undefined;
  }

  /** Only a prompt that will not stop is worth the turns of other sessions. */
  get mustSpareOthers(): boolean {
    const { process, tenant } = this;
    if (!process || process.phase === "ending" || tenant.isPrompting) return false;
    return [...process.occupants].some((loan) => loan !== this);
  }

  send(event: LoanEvent): void {
    this.#actor.send(event);
  }

  moveInto(process: AgentProcess): void {
    this.process = process;
    process.admit(this);
    this.send({ type: "placed" });
  }

  /** Resolves once the tenant is in. Otherwise it rejects, when nothing is held any more. */
  async opened(signal: AbortSignal): Promise<void> {
    await waitFor(this.#actor, (snapshot) => snapshot.matches("held"), { signal }).catch(() => {});
    if (this.isHeld && !signal.aborted) return;
    await this.end("release");
    signal.throwIfAborted();
    const { overdue, startDeadline, poolDeadline } = this.snapshot.context;
    if (!overdue) throw this.#failure ?? new AgentError("agent_exited", `Agent ${this.launch.name} was stopped.`);
    if (overdue === "waiting") {
      const cause = `background work holds every agent process, and the wait passed ${formatDuration(poolDeadline)} (timeouts.pool)`;
      const fix = "End the work of an idle session with `holdfast restart NAME`, or raise pool.maxProcesses";
      throw new AgentError("agent_unavailable", `Agent ${this.launch.name} cannot start: ${cause}. ${fix}.`);
    }
    const task = overdue === "loading" ? "open the conversation" : "apply the mode and model";
    const limit = `${formatDuration(startDeadline)} (timeouts.start)`;
    throw new AgentError("start_timeout", `Agent ${this.launch.name} did not ${task} within ${limit}.`);
  }

  end(type: "release" | "discard"): Promise<void> {
    this.send({ type });
    return this.ended;
  }

  async findBackgroundWork() {
    return this.tenant.hasBackgroundWork();
  }

  reviewWait() {
    this.pool.reviewWait();
  }

  awaitProcess() {
    return this.#step(async (process) => {
      await process.settled;
      if (process.phase !== "ending") return;
      await process.gone;
      throw process.fault();
    });
  }

  openConversation() {
    return this.#step((process) => this.tenant.open(process));
  }

  applySettings() {
    return this.#step(() => this.tenant.configure());
  }

  async closeConversation() {
    const process = this.process as AgentProcess;
    const sessionId = process.addressees.has(this.conversation ?? "") ? this.conversation : undefined;
    this.tenant.leave();
    if (!process.shared) process.send({ type: "stop" });
    if (!process.shared || process.phase === "ending") return process.gone;
    if (!sessionId) return;
    // Nothing outlives its session, and only the end of the process is sure to end it.
    if (this.tenant.hasBackgroundWork()) process.send({ type: "drain" });
    process.unreleased.add(sessionId);
    if (process.greeting?.agentCapabilities?.sessionCapabilities?.close) {
      await process.request("session/close", { sessionId });
      process.unreleased.delete(sessionId);
    } else if (process.unreleased.size >= MOST_UNRELEASED) process.send({ type: "drain" });
  }

  async endProcess() {
    const { process, tenant } = this;
    tenant.leave();
    if (!process) return;
    if (this.mustSpareOthers) return process.send({ type: "drain" });
    if (tenant.isPrompting || process.phase !== "ending") process.send({ type: "terminate" });
    await process.gone;
  }

  async #step(step: (process: AgentProcess) => Promise<void>) {
    try {
      await step(this.process as AgentProcess);
    } catch (error) {
      this.#failure ??= error;
      throw error;
    }
  }

  /** A turn that is given up on the way out stays taken until the loan has ended. */
  #occupy(isOccupying: boolean, isHeld: boolean) {
    if (isOccupying) this.process?.occupy(this, true);
    else if (isHeld) {
      this.process?.occupy(this, false);
      this.pool.vacated();
    }
  }

  #vacate() {
    this.process?.loans.delete(this);
    this.process?.occupy(this, false);
    this.pool.vacated();
  }
}
