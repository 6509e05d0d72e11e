import { tmpdir } from "node:os";
import { setImmediate } from "node:timers/promises";
import { startPool } from "../../../actors/agent/pool.js";
import type { Session } from "../../../actors/session/api.js";
import type { SessionHandle } from "../../../actors/session/handle.js";
import type { Observer } from "../../../actors/supervisor/scope.js";
import type { InProcessRun } from "../../../machines/agent/in-process.js";
import { AgentError, type AgentFault } from "../../../machines/agent/port.js";
import { messageOf } from "../../../machines/errors.js";
import { Timeouts } from "../../../machines/options.js";
import type { SystemOptions } from "../../config/options.js";
import type { ScriptedTurn } from "../agent.js";
import { QUOTA_RESET } from "../charts/session.js";
import type { SimulatedClock } from "../clock.js";
import { TestHost } from "../host.js";
import { Faults } from "./faults.js";
import { type Sent, SessionRecord } from "./record.js";
import { LIMITS } from "./reference.js";
import { NAMES, type SessionName, type Step } from "./steps.js";
import { Witness } from "./witness.js";

const REPLY_SIZE = 100_000;

export interface WorldOptions {
  /** Your own in-process agent, in place of the scripted one. */
  run?: InProcessRun;
  /** Your own hooks and settings, such as `onPermission`. */
  options?: Omit<SystemOptions, "agents" | "sessions" | "logger">;
  observer?: Observer;
  clock?: SimulatedClock;
}

/** An in-process agent leaves no process behind, so each start may skip the search, as a first one does. */
const withoutLeftovers: typeof startPool = (scope, dependencies) => startPool(scope, { ...dependencies, epoch: 1 });

const faultOf = (fault: AgentFault, message: string) =>
  new AgentError(fault, message, fault === "quota_exhausted" ? QUOTA_RESET : undefined);

/** The real system, with a user, an agent and a machine around it that do what a history's steps say. */
export class World {
  readonly host: TestHost;
  readonly witness: Witness;
  readonly faults: Faults;
  readonly #tempers = new Map<string, { hold: boolean; stubborn: boolean }>();
  readonly #refusals = new Set<string>();
  readonly #asking = new Set<ScriptedTurn>();
  readonly #hasOwnHandler: boolean;
  /** Which of the two agents the configuration gives to `ops`. */
  #declared = "one";
  #isDown = true;
  #wentDown = () => {};
  #shutdown: Promise<void> | undefined;
  #crashes = 0;
  #serial = 0;

