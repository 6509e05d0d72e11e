import { InProcessLoan } from "../../actors/agent/in-process.js";

/** What the simulated processes have seen. */
export const processes = {
  /** The latest request of each session, by the directory that stands for it. */
  requests: new Map(),
  /** The process that last opened each conversation. */
  holders: new Map<string, Connection>(),
  /** How often a conversation was closed in one process and loaded in another. */
  moves: 0,
  /** How often one was opened beside another. */
  shares: 0,
  violations: [] as string[],
};

/** Has the real pool serve an in-process agent from shared ACP processes, as it would serve any other. */
export const asSharedProcesses = (pool) => ({
  acquire(request, signal) {
    const cwd = `/simulated/${request.session}`;
    processes.requests.set(cwd, request);
    return pool.acquire({ ...request, cwd, agent: { command: "simulated", shared: true } }, signal);
  },
  discover: (...where) => pool.discover(...where),
  sessionsBehind: (pid) => pool.sessionsBehind(pid),
  holders: () => pool.holders(),
  resumeCommand: (...which) => pool.resumeCommand(...which),
  stop: () => pool.stop(),
});

const COMPLAINTS = {
  login_required: () => "Authentication required",
  quota_exhausted: ({ retryAfter }) => `Out of quota. Try again in ${retryAfter} ms`,
  agent_error: ({ message }) => message,
};

const OPTIONS = ["allow_once", "reject_once"].map((kind) => ({ kind, optionId: kind }));

/** Stands in for a process and its pipes, and speaks ACP for the in-process agent inside it. */
export class Connection {
  readonly tree = { tryMembers: () => [], busySince: () => [], end: async () => this.#die() };
  readonly exit = { code: 1, signal: null };
  readonly #loans = new Map<string, InProcessLoan>();
  readonly #death = new AbortController();
  #listener;
  #prompts = 0;

  async open(listener, onExit) {
    this.#listener = listener;
    this.#death.signal.addEventListener("abort", () => queueMicrotask(onExit));
  }

  async greet() {
    return { protocolVersion: 1, agentCapabilities: { loadSession: true, sessionCapabilities: { close: {} } } };
  }

  async request(method: string, { sessionId, cwd, prompt }) {
    this.#death.signal.throwIfAborted();
    if (method === "session/new" || method === "session/load") return this.#load(sessionId, cwd);
    if (method === "session/prompt") return this.#prompt(sessionId, prompt[0].text);
    if (method !== "session/close") return {};
    await this.#loans.get(sessionId)?.release();
    this.#loans.delete(sessionId);
    return {};
  }

  notify(_cancel, { sessionId }) {
    this.#loans.get(sessionId)?.cancel();
  }

  #load(conversation: string | undefined, cwd: string) {
    const listener = {
      output: ({ text }) =>
        this.#listener.update(sessionId, { sessionUpdate: "agent_message_chunk", content: { type: "text", text } }),
      ask: async ({ title }, signal) => {
        const question = { sessionId, toolCall: { toolCallId: title, title }, options: OPTIONS };
        return (await this.#listener.permission(question, signal)).outcome.optionId === "allow_once" ? "allow" : "deny";
      },
    };
    const request = processes.requests.get(cwd);
    const loan = new InProcessLoan(request.agent.run, { ...request, conversation, listener }, [], () => {});
    const sessionId = loan.conversation;
    const before = processes.holders.get(sessionId);
    if (before && before !== this && !before.#loans.has(sessionId)) processes.moves++;
    if (this.#loans.size > 0) processes.shares++;
    processes.holders.set(sessionId, this);
    this.#loans.set(sessionId, loan);
    return { sessionId };
  }

  async #prompt(sessionId: string, text: string) {
    if (processes.holders.get(sessionId) !== this) processes.violations.push(`${text} went to an outdated copy`);
    if (++this.#prompts > 1) processes.violations.push(`${text} ran beside another turn`);
    try {
      return await this.#loans.get(sessionId).prompt(text);
    } catch (error) {
      const message = COMPLAINTS[error.reason]?.(error);
      if (!message) this.#die();
      throw message ? Object.assign(new Error(message), { name: "RequestError", code: -32603 }) : error;
    } finally {
      this.#prompts--;
    }
  }

  closeInput() {
    this.#die();
  }

  async signal() {
    this.#die();
  }

  diagnostics() {
    return "";
  }

  forgetDiagnostics() {}
  async close() {}

  #die() {
    this.#death.abort();
    for (const loan of this.#loans.values()) void loan.discard();
  }
}
