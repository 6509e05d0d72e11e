/** What the simulated processes of one run share. The test sets it before each run. */
export const machine = {
  clock: undefined,
  random: Math.random,
  /** Whether the agent offers `session/close`. */
  closes: true,
  live: new Set<Connection>(),
  /** How many prompts each conversation has had, as on the agent's disk. */
  lengths: new Map<string, number>(),
  violations: [] as string[],
};

const delay = (most: number) => new Promise((resolve) => machine.clock.setTimeout(resolve, machine.random() * most));
const happens = (chance: number) => machine.random() < chance;
const never = () => new Promise(() => {});
const complaint = (message: string) => Object.assign(new Error(message), { name: "RequestError", code: -32603 });

/** Stands in for an agent's process and pipes. It is slow, fails, hangs and crashes at random. */
export class Connection {
  readonly tree = { tryMembers: () => [], busySince: () => [], end: async () => void this.#die() };
  readonly exit = { code: 1, signal: null };
  /** Its own copy of each conversation that it has open. */
  readonly held = new Map<string, number>();
  readonly prompting = new Set<string>();
  #onExit = () => {};
  #break = (_: Error) => {};
  readonly #broken = new Promise((_, reject) => (this.#break = reject));
  #crashed = false;

  async open(_listener, onExit) {
    this.#broken.catch(() => {});
    this.#onExit = onExit;
    machine.live.add(this);
  }

  async greet() {
    await this.request("initialize", {});
    const sessionCapabilities = machine.closes ? { close: {} } : {};
    return { protocolVersion: 1, agentCapabilities: { loadSession: true, sessionCapabilities } };
  }

  request(method: string, params) {
    return Promise.race([this.#broken, this.#serve(method, params)]);
  }

  async #serve(method: string, { sessionId = `conversation-${machine.lengths.size}`, prompt }) {
    if (method === "session/new") machine.lengths.set(sessionId, 0);
    if (method === "session/prompt") return this.#prompt(sessionId, prompt[0].text);
    await delay(500);
    if (happens(0.02)) this.crash();
    if (happens(0.02)) await never();
    if (happens(0.02)) throw complaint("Busy");
    if (method === "session/close") this.held.delete(sessionId);
    else if (method !== "initialize" && !this.held.has(sessionId))
      this.held.set(sessionId, machine.lengths.get(sessionId));
    return { sessionId };
  }

  async #prompt(sessionId: string, text: string) {
    if (!machine.live.has(this)) await never();
    const length = machine.lengths.get(sessionId);
    if (this.held.get(sessionId) !== length) machine.violations.push("A prompt went to an outdated copy.");
    if ([...machine.live].some(({ prompting }) => prompting.has(sessionId))) {
      machine.violations.push("A conversation ran two prompts at once.");
    }
    for (const copy of [machine.lengths, this.held]) copy.set(sessionId, length + 1);
    this.prompting.add(sessionId);
    await (text === "stubborn" ? never() : delay(3000));
    this.prompting.delete(sessionId);
    return { stopReason: "end_turn" };
  }

  crash() {
    this.#crashed = true;
    this.#die();
  }

  diagnostics() {
    return this.#crashed ? "crashed" : "";
  }

  closeInput() {
    if (!happens(0.1)) void delay(200).then(() => this.#die());
  }

  async signal(name: string) {
    if (name === "SIGTERM" && machine.live.has(this) && happens(0.2)) await never();
    await delay(50);
    this.#die();
  }

  forgetDiagnostics() {}
  notify() {}
  async close() {}

  #die() {
    if (!machine.live.delete(this)) return;
    this.#break(new Error("ACP connection closed"));
    this.#onExit();
  }
}
