import { stripVTControlCharacters } from "node:util";
import { accountFault, classify, missingCommand } from "../../machines/agent/faults.js";
import type { LoanFacts, ProcessFacts } from "../../machines/agent/pool-facts.js";
import { AgentError, type PoolHolder, SurvivorsError } from "../../machines/agent/port.js";
import { type ProcessEvent, type ProcessPolicy, processMachine } from "../../machines/agent/process.js";
import { messageOf } from "../../machines/errors.js";
import { formatDuration } from "../../machines/values.js";
import { deferred } from "../deferred.js";
import type { Logger } from "../observe/log.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Scope } from "../supervisor/scope.js";
import { AcpClient, RpcError } from "./acp/client.js";
import { LineTooLong } from "./acp/lines.js";
import type { Launch } from "./launch.js";
import { DiskFull, Overrun } from "./transport/agent-directory.js";
import type { Transport } from "./transport/transport.js";

/** What a process knows of a loan on it. */
export interface ProcessLoan extends PoolHolder, LoanFacts {
  readonly cwd: string;
  readonly mayHaveCommands: boolean;
  /** It has been left to the next host. */
  readonly hasLeft: boolean;
  overlappedAt: number | undefined;
  placeIn(process: AgentProcess): void;
  moveTo(process: AgentProcess): void;
  release(): Promise<void>;
}

/** What a process needs of its pool. */
export interface ProcessOwner {
  readonly log: Logger;
  now(): number;
  phaseChanged(): void;
  /** Called after a turn has begun, and before one ends. */
  noteTurns(process: AgentProcess): void;
  askForSpare(process: AgentProcess): void;
  offerToRetire(process: AgentProcess): void;
}

const COMMAND_NOT_FOUND = 127;
const DIAGNOSTICS_KEPT = 16_000;
const DIAGNOSTICS_SHOWN = 1500;

/** Performs the process chart: one agent process, with its transport, its client and the loans on it. */
export class AgentProcess implements ProcessFacts<ProcessLoan> {
  readonly agent: string;
  readonly kind: string;
  readonly shared: boolean;
  readonly loans = new Set<ProcessLoan>();
  /** The loans that run a turn or background work. */
  readonly occupants = new Set<ProcessLoan>();
  readonly unreleased = new Set<string>();
  readonly #gone = deferred();
  readonly #started = deferred();
  /** Resolves when the whole tree is gone, or has been given up on. */
  readonly gone = this.#gone.promise;
  phase: ProcessFacts["phase"] = "starting";
  lastUsed: number;
  measured: ProcessFacts["measured"];
  /** Set if the tree could not be ended. */
  survivors: SurvivorsError | undefined;
  #actor: ChartActor<typeof processMachine> | undefined;
  /** The supervisor starts the chart a moment after the pool has counted the process. */
  readonly #earlyEvents: ProcessEvent[] = [];
  #client: AcpClient | undefined;
  /** What failed the start, or the reading of the output. */
  #error: unknown;
  /** The end of what the agent wrote outside the protocol. */
  #diagnostics = "";
  /** The first two sessions that the process was lent to. */
  readonly #sessions = new Set<string>();
  #endAttempt: (() => void) | undefined;

  constructor(
    /** Its name in the supervision tree. */
    readonly id: string,
    readonly launch: Launch,
    readonly transport: Transport,
    readonly turnLimit: number,
    private readonly policy: ProcessPolicy,
    private readonly owner: ProcessOwner,
    /** What the agent answered to an earlier host's handshake. */
    private readonly greeting?: AcpClient["greeting"],
  ) {
    this.agent = launch.name;
    this.kind = launch.kind;
    this.shared = launch.shared;
    this.lastUsed = owner.now();
  }

  get turns() {
    return this.occupants.size;
  }

  get hasServedSeveral() {
    return this.#sessions.size > 1;
  }

