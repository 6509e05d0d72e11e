import type { AgentContext, ClientCapabilities, NewSessionRequest } from "@agentclientprotocol/sdk";
import type { SessionStatus } from "../../machines/session/status.js";
import { CliError } from "../cli/failure.js";
import { Drafts } from "./drafts.js";
import { Editor } from "./editor.js";
import { type AcpFlags, countTurns, expectedChoices, listSessions, sessionForThread, statusOf } from "./sessions.js";
import { afterResponse, Thread } from "./thread.js";

/** How many turns a load shows. An editor renders all that it is given. */
const HISTORY = 200;

/** The sessions that one editor has open, by its id for them. */
export class Threads {
  capabilities: ClientCapabilities = {};
  readonly #open = new Map<string, Thread>();
  readonly #drafts = new Drafts();

  constructor(private readonly flags: AcpFlags) {}

  async create(client: AgentContext, { cwd, mcpServers }: NewSessionRequest) {
    const status = await sessionForThread(this.flags, cwd);
    if (this.flags.session === undefined) this.#drafts.add(status);
    await this.#drafts.closeAbandoned();
    const opened = await this.#attach(client, status.id, status, 0);
    if (mcpServers.length > 0) {
      const names = mcpServers.map(({ name }) => name).join(", ");
      const why = `A session outlives the editor, so it does not use the editor's MCP servers (${names}). Set those that it needs on the agent, in holdfast.toml.`;
      void afterResponse().then(() => this.#open.get(status.id)?.editor.tell(why));
    }
    return { sessionId: status.id, ...opened };
  }

  /** `sessionId` may also be a session's name. */
  async reopen(client: AgentContext, sessionId: string, { withHistory }: { withHistory: boolean }) {
    const status = await statusOf(sessionId);
    // A closed session can still be read. An editor begins a new thread in place of one that is not found.
    if (status.state === "closed" && (!withHistory || (await countTurns(status.id, 1)) === 0))
      throw new CliError("not_found", `The session ${status.name} is closed.`);
    this.#drafts.keep(status.id);
    return this.#attach(client, sessionId, status, withHistory ? HISTORY : 0);
  }

  async list(cwd: string | null | undefined) {
    return { sessions: await listSessions(this.flags, cwd, (found) => this.#drafts.has(found)) };
  }

  /** The thread in which the person does something. */
  use(sessionId: string): Thread {
    const thread = this.#open.get(sessionId);
    if (!thread) throw new CliError("not_found", `The session ${sessionId} is not open in this editor. Load it first.`);
    this.#drafts.keep(thread.id);
    return thread;
  }

  async cancel(sessionId: string): Promise<void> {
    await this.#open.get(sessionId)?.cancel();
  }

  async leave(sessionId: string): Promise<void> {
    const thread = this.#open.get(sessionId);
    if (!thread) return;
    this.#open.delete(sessionId);
    await thread.leave();
    this.#drafts.release(thread.id);
    await this.#drafts.closeAbandoned();
  }

  async leaveAll(): Promise<void> {
    await Promise.all([...this.#open.keys()].map((sessionId) => this.leave(sessionId)));
  }

  async #attach(client: AgentContext, sessionId: string, status: SessionStatus, history: number) {
    const editor = new Editor(client, this.capabilities, sessionId);
    const thread = new Thread(editor, status.id, await expectedChoices(status));
    const replaced = this.#open.get(sessionId);
    this.#open.set(sessionId, thread);
    await replaced?.leave();
    const opened = thread.options.describe(status);
    try {
      if (history > 0 && (await countTurns(status.id, history + 1)) > history)
        await editor.tell(
          `These are the newest ${history} turns. \`holdfast log ${status.name}\` has the earlier ones.`,
        );
      await thread.follow(history);
    } catch (error) {
      await this.leave(sessionId);
      throw error;
    }
    return opened;
  }
}
