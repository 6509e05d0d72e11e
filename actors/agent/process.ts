import type { InitializeResponse } from "@agentclientprotocol/sdk";
import { accountFault, type Complaint, classify, missingCommand } from "../../machines/agent/faults.js";
import type { Host } from "../../machines/agent/placement.js";
import { AgentError, type PoolHolder, SurvivorsError } from "../../machines/agent/port.js";
import { type ProcessEvent, type ProcessPolicy, processMachine } from "../../machines/agent/process.js";
import { formatDuration } from "../../machines/values.js";
import { deferred } from "../deferred.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Scope } from "../supervisor/scope.js";
import { Connection } from "./connection.js";
import type { Launch } from "./launch.js";
import type { WireListener } from "./wire.js";

/** Hears what the agent says in one conversation. */
export interface Addressee {
  update(update: unknown): void;
  permission: WireListener["permission"];
}

/** What a process needs of its pool. */
export interface ProcessOwner {
  now(): number;
  phaseChanged(process: AgentProcess): void;
  turnBegan(process: AgentProcess): void;
  askForSpare(process: AgentProcess): void;
  offerToRetire(process: AgentProcess): void;
}

const COMMAND_NOT_FOUND = 127;

/** Whether the agent itself answered with this error, as opposed to the connection breaking. */
export const isComplaint = (error: unknown): error is Complaint => Object(error).name === "RequestError";

/** One agent process, as the pool and the loans see it. */
export class AgentProcess implements Host {
  readonly connection: Connection;
  readonly addressees = new Map<string, Addressee>();
  readonly loans = new Set<{ tenant: { keepAlive?: boolean | undefined } }>();
  /** The loans that run a turn or background work. */
  readonly occupants = new Set<{ holder: PoolHolder }>();
  readonly unreleased = new Set<string>();
  readonly #gone = deferred();
  readonly #settled = deferred();
  /** Resolves when its whole tree is gone. */
  readonly gone = this.#gone.promise;
  /** Resolves when it is no longer starting, for better or worse. */
  readonly settled = this.#settled.promise;
  phase: Host["phase"] = "starting";
  lastUsed: number;
  greeting: InitializeResponse | undefined;
  /** Set if its tree could not be ended. */
  survivors: SurvivorsError | undefined;
  /** The first two sessions that it was lent to. */
  readonly #sessions = new Set<string>();
  #scope: Scope | undefined;
  #actor: ChartActor<typeof processMachine> | undefined;
  #refusal: unknown;
  /** Its supervisor starts it a moment after the pool has counted it. */
  readonly #early: ProcessEvent[] = [];

  constructor(
    readonly launch: Launch,
    marker: string,
    readonly turnLimit: number,
    private readonly policy: ProcessPolicy,
    readonly owner: ProcessOwner,
  ) {
    this.connection = new Connection(launch, marker);
    this.lastUsed = owner.now();
  }

  get kind() {
    return this.launch.kind;
  }

  get shared() {
    return this.launch.shared;
  }

  get turns() {
    return this.occupants.size;
  }

  get loanCount() {
    return this.loans.size;
  }

  get isKept() {
    return [...this.loans].some(({ tenant }) => tenant.keepAlive);
  }

  /** Whether the pool ended it, as opposed to it failing. */
  get wasDismissed(): boolean {
    return this.#actor?.getSnapshot().context.ending === "dismissed";
  }