  get canClose() {
    return Boolean(this.#client?.capabilities.sessionCapabilities?.close);
  }

  /** Why the process is ending, if it is. */
  get ending() {
    return this.#actor?.getSnapshot().context.ending;
  }

  /** The attempt of a supervised child. */
  run(scope: Scope) {
    const withdraw = scope.defer(() => this.transport.tree.end());
    this.#endAttempt = () => {
      // A closing scope also completes the actor, and then the tree has yet to be ended.
      if (!scope.signal.aborted) withdraw();
      scope.finish();
    };
    scope.signal.addEventListener("abort", () => this.#enter("ending"));
    this.#actor = scope.spawn(processMachine, { input: this.policy, effects: this });
    this.#actor.subscribe({
      next: (snapshot) => {
        if (snapshot.matches("running"))
          this.#enter(snapshot.matches({ running: "draining" }) ? "draining" : "running");
        else if (!snapshot.matches("starting")) this.#enter("ending");
      },
      complete: this.#endAttempt,
      error: scope.fail,
    });
    for (const event of this.#earlyEvents.splice(0)) this.send(event);
    return {
      stop: () => {
        this.send({ type: "stop" });
        return new Promise((resolve) => scope.defer(() => resolve(undefined)));
      },
    };
  }

  /** Lets the process run on for the next host, if one of its loans has been left to that. */
  leaveIfWanted(): void {
    if (this.phase === "ending" || ![...this.loans].some(({ hasLeft }) => hasLeft)) return;
    this.transport.recording?.leave();
    this.#endAttempt?.();
  }

  /** Called once the supervisor has let go of the process, however it ended. */
  async close(): Promise<void> {
    this.#enter("ending");
    await this.transport.close();
    this.#client?.close(() => this.fault());
    this.#gone.resolve();
  }

