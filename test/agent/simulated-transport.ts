import { Readable, Writable } from "node:stream";
import { SimulatedClock } from "holdfast/testing";
import { startPool } from "../../actors/agent/pool.js";
import { silentLogger } from "../../actors/observe/log.js";
import { Secrets } from "../../actors/secrets.js";
import { Scope } from "../../actors/supervisor/scope.js";
import { CoreOptions } from "../../machines/options.js";

export const greeting = (sessionCapabilities: object = { close: {} }) => ({
  protocolVersion: 1,
  agentCapabilities: { loadSession: true, sessionCapabilities },
});

/** An agent process that is only streams. `serve` answers each request, or throws `{ code, message, data }`. */
export class SimulatedTransport {
  readonly pid = 10;
  readonly exit = { code: null, signal: null };
  /** The rows of the processes that it has started. */
  readonly started = [];
  readonly tree = { scan: async () => this.started, signal: (name) => this.signal(name), end: async () => this.die() };
  readonly #output = new Readable({ read() {} });
  readonly errors = new Readable({ read() {} });
  readonly #answers = [];
  #onExit = () => {};

  constructor(public serve = (_method: string, _params): unknown => {}) {}

  async open(onExit) {
    this.#onExit = onExit;
    const write = (line, _, done) => void this.#receive(JSON.parse(line), done());
    return {
      input: new Writable({ write, final: () => this.endOfInput() }),
      output: this.#output,
      errors: this.errors,
    };
  }

  update(sessionId: string, update: object) {
    this.#send({ method: "session/update", params: { sessionId, update } });
  }

  ask(params: object) {
    return new Promise((resolve) =>
      this.#send({ id: this.#answers.push(resolve) - 1, method: "session/request_permission", params }),
    );
  }

  endOfInput() {
    this.die();
  }

  async signal(_name: string) {
    this.die();
  }

  die() {
    this.exit.code = 1;
    queueMicrotask(this.#onExit);
  }

  async close() {}

  #send(message: object) {
    if (this.exit.code === null) this.#output.push(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  async #receive({ id, method, params, result }) {
    if (!method) return this.#answers[id](result);
    try {
      const result = (await this.serve(method, params)) ?? (method === "initialize" ? greeting() : {});
      if (id !== undefined) this.#send({ id, result });
    } catch ({ code = -32603, message, data }) {
      this.#send({ id, error: { code, message, data } });
    }
  }
}

/** The real pool on such processes. */
export async function simulatedPool(
  transport,
  { options = {}, onFailure = () => {}, measure = async (trees) => trees.map(() => 0), ...world } = {},
) {
  const parsed = CoreOptions.parse(options);
  const scope = new Scope(
    { clock: new SimulatedClock(), random: () => 0, log: silentLogger, ...world },
    "pool",
    onFailure,
  );
  const deps = {
    options: () => parsed,
    secrets: new Secrets(),
    stateDir: "/state",
    owner: "test",
    epoch: 1,
    transport,
    measure,
  };
  return { scope, clock: scope.world.clock, pool: await startPool(scope, deps) };
}
