import type { Handover, PromptResult } from "../../machines/agent/port.js";
import type { HeldConversation } from "./held-conversation.js";
import type { LoanPurpose } from "./loan-purpose.js";

/** Starts a loan's note, and takes up what an earlier host's note says. Nothing, unless the process can outlive the host. */
export function beginHandover(
  { noting, earlier }: LoanPurpose,
  { conversation, work, processes }: HeldConversation,
  canLeave: () => boolean,
  runTurn: (run: () => Promise<PromptResult>) => Promise<PromptResult>,
): Handover | undefined {
  if (!noting) return undefined;
  const { notes, terms } = noting;
  const { hasOwnProcess } = processes;
  notes.begin(() => ({
    ...terms,
    hasOwnProcess,
    conversation: conversation.id,
    state: conversation.state,
    workSince: work.since,
  }));
  conversation.onPrompt = (request, wasCommand) => notes.beginPrompt(request, wasCommand);
  conversation.onTelling = () => notes.beginTelling();
  const listen = () => earlier?.ready(() => conversation.listen());
  const sent = earlier?.note.prompt;
  if (!sent) listen();
  return {
    keep: (fact) => notes.keep(fact),
    leave: () => canLeave() && notes.leave(conversation.isPrompting),
    resume() {
      if (!sent) throw new Error("The loan has no prompt of an earlier host.");
      const result = runTurn(() => conversation.resume(sent, earlier.note.told));
      listen();
      return result;
    },
  };
}