  /** A child of a killed agent can still answer, while its commands are being ended. That answer counts for nothing. */
  get #wasKilled(): boolean {
    return this.connection.exit.signal !== null;
  }

  /** Its attempt as a supervised child. */
  run(scope: Scope) {
    this.#scope = scope;
    const withdraw = scope.defer(() => this.connection.tree.end());
    scope.signal.addEventListener("abort", () => this.#enter("ending"));
    const actor = scope.spawn(processMachine, { input: this.policy, effects: this });
    this.#actor = actor;
    actor.subscribe({
      next: (snapshot) => {
        if (snapshot.matches("starting")) return;
        if (!snapshot.matches("running")) return this.#enter("ending");
        this.#enter(snapshot.matches({ running: "draining" }) ? "draining" : "running");
      },
      complete: () => {
        withdraw();
        scope.finish();
      },
      error: scope.fail,
    });
    for (const event of this.#early.splice(0)) this.send(event);
    return {
      stop: () => {
        this.send({ type: "stop" });
        return new Promise((resolve) => scope.defer(() => resolve(undefined)));
      },
    };
  }

  /** Called once its supervisor has let go of it, however it ended. */
  async bury(): Promise<void> {
    this.#enter("ending");
    await this.connection.close();
    this.#gone.resolve();
  }

  send(event: ProcessEvent): void {
    if (!this.#actor) this.#early.push(event);
    else this.#actor.send(event);
  }

  admit(loan: { id: string; tenant: { keepAlive?: boolean | undefined } }): void {
    this.loans.add(loan);
    if (this.#sessions.size < 2) this.#sessions.add(loan.id);
  }

  /** What it wrote outside the protocol. Nothing says for which session, so once it has served two only the log gets that. */
  diagnostics(): string {
    const words = this.connection.diagnostics();
    if (!words || !this.greeting || this.#sessions.size < 2) return words;
    this.#scope?.log.warn({ agent: this.launch.name, pid: this.connection.pid, words }, "A shared agent process wrote");
    return "something that is only in Holdfast's log, because other sessions have used its process.";
  }

  occupy(loan: { holder: PoolHolder }, isOccupying: boolean): void {
    if (this.occupants.has(loan) === isOccupying) return;
    if (isOccupying) this.occupants.add(loan);
    else this.occupants.delete(loan);
    if (isOccupying && this.shared) this.owner.turnBegan(this);
    this.lastUsed = this.owner.now();
    this.#reportUse();
  }

  /** Rejects with the agent's own complaint, or with an `AgentError` once a broken process is gone. */
  async request<Response = unknown>(method: string, params: object): Promise<Response> {
    try {
      const response = await this.connection.request<Response>(method, params);
      if (!this.#wasKilled) return response;
    } catch (error) {
      if (isComplaint(error) && !this.#wasKilled) throw error;
    }
    this.send({ type: "exited" });
    await this.gone;
    throw this.fault();
  }

  /** Why it ended, with the fix where one is known. */
  fault(): AgentError {
    const { name, preset, command } = this.launch;
    const ending = this.#actor?.getSnapshot().context.ending;
    const words = this.diagnostics();
    const said = words ? ` It wrote: ${words}` : "";
    const refusal = this.#refusal;
    if (ending === "refused" && refusal instanceof AgentError) return refusal;
    if (isComplaint(refusal)) return classify(refusal, this.launch, this.owner.now(), "agent_unavailable");
    const { overflow } = this.connection;
    if (overflow) return new AgentError("reply_too_large", `Agent ${name} ${overflow.message}, so it was stopped.`);
    if (ending === "dismissed") return new AgentError("agent_exited", `Agent ${name} was stopped.`);
    const byAccount = !this.greeting && accountFault({ message: words }, this.launch, this.owner.now());
    if (byAccount) return byAccount;
    if (ending === "overdue") {
      const limit = `${formatDuration(this.policy.startDeadline)} (timeouts.start)`;
      return new AgentError("start_timeout", `Agent ${name} did not answer the ACP handshake within ${limit}.${said}`);
    }
    const { code, signal } = this.connection.exit;
    const how = signal ? `was ended by ${signal}` : code === null ? "broke its connection" : `exited with code ${code}`;
    if (this.greeting) return new AgentError("agent_exited", `Agent ${name} ${how}.${said}`);
    if (code === COMMAND_NOT_FOUND)
      return new AgentError("agent_unavailable", missingCommand(this.launch, command) + said);
    const mayBeOld = preset.node && preset.node > Number.parseInt(process.versions.node, 10);
    const hint = mayBeOld ? ` It needs Node ${preset.node} or later; \`holdfast doctor\` checks that.` : "";
    return new AgentError("agent_exited", `Agent ${name} ${how} while starting.${hint}${said}`);
  }

  async spawn(signal: AbortSignal) {
    const listener: Omit<WireListener, "noise"> = {
      update: (conversation, update) => this.#deliver(conversation, update),
      permission: async (request, withdrawn) =>
        this.addressees.get(request.sessionId)?.permission(request, withdrawn) ?? { outcome: { outcome: "cancelled" } },
    };
    await this.#notingRefusal(this.connection.open(listener, () => this.send({ type: "exited" }), signal));
    this.#scope?.log.debug({ agent: this.launch.name, pid: this.connection.pid }, "Started an agent process");
  }

  async handshake() {
    this.greeting = await this.#notingRefusal(this.connection.greet());
  }

  closeInput() {
    // While the agent lives, even descendants that carry no marker can still be traced to it.
    this.connection.tree.tryMembers();
    this.connection.closeInput();
  }

  signalTree(name: "SIGTERM" | "SIGKILL", signal: AbortSignal) {
    return this.connection.signal(name, signal);
  }

  askForSpare() {
    this.owner.askForSpare(this);
  }

  offerToRetire() {
    this.owner.offerToRetire(this);
  }

  logSurvivors() {
    const pids = this.connection.tree.tryMembers()?.map(({ pid }) => pid);
    const cause = pids
      ? `${pids.join(", ")} survived being killed`
      : "the process table cannot be read, as when no file descriptor is free";
    const message = `Processes of agent ${this.launch.name} may still be running: ${cause}. Holdfast tries again when it shuts down.`;
    this.survivors = new SurvivorsError(message);
    this.#scope?.log.error({ agent: this.launch.name, pids }, "Agent processes survived being killed");
  }

  #deliver(conversation: string, update: unknown) {
    try {
      this.addressees.get(conversation)?.update(update);
    } catch (error) {
      // This runs inside the pipe's own event, where a throw would end the host.
      this.#scope?.log.error({ conversation, cause: String(error) }, "An update could not be delivered");
    }
  }

  #notingRefusal<Value>(step: Promise<Value>): Promise<Value> {
    step.catch((error) => {
      this.#refusal = error;
    });
    return step;
  }

  #enter(phase: Host["phase"]) {
    if (phase === this.phase || this.phase === "ending") return;
    this.phase = phase;
    this.#settled.resolve();
    if (this.turns === 0 && phase !== "ending") this.#reportUse();
    this.owner.phaseChanged(this);
  }

  /** A process of one session stays lent to it between turns. */
  #reportUse() {
    if (this.shared || this.phase === "draining") this.send({ type: this.turns > 0 ? "lent" : "freed" });
  }
}