  send(event: ProcessEvent): void {
    if (this.#actor) this.#actor.send(event);
    else this.#earlyEvents.push(event);
  }

  /** Resolves after the handshake. If the process is ending, it rejects with the cause once the tree is gone. */
  async connected(): Promise<AcpClient> {
    await this.#started.promise;
    if (this.#client && this.phase !== "ending") return this.#client;
    await this.gone;
    throw this.fault();
  }

  admit(loan: ProcessLoan): void {
    this.loans.add(loan);
    if (this.#sessions.size < 2) this.#sessions.add(loan.session);
    // Nobody knows whom else an earlier host lent it to.
    if (this.shared && this.greeting) this.#sessions.add("");
  }

  /** Takes back `admit` for a loan that has opened nothing here. */
  withdraw(loan: ProcessLoan): void {
    this.loans.delete(loan);
    this.occupy(loan, false);
    this.#sessions.clear();
    for (const other of this.loans) this.admit(other);
  }

  occupy(loan: ProcessLoan, isOccupying: boolean): void {
    if (this.occupants.has(loan) === isOccupying) return;
    if (isOccupying) this.occupants.add(loan);
    this.owner.noteTurns(this);
    if (!isOccupying) this.occupants.delete(loan);
    this.lastUsed = this.owner.now();
    this.#reportUse();
  }

  /** Standard error names no session, so that of a process which has served two goes only to the log. */
  diagnostics(): string {
    const text = stripVTControlCharacters(this.#diagnostics).trim();
    // From the start of a line, so that no secret is cut in two.
    const words = text.length <= DIAGNOSTICS_SHOWN ? text : text.slice(-DIAGNOSTICS_SHOWN).replace(/^(.*\n|\S*)/, "…");
    if (!words || !this.#client?.greeting || !this.hasServedSeveral) return words;
    this.owner.log.warn({ agent: this.launch.name, pid: this.transport.pid, words }, "A shared agent process wrote");
    return "something that is only in Holdfast's log, because other sessions have used its process.";
  }

  forgetDiagnostics(): void {
    this.#diagnostics = "";
  }

  /** Why the process ended, with the fix where one is known. */
  fault(): AgentError {
    const { launch, ending } = this;
    const { name, preset, command } = launch;
    const error = this.#error;
    if (ending === "refused" && error instanceof AgentError) return error;
    if (error instanceof RpcError) return classify(error, launch, this.owner.now(), "agent_unavailable");
    if (error instanceof LineTooLong || error instanceof Overrun)
      return new AgentError("reply_too_large", `Agent ${name} ${error.message}, so it was stopped.`);
    if (error instanceof DiskFull) return new AgentError("agent_exited", `Agent ${name} ${error.message}.`);
    if (ending === "dismissed") return new AgentError("agent_exited", `Agent ${name} was stopped.`);
    const words = this.diagnostics();
    const said = words ? ` It wrote: ${words}` : "";
    const { code, signal } = this.transport.exit;
    const how = signal ? `was ended by ${signal}` : code === null ? "broke its connection" : `exited with code ${code}`;
    if (this.#client?.greeting) return new AgentError("agent_exited", `Agent ${name} ${how}.${said}`);
    const byAccount = accountFault({ message: words }, launch, this.owner.now());
    if (byAccount) return byAccount;
    if (ending === "overdue") {
      const limit = `${formatDuration(this.policy.startDeadline)} (timeouts.start)`;
      return new AgentError("start_timeout", `Agent ${name} did not answer the ACP handshake within ${limit}.${said}`);
    }
    if (code === COMMAND_NOT_FOUND) return new AgentError("agent_unavailable", missingCommand(launch, command) + said);
    const mayBeOld = preset.node && preset.node > Number.parseInt(process.versions.node, 10);
    const hint = mayBeOld ? ` It needs Node ${preset.node} or later; \`holdfast doctor\` checks that.` : "";
    return new AgentError("agent_exited", `Agent ${name} ${how} while starting.${hint}${said}`);
  }

  async spawn(signal: AbortSignal) {
    const { launch, transport, owner } = this;
    const streams = await transport
      .open(() => this.send({ type: "exited" }), signal)
      .catch((error) => {
        if (error instanceof AgentError) this.#error = error;
        const other = `Agent ${launch.name} cannot start: ${messageOf(error)}. Check agents.${launch.name}.command.`;
        this.#error ??= new AgentError(
          "agent_unavailable",
          error.code === "ENOENT" ? missingCommand(launch, launch.command) : other,
        );
        throw this.#error;
      });
    streams.errors.setEncoding("utf8").on("data", (text) => this.#noteDiagnostics(text));
    streams.output.on("error", (error) => {
      this.#error ??= error;
    });
    this.#client = new AcpClient(streams, launch, {
      isOneOfSeveral: transport.recording !== undefined,
      now: () => owner.now(),
      wasKilled: () => transport.exit.signal !== null,
      noise: (line) => this.#noteDiagnostics(`${line}\n`),
      handlerFailed: (error) =>
        owner.log.error({ agent: launch.name, cause: messageOf(error) }, "An update could not be delivered"),
    });
    owner.log.debug({ agent: launch.name, pid: transport.pid }, "Started an agent process");
  }

  async handshake() {
    if (this.#client && this.greeting) return void Object.assign(this.#client, { greeting: this.greeting });
    await this.#client?.initialize().catch((error) => {
      this.#error ??= error;
      throw error;
    });
  }

  async closeInput() {
    // While the agent lives, even descendants that carry no marker can still be traced to it.
    await this.transport.tree.scan();
    this.#client?.closeInput();
  }

  signalTree(name: "SIGTERM" | "SIGKILL", signal: AbortSignal) {
    return this.transport.tree.signal(name, signal);
  }

  askForSpare() {
    this.owner.askForSpare(this);
  }

  offerToRetire() {
    this.owner.offerToRetire(this);
  }

  logSurvivors() {
    const pids = this.transport.tree.lastSeen?.map(({ pid }) => pid);
    const cause = pids
      ? `${pids.join(", ")} survived being killed`
      : "the process table cannot be read, as when no file descriptor is free";
    const message = `Processes of agent ${this.launch.name} may still be running: ${cause}. Holdfast tries again when it shuts down.`;
    this.survivors = new SurvivorsError(message);
    this.owner.log.error({ agent: this.launch.name, pids }, "Agent processes survived being killed");
  }

  #noteDiagnostics(text: string) {
    this.#diagnostics = (this.#diagnostics + text).slice(-DIAGNOSTICS_KEPT);
  }

  #enter(phase: ProcessFacts["phase"]) {
    if (phase === this.phase || this.phase === "ending") return;
    this.phase = phase;
    this.#started.resolve();
    if (this.turns === 0 && phase !== "ending") this.#reportUse();
    this.owner.phaseChanged();
  }

  /** An unshared process stays lent to its session between turns. */
  #reportUse() {
    if (this.shared || this.phase === "draining") this.send({ type: this.turns > 0 ? "lent" : "freed" });
  }
}
