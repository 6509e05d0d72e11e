import type { LoanNote, LoanState } from "../../machines/agent/handover.js";
import type { PoolWait } from "../../machines/agent/port.js";
import type { AcpClient } from "./acp/client.js";
import type { AcpConversation } from "./acp/conversation.js";
import type { Launch } from "./launch.js";
import type { LoanNotes } from "./loan-notes.js";
import type { AgentProcess } from "./process.js";

/** What a loan is taken out for. */
export interface LoanPurpose {
  session: string;
  launch: Launch;
  /** The conversation to continue, and then the one that is open. */
  conversation?: string | undefined;
  keepAlive?: boolean | undefined;
  waiting?(wait: PoolWait | undefined): void;
  /** Runs once the loan has a process, and after each move. A discovery does all its work here, and opens nothing. */
  open(client: AcpClient, process: AgentProcess): Promise<AcpConversation | undefined>;
  /** Set by `open`, if the process can outlive the host. */
  noting?: { notes: LoanNotes; terms: Omit<LoanState, "conversation" | "state"> } | undefined;
  /** For a loan that an earlier host left. `isCurrent` is false if it was opened on other terms than today's. */
  earlier?: { note: LoanNote; isCurrent: boolean; ready(listen?: () => void): void } | undefined;
}
