import type { Access } from "../../machines/agent/access.js";
import { type Output, type Prompt, promptText } from "../../machines/agent/content.js";
import type { AgentFault, Health, Loan, LoanRequest, Pool, PromptResult } from "../../machines/agent/port.js";
import { asError } from "./agent.js";

/** `prompt`, `output` and `cancel` only watch. The others may wait, which holds the call, or throw, which fails it. */
export interface PoolHooks {
  connect?(request: LoanRequest, signal: AbortSignal): unknown;
  check?(connection: Connection): unknown;
  /** Resolve to false to refuse it. */
  steer?(connection: Connection, prompt: string): unknown;
  /** `state` says whether it is released or discarded. */
  end?(connection: Connection): unknown;
  prompt?(connection: Connection, prompt: string, result: Promise<PromptResult>): void;
  output?(connection: Connection, output: Output): void;
  cancel?(connection: Connection): void;
}

/** Sits between the sessions and the real pool, and adds what goes wrong with processes and connections. */
export class ScriptedPool {
  /** Every connection that was made, oldest first. */
  readonly connections: Connection[] = [];
  /** Connections that were asked for, made or not. */
  attempts = 0;
  /** Whether connections take steers. They are then listed in `connection.steers`. */
  canSteer = false;
  speaksLate = false;
  /** Conversations that the agent no longer has. */
  readonly forgotten = new Set<string>();
  hooks: PoolHooks = {};
  #refusal: { fault: AgentFault | Error; left: number } | undefined;

  get open(): Connection[] {
    return this.connections.filter(({ state }) => state === "open");
  }

  /** Fails the next attempts to connect; without `times`, until `accept`. */
  refuse(fault: AgentFault | Error, times = Number.POSITIVE_INFINITY): void {
    this.#refusal = { fault, left: times };
  }

  accept(): void {
    this.#refusal = undefined;
  }

  around<Real extends Pool & { stop(): Promise<void> }>(real: Real): Pool & Pick<Real, "stop"> {
    return {
      survivors: real.survivors,
      acquire: async (request, signal) => {
        this.attempts++;
        await this.hooks.connect?.(request, signal);
        signal.throwIfAborted();
        if (this.#refusal && this.#refusal.left-- > 0) throw asError(this.#refusal.fault);
        const conversation = this.forgotten.has(request.conversation ?? "") ? undefined : request.conversation;
        let connection: Connection | undefined;
        const output = (event: Output) => {
          if (connection) this.hooks.output?.(connection, event);
          request.listener.output(event);
        };
        const watched = { ...request, conversation, listener: { ...request.listener, output } };
        connection = new Connection(
          this,
          { ...watched, conversation: request.conversation },
          await real.acquire(watched, signal),
        );
        this.connections.push(connection);
        return connection;
      },
      discover: (...where) => real.discover(...where),
      sessionsBehind: (pid) => real.sessionsBehind(pid),
      holders: () => real.holders(),
      resumeCommand: (...which) => real.resumeCommand(...which),
      stop: () => real.stop(),
    };
  }
}

/** One session's connection to its agent. */
export class Connection implements Loan {
  state: "open" | "released" | "discarded" = "open";
  /** What the next check finds, in place of the truth. */
  health: Health | undefined;
  backgroundWork = false;
  readonly steers: string[] = [];

  constructor(
    private readonly pool: ScriptedPool,
    readonly request: LoanRequest,
    private readonly loan: Loan,
  ) {}

  get conversation(): string {
    return this.loan.conversation;
  }

  get canSteer(): boolean {
    return this.pool.canSteer || this.loan.canSteer;
  }

  get speaksLate(): boolean {
    return this.pool.speaksLate || this.loan.speaksLate;
  }

  get handover() {
    return this.loan.handover;
  }

  /** The agent goes away between turns, and nobody hears of it. */
  die(cause = "The scripted connection died."): void {
    this.health = { state: "dead", cause };
  }

  /** The agent speaks, whether or not a turn is open. */
  say(output: string | Output): void {
    if (this.state !== "open") return;
    this.request.listener.output(typeof output === "string" ? { type: "text", text: output } : output);
  }

  async check(signal?: AbortSignal): Promise<Health> {
    await this.pool.hooks.check?.(this);
    return this.health ?? this.loan.check(signal);
  }

  prompt(prompt: Prompt): Promise<PromptResult> {
    const result = this.loan.prompt(prompt);
    this.pool.hooks.prompt?.(this, promptText(prompt), result);
    return result;
  }

  async steer(prompt: Prompt): Promise<boolean> {
    if ((await this.pool.hooks.steer?.(this, promptText(prompt))) === false) return false;
    const taken = !this.loan.canSteer || (await this.loan.steer(prompt));
    if (taken) this.steers.push(promptText(prompt));
    return taken;
  }

  cancel(): void {
    this.pool.hooks.cancel?.(this);
    this.loan.cancel();
  }

  restrict(access: Access): Promise<void> {
    return this.loan.restrict(access);
  }

  rest(): void {
    this.loan.rest();
  }

  async hasBackgroundWork(): Promise<boolean> {
    return this.backgroundWork || this.loan.hasBackgroundWork();
  }

  release(): Promise<void> {
    return this.#end("released", () => this.loan.release());
  }

  discard(): Promise<void> {
    return this.#end("discarded", () => this.loan.discard());
  }

  async #end(state: Connection["state"], end: () => Promise<void>) {
    this.state = state;
    const ending = end();
    await this.pool.hooks.end?.(this);
    await ending;
  }
}
