import { InProcessLoan } from "../../actors/agent/in-process.js";
import { SimulatedTransport } from "../agent/simulated-transport.js";

/** What the simulated processes have seen. */
export const processes = {
  /** The latest request of each session, by the directory that stands for it. */
  requests: new Map(),
  /** The process that last opened each conversation. */
  holders: new Map<string, PooledAgent>(),
  /** How often a conversation was closed in one process and loaded in another. */
  moves: 0,
  /** How often one was opened beside another. */
  shares: 0,
  violations: [] as string[],
};

/** Has the real pool serve an in-process agent from shared ACP processes, as it would serve any other. */
export function asSharedProcesses(pool) {
  const acquire = pool.acquire.bind(pool);
  pool.acquire = (request, signal) => {
    const cwd = `/simulated/${request.session}`;
    processes.requests.set(cwd, request);
    return acquire({ ...request, cwd, agent: { command: "simulated", shared: true } }, signal);
  };
  return pool;
}

const COMPLAINTS = {
  login_required: () => "Authentication required",
  quota_exhausted: ({ retryAfter }) => `Out of quota. Try again in ${retryAfter} ms`,
  agent_error: ({ message }) => message,
};

const OPTIONS = ["allow_once", "reject_once"].map((kind) => ({ kind, optionId: kind }));

/** Speaks ACP for the in-process agent inside it. */
export class PooledAgent extends SimulatedTransport {
  readonly #loans = new Map<string, InProcessLoan>();
  #prompts = 0;

  serve = async (method: string, { sessionId, cwd, prompt }) => {
    if (this.exit.code !== null) return;
    if (method === "session/new" || method === "session/load") return this.#load(sessionId, cwd);
    if (method === "session/prompt") return this.#prompt(sessionId, prompt[0].text);
    if (method === "session/cancel") return this.#loans.get(sessionId)?.cancel();
    if (method !== "session/close") return;
    await this.#loans.get(sessionId)?.release();
    this.#loans.delete(sessionId);
  };

  #load(conversation: string | undefined, cwd: string) {
    const listener = {
      output: ({ text }) =>
        text && this.update(sessionId, { sessionUpdate: "agent_message_chunk", content: { type: "text", text } }),
      ask: async ({ title }) => {
        const { outcome } = await this.ask({ sessionId, toolCall: { toolCallId: title, title }, options: OPTIONS });
        return { answer: outcome.optionId === "allow_once" ? "allowed" : "denied" };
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
      if (!message) this.die();
      throw { message };
    } finally {
      this.#prompts--;
    }
  }

  die() {
    super.die();
    for (const loan of this.#loans.values()) void loan.discard();
  }
}
