import type { AcpConversation } from "./acp/conversation.js";
import { BackgroundWork } from "./background-work.js";
import { ConversationProcesses } from "./conversation-processes.js";
import type { AgentProcess, ProcessLoan } from "./process.js";

/** An agent that cannot close conversations keeps each in memory, so its process is replaced after this many. */
const MOST_UNRELEASED = 64;

/** A loan's conversation with what it runs in one process, and the ways to leave that process to the other sessions. */
export class HeldConversation {
  readonly processes: ConversationProcesses;
  readonly work: BackgroundWork;
  /** Resolves once the agent has answered the latest prompt. Never rejects. */
  answered: Promise<unknown> | undefined;
  /** `end` has been called on a running prompt. If that fails, the process has to end, although the prompt may have. */
  wasPrompting = false;

  constructor(
    readonly process: AgentProcess,
    readonly conversation: AcpConversation,
    loan: ProcessLoan,
    toolSilence: number,
  ) {
    this.processes = new ConversationProcesses(process, loan);
    this.work = new BackgroundWork(process, this.processes, conversation.translator, toolSilence);
  }

  /** For a conversation that runs no prompt. */
  async close(): Promise<void> {
    const { process, processes, work } = this;
    process.unreleased.add(this.conversation.id);
    const hasWork = await work.look();
    // Nothing outlives its session, and without marks only the end of the process is sure to end background work.
    if (hasWork && !processes.hasOwnProcess) process.send({ type: "drain" });
    await (hasWork && processes.hasOwnProcess ? this.end() : this.#askToClose());
  }

  /** Ends the conversation's prompt and commands. Rejects, or never resolves, if only the end of the process would. */
  async end(): Promise<void> {
    const { process, conversation, processes, work } = this;
    process.unreleased.add(conversation.id);
    // An agent that has ignored a cancel gets no further turns.
    if (!processes.hasOwnProcess) process.send({ type: "drain" });
    this.wasPrompting ||= conversation.isPrompting;
    const endCommands = async () => {
      const commands = await work.commands();
      return commands && (await processes.end(commands.own)) ? commands.unclear : undefined;
    };
    // A command may be what keeps the agent from answering, and the agent may start another until it has.
    await Promise.all([endCommands(), this.#askToClose(), this.answered]);
    const unclear = await endCommands();
    if (unclear?.length === 0) return;
    // A command that a person has stopped must not run on. Anything else ends with the process, after its turns.
    if (this.wasPrompting && conversation.translator.usedTools) throw new Error("Its commands may still run.");
    process.send({ type: "drain" });
  }

  async #askToClose() {
    const { process } = this;
    const sessionId = this.conversation.id;
    const client = await process.connected();
    if (process.canClose) {
      await client.request("session/close", { sessionId });
      process.unreleased.delete(sessionId);
    } else if (process.unreleased.size >= MOST_UNRELEASED) process.send({ type: "drain" });
  }
}
