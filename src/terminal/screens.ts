import { isAbsent } from "../cli/send/reconnect.js";
import type { Display } from "./display.js";
import type { SessionList } from "./session-list.js";
import type { ListedSession } from "./session-rows.js";
import { red } from "./style.js";
import { oneLine } from "./text.js";

/** What the two screens share, and the ways from one to the other. */
export interface Screens {
  readonly display: Display;
  readonly list: SessionList;
  /** By session id: what was typed and not sent. */
  readonly drafts: Map<string, { name: string; text: string }>;
  showChat(session: ListedSession): void;
  showDashboard(selected?: string): void;
  /** From a chat: back to the dashboard if the person came from there, else out. */
  leaveChat(session: ListedSession): void;
  /** Leaving waits for this request, so that nothing typed is lost. It must not reject. */
  track(request: Promise<unknown>): void;
  quit(): void;
}

export function problemText(problem: Error): string {
  const isGone = isAbsent(problem);
  return red(isGone ? "! Waiting for the daemon. `holdfast serve` starts one." : `! ${oneLine(problem.message)}`);
}