  constructor({ run, options = {}, observer, clock }: WorldOptions = {}) {
    const acting: Observer["acting"] = (path, action) => this.faults.acting(path, action);
    const watching = { stepped() {}, ended() {}, ...observer, acting };
    const scripted: InProcessRun = (turn) =>
      this.host.agent.perform(turn, this.#tempers.get(turn.session + turn.prompt) ?? {});
    const agent = { run: run ?? scripted, resumeAfterQuota: true };
    this.#hasOwnHandler = options.onPermission !== undefined;
    const limits = { queue: LIMITS.queue, replySize: REPLY_SIZE, ...options.limits };
    const own = { agents: { one: agent, two: agent }, defaultAgent: "one", limits };
    this.host = new TestHost(
      { supervision: { budget: Number.MAX_SAFE_INTEGER }, ...options, ...own },
      { observer: watching, startPool: withoutLeftovers, ...(clock && { clock }) },
    );
    this.host.onEvent = (event) => this.witness.published(event);
    const { silence, toolSilence, turn, start } = Timeouts.parse(options.timeouts);
    this.witness = new Witness(this.host, Math.min(silence, toolSilence, turn));
    this.faults = new Faults(this.host, this.witness, () => this.#crash(), start);
  }

  get isServing(): boolean {
    return !this.#isDown && !this.#shutdown;
  }

  session(name: SessionName = "a"): SessionRecord | undefined {
    return this.witness.sessions.findLast((session) => session.name === name);
  }

  async begin(names: readonly SessionName[] = NAMES): Promise<void> {
    await this.revive();
    for (const name of names) this.#record(name, await this.host.system.session(name));
  }

  /** Starts the host if it is down, as often as the planted faults make that take. */
  async revive(): Promise<void> {
    while (this.#isDown) {
      const { host, witness } = this;
      this.#isDown = false;
      this.faults.gates.open("commit");
      const down = new Promise<void>((resolve) => {
        this.#wentDown = resolve;
      });
      const started = host.start({ sessions: this.#declarations }).catch((error) => {
        if (error.code !== "store_failed" && !this.#isDown)
          witness.report(undefined, [`It did not start: ${messageOf(error)}`]);
        if (witness.breaches.length > 0) throw new Error(witness.breaches.join("\n"));
        this.#crash();
      });
      await host.clock.until(Promise.race([started, down]));
      await witness.audit();
      await this.faults.unseen(async () => {
        for (const session of witness.sessions) if (!this.#isDown) session.handle = await host.system.get(session.id);
      });
    }
  }

  /** Lets time pass until no child of the root is down. */
  async awaitRestarts(): Promise<void> {
    const { host, faults } = this;
    while (this.isServing && host.isRestarting) {
      faults.gates.open("commit");
      await host.clock.advance(100);
    }
  }

  /** Only a `wait`, a `sleep` and a `reboot` take any time. Calls are made, and not awaited. */
  async take(step: Step): Promise<void> {
    const session = this.session(step.on);
    if (session?.handle) this.#asUser(step, session, session.handle);
    if (session) this.#asAgent(step, session);
    // A shutdown that is under way also strikes what has just been sent.
    if (this.#shutdown) this.witness.disturb();
    await this.#asHost(step);
  }

  #asUser(step: Step, session: SessionRecord, handle: Session) {
    const { witness } = this;
    const named = "turn" in step ? session.prompts.at(-1 - step.turn) : undefined;
    const send = (id: string, mode: Sent["mode"]) =>
      witness.call(
        session,
        { kind: mode === "interrupt" ? "interrupt" : "send", subject: id },
        (call) => {
          if (!session.prompt(id)) session.prompts.push({ id, mode, call, accepted: false, deliveries: [] });
          return handle.send(id, { id, mode });
        },
        (turn) => witness.accepted(session, session.prompt(id) as Sent, turn),
      );
    switch (step.do) {
      case "send": {
        const id = `${session.name}${session.prompts.length + 1}`;
        const behaviour = { hold: step.temper !== "quick", stubborn: step.temper === "stubborn" };
        this.#tempers.set(session.id + id, behaviour);
        return send(id, step.mode);
      }
      case "resend":
        return named?.accepted && send(named.id, named.mode);
      case "edit": {
        // A prompt's text is its id, by which the agent knows the turn.
        const edit = (turn: string) => (handle as SessionHandle).command({ type: "edit", turn, prompt: turn });
        return named?.accepted && witness.call(session, { kind: "set" }, () => edit(named.id));
      }
      case "cancelTurn": {
        if (!named?.accepted) return;
        const cancel = async () => (named.handle?.turn ?? (await handle.turn(named.id)))?.cancel();
        return witness.call(session, { kind: step.do, subject: named.id }, cancel);
      }
      case "cancel":
      case "pause":
      case "play":
      case "restart":
      case "reset":
      case "close":
        return witness.call(session, { kind: step.do }, () => handle[step.do as "cancel"]());
      case "approve":
      case "deny": {
        const { id = "none", title } = session.question ?? {};
        return witness.call(session, { kind: step.do, subject: title }, () => handle[step.do as "deny"](id));
      }
      case "set":
        return witness.call(session, { kind: step.do }, () => handle.set({ model: `model-${++this.#serial}` }));
      case "narrow":
        return witness.call(session, { kind: "set" }, () => handle.set({ access: "read-only" }));
      case "reopen":
        return this.#reopen(session.name);
      case "redeclare":
        this.#declared = this.#declared === "one" ? "two" : "one";
        return this.#whileServing((system) => system.configure({ sessions: this.#declarations }));
    }
  }

  #asAgent(step: Step, session: SessionRecord) {
    const { agent, pool } = this.host;
    const connection = pool.connections.findLast(
      ({ request, state }) => request.session === session.id && state === "open",
    );
    const turn = session.running && agent.running.findLast((turn) => turn.session === session.id);
    const tool = { type: "tool", id: "build", title: "Build", kind: "execute" } as const;
    switch (step.do) {
      case "say":
      case "sayLate":
        return (session.running || step.do === "sayLate") && connection?.say(`word${++this.#serial} `);
      case "flood":
        session.troubles.add("reply_too_large");
        return connection?.say({ type: "thought", text: "x".repeat(REPLY_SIZE + 1) });
      case "startTool":
      case "endTool":
        return connection?.say({ ...tool, status: step.do === "startTool" ? "in_progress" : "completed" });
      case "retitle":
        return connection?.request.listener.changed({ title: `title${++this.#serial}` });
      case "ask":
        return turn && this.#ask(session, turn);
      case "end":
        if (step.as === "reply" || step.as === "empty") return turn?.release(step.as === "empty" ? "" : undefined);
        return turn?.fail(faultOf(step.as, `Failure ${++this.#serial}.`));
      case "die":
        session.troubles.add("agent_exited");
        return session.running || connection?.die();
      case "recall":
        return connection && Object.assign(connection, { health: connection.health ?? { state: "recalled" } });
      case "forget":
        for (const { request, conversation } of pool.connections) {
          if (request.session === session.id) pool.forgotten.add(conversation);
        }
    }
  }

  #asHost(step: Step) {
    const { host, witness, faults } = this;
    switch (step.do) {
      case "refuseConnections":
        for (const session of witness.sessions) session.troubles.add(step.fault);
        // Otherwise nobody would need a new one.
        for (const connection of host.pool.open) connection.health ??= { state: "recalled" };
        this.#refusals.add(step.fault);
        return host.pool.refuse(faultOf(step.fault, "It is refused."), step.times);
      case "acceptConnections":
        return host.pool.accept();
      case "wait":
        if (faults.gates.isHeld("commit")) witness.disturb();
        return host.clock.advance(step.ms);
      case "sleep":
        return host.clock.suspend(step.ms);
      case "hold":
      case "open":
        return faults.gates[step.do](step.gate);
      case "pass":
        return faults.gates.pass(step.gate, step.fails);
      case "crash":
        return this.#crash();
      case "fail":
        if (!this.isServing) return;
        // The other children are nothing to a session.
        if (["store", "pool", "sessions"].includes(step.child)) witness.disturb();
        return host.fail(step.child);
      case "shutdown":
        return void this.#shutDown();
      case "reboot":
        return this.stop();
      default:
        return "nth" in step && faults.arm(step);
    }
  }

  /** An orderly shutdown. A commit that is under way is the one thing that it waits for without a deadline. */
  stop(): Promise<void> {
    this.faults.gates.open("commit");
    return this.host.clock.until(this.#shutDown());
  }

  async dispose(): Promise<void> {
    this.#crash();
    this.faults.heal();
    await this.host.clock.settle();
    await this.host.disk.close();
  }

  get #declarations() {
    return { ops: { agent: this.#declared, cwd: tmpdir() } };
  }

  async #ask(session: SessionRecord, turn: ScriptedTurn) {
    if (this.#asking.has(turn)) return;
    this.#asking.add(turn);
    const title = `question${++this.#serial}`;
    const allowed = await turn.ask(title);
    this.#asking.delete(turn);
    const approved = session.calls.some(({ kind, subject }) => kind === "approve" && subject === title);
    if (allowed && !approved && !this.#hasOwnHandler)
      this.witness.report(session, [`${title} was allowed, and nobody approved it`]);
  }

  async #reopen(name: SessionName) {
    const { strikes } = this.witness;
    const found = await this.#whileServing((system) => system.session(name));
    if (!found || this.witness.session(found.id)) return;
    this.#record(name, found);
    // It existed before anyone knew its id.
    if (this.witness.strikes > strikes) this.witness.disturb((id) => id === found.id);
  }

  #record(name: SessionName, handle: Session) {
    const earlier = this.session(name);
    if (earlier && !earlier.calls.some(({ kind }) => kind === "close"))
      this.witness.report(earlier, ["it exists twice"]);
    const session = new SessionRecord(name, handle.id, handle);
    for (const fault of this.#refusals) session.troubles.add(fault);
    this.witness.sessions.push(session);
  }

  /** For calls whose failure breaks no promise. Nothing comes back from a host that has gone meanwhile. */
  async #whileServing<Result>(call: (system: TestHost["system"]) => Promise<Result>) {
    if (!this.isServing) return undefined;
    const crashes = this.#crashes;
    const result = await call(this.host.system).catch(() => undefined);
    return this.#crashes === crashes ? result : undefined;
  }

  #shutDown(): Promise<void> {
    if (this.#isDown) return Promise.resolve();
    if (this.#shutdown) return this.#shutdown;
    this.witness.disturb();
    const shutdown = new Promise<void>((resolve) => {
      this.#wentDown = resolve;
    });
    this.#shutdown = shutdown;
    void this.host.system.close().then(async () => {
      await setImmediate();
      if (this.#shutdown !== shutdown) return;
      this.witness.report(undefined, this.#leftovers());
      this.#crash();
    });
    return shutdown;
  }

  *#leftovers() {
    const { clock, pool } = this.host;
    if (clock.pending.length > 0) yield "A timer outlived the system";
    if (pool.open.length > 0) yield "A connection outlived the system";
    // Nobody can say yet what becomes of a commit that hangs.
    if (this.faults.gates.isWaiting("commit")) return;
    for (const { kind } of this.witness.pending) yield `A call of ${kind} never returned`;
    for (const { id, handle } of this.witness.sessions.flatMap(({ prompts }) => prompts)) {
      if (handle && !handle.resolved) yield `The outcome of ${id} never resolved`;
    }
  }

  #crash() {
    if (this.#isDown) return;
    this.#isDown = true;
    this.#crashes++;
    this.#shutdown = undefined;
    this.witness.hostEnded();
    this.host.crash();
    this.#wentDown();
  }
}
