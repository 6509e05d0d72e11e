import { randomUUID } from "node:crypto";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startPool } from "../../actors/agent/pool.js";
import type { Clock } from "../../actors/clock.js";
import type { Supervisor } from "../../actors/supervisor/supervisor.js";
import type { SessionEvent } from "../../machines/session/events.js";
import type { System } from "../api.js";
import type { SystemOptions } from "../config/options.js";
import { type Surroundings, startSystem } from "../system.js";
import { ScriptedAgent } from "./agent.js";
import { SimulatedClock } from "./clock.js";
import { MemoryDisk } from "./disk.js";
import { type LogEntry, loggerInto } from "./log.js";
import { ScriptedPool } from "./pool.js";
import { settle } from "./settle.js";

export interface TestSurroundings extends Omit<Surroundings, "clock" | "openDriver" | "started"> {
  clock?: SimulatedClock;
  agent?: ScriptedAgent;
  disk?: MemoryDisk;
}

/**
 * Starts the real system on a simulated clock and a store in memory. Without `agents`, it has the scripted one.
 * An agent that is given no `run`, `command` or `preset` is scripted too: see `host.agentNamed`.
 */
export async function createTestHost(options: SystemOptions = {}, surroundings?: TestSurroundings): Promise<TestHost> {
  const host = new TestHost(options, surroundings);
  await host.start();
  return host;
}

/** A host program that can be crashed and started again. The clock, the disk, the agent and the logs carry over. */
export class TestHost {
  readonly clock: SimulatedClock;
  readonly agent: ScriptedAgent;
  readonly disk: MemoryDisk;
  readonly pool = new ScriptedPool();
  readonly logs: LogEntry[] = [];
  readonly events: SessionEvent[] = [];
  /** Hears the events of every life. It fills `events`, unless it is replaced. */
  onEvent: (event: SessionEvent) => unknown = (event) => this.events.push(event);
  readonly #named = new Map<string, ScriptedAgent>();
  #options: SystemOptions;
  #system: System | undefined;
  #root: Supervisor | undefined;
  #life = new AbortController();

  constructor(
    options: SystemOptions = {},
    private readonly surroundings: TestSurroundings = {},
  ) {
    this.clock = surroundings.clock ?? new SimulatedClock();
    this.agent = surroundings.agent ?? new ScriptedAgent(this.clock);
    this.disk = surroundings.disk ?? new MemoryDisk();
    const stateDir = join(tmpdir(), `holdfast-test-${randomUUID()}`);
    this.#options = { stateDir, agents: { scripted: { run: this.agent.run } }, ...options };
  }

  /** The system of the present life. Handles from an earlier life are of no use. */
  get system(): System {
    if (!this.#system) throw new Error("The test host is not running. Call start() first.");
    return this.#system;
  }

  /** The script and the journal of an agent that was configured without `run`, `command` or `preset`. */
  agentNamed(name: string): ScriptedAgent {
    const options = this.#options.agents?.[name];
    if (options?.run === this.agent.run) return this.agent;
    if (!options || !isScripted(options))
      throw new Error(`There is no scripted agent named ${name}. Add it as \`agents: { ${name}: {} }\`.`);
    const agent = this.#named.get(name) ?? new ScriptedAgent(this.clock);
    this.#named.set(name, agent);
    return agent;
  }

  /** Whether a child of the root is down after a failure. */
  get isRestarting(): boolean {
    return [...(this.#root?.children.values() ?? [])].some((child) => child.isDown);
  }

  /** Each top-level option in `change` replaces the earlier one. */
  async start(change: SystemOptions = {}): Promise<System> {
    if (this.#system) throw new Error("The test host is running already. Call stop() or crash() first.");
    this.#options = { ...this.#options, ...change };
    this.#life = new AbortController();
    const { signal } = this.#life;
    const surroundings = {
      random: () => 0.5,
      ...this.surroundings,
      signal,
      started: (root: Supervisor) => {
        this.#root = root;
      },
      clock: revocable(this.clock, signal),
      openDriver: () => this.disk.connect(signal),
      startPool: async (...where: Parameters<typeof startPool>) =>
        this.pool.around(await (this.surroundings.startPool ?? startPool)(...where)),
    };
    const agents = Object.entries(this.#options.agents ?? {}).map(([name, options]) => [
      name,
      isScripted(options) ? { ...options, run: this.agentNamed(name).run } : options,
    ]);
    const options = { logger: loggerInto(this.logs, signal), ...this.#options, agents: Object.fromEntries(agents) };
    const system = await startSystem(options, surroundings);
    signal.throwIfAborted();
    system.events.subscribe((event) => signal.aborted || this.onEvent(event));
    this.#system = system;
    await settle();
    return system;
  }

  /** As `kill -9`: from this instant, nothing more is stored, logged or timed. */
  crash(): void {
    this.#system = undefined;
    this.#life.abort();
  }

  /** Fails a child of the root, such as `store` or `sessions`, as a throw inside it would. */
  fail(child: string, cause: unknown = new Error(`The test failed ${child}.`)): void {
    const found = this.#root?.children.get(child);
    if (!found) throw new Error(`The root has no child named ${child}.`);
    found.fail(cause);
  }

  /** An orderly shutdown, with as much simulated time as it takes. */
  async stop(): Promise<void> {
    const system = this.#system;
    this.#system = undefined;
    if (system) await this.clock.until(system.close());
  }

  /** Stops in order, unless it has crashed, and starts again on the same store. */
  async restart(change?: SystemOptions): Promise<System> {
    await this.stop();
    await settle();
    return this.start(change);
  }
}

const isScripted = (agent: object) => ["run", "command", "preset"].every((field) => !(field in agent));

function revocable(clock: Clock, crashed: AbortSignal): Clock {
  return {
    now: clock.now,
    setTimeout: (callback, ms) => clock.setTimeout(() => crashed.aborted || callback(), ms),
    clearTimeout: clock.clearTimeout,
    onWake: (callback) => clock.onWake((gap) => crashed.aborted || callback(gap)),
  };
}
