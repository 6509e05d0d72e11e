import type { Statement } from "../../../actors/store/driver.js";
import type { Observer } from "../../../actors/supervisor/scope.js";
import { AgentError } from "../../../machines/agent/port.js";
import type { TestHost } from "../host.js";
import { Gates } from "./gates.js";
import type { Step } from "./steps.js";
import type { Witness } from "./witness.js";

type Strike = Extract<Step, { nth: number }>;

/** An actor inside a session, as opposed to the session's supervisor. */
const INSIDE_A_SESSION = /\/sessions\/([^/]+)\/./;

/** Plants a history's faults and gates in the disk, the pool and the actors, and lets the witness see both sides. */
export class Faults {
  readonly gates = new Gates();
  readonly #countdowns = new Map<Strike["do"], number>();

  constructor(
    private readonly host: TestHost,
    private readonly witness: Witness,
    private readonly crash: () => void,
    private readonly startDeadline: number,
  ) {
    host.disk.hooks = {
      before: (statements) => this.#beforeCommit(statements),
      after: () => this.#strikes("crashAfterCommit") && crash(),
    };
    host.pool.hooks = {
      connect: ({ session }, signal) => this.#connect(session, signal),
      check: (connection) => this.#passOrThrow("check", connection.request.session),
      end: (connection) => this.#passOrThrow("end", connection.request.session),
      steer: async (connection, prompt) => {
        const taken = witness.steered(connection, prompt);
        const passes = (await this.gates.reach("steer")) && connection.state === "open";
        if (passes) taken();
        return passes;
      },
      prompt: (...seen) => witness.prompted(...seen),
      cancel: (connection) => witness.askedToStop(connection),
      output: (connection, output) => output.type === "text" && witness.said(connection, output.text),
    };
  }

  arm({ do: kind, nth }: Strike): void {
    this.#countdowns.set(kind, nth);
  }

  heal(): void {
    this.#countdowns.clear();
    this.gates.open();
    this.host.pool.accept();
  }

  /** Runs `look` without using up a planted read failure. */
  async unseen<Result>(look: () => Promise<Result>): Promise<Result> {
    this.host.disk.hooks.read = undefined;
    try {
      return await look();
    } finally {
      this.host.disk.hooks.read = () => {
        if (!this.#strikes("failRead")) return;
        this.witness.disturb();
        throw new Error("disk I/O error");
      };
    }
  }

  readonly acting: NonNullable<Observer["acting"]> = (path, action) => {
    const session = this.#countdowns.has("throw") && path.match(INSIDE_A_SESSION)?.[1];
    if (!session || !this.#strikes("throw")) return;
    this.witness.disturb((id) => id === session);
    throw new Error(`The action ${action} threw, as the history asked.`);
  };

  #strikes(kind: Strike["do"]) {
    const left = this.#countdowns.get(kind);
    if (left === 1) return this.#countdowns.delete(kind);
    if (left) this.#countdowns.set(kind, left - 1);
    return false;
  }

  async #beforeCommit(statements: readonly Statement[]) {
    const passes = !this.gates.isHeld("commit") || (await this.gates.reach("commit"));
    if (this.#strikes("crashBeforeCommit")) this.crash();
    if (passes && !this.#strikes("failCommit")) return;
    this.witness.disturb((id) => statements.some(({ params }) => params.includes(id)));
    throw new Error("database or disk is full");
  }

  /** The real pool keeps the start deadline, so a held start has it too. */
  async #connect(session: string, signal: AbortSignal) {
    if (!this.gates.isHeld("connect") || signal.aborted) return;
    const given = new AbortController();
    const timer = this.host.clock.setTimeout(() => given.abort(), this.startDeadline);
    signal.addEventListener("abort", () => given.abort());
    const passes = await this.gates.reach("connect", given.signal);
    this.host.clock.clearTimeout(timer);
    if (passes) return;
    this.witness.session(session)?.troubles.add("start_timeout");
    throw new AgentError("start_timeout", "The agent did not start in time.");
  }

  async #passOrThrow(gate: "check" | "end", session: string) {
    if (!(await this.gates.reach(gate))) throw new Error(`The ${gate} of a connection of ${session} failed.`);
  }
}
