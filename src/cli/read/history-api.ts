import type { TurnEntry, TurnsOptions } from "../../../actors/session/api.js";
import type { SessionSummary, SessionView } from "../../../machines/session/status.js";

/** What `list` and `log` read. Turns come with their answers and their work, and with what was said unprompted. */
export interface History {
  sessions(all?: boolean): Promise<SessionSummary[]>;
  /** By name or id. Fails with `not_found`. */
  session(name: string): Promise<SessionView>;
  turns(session: string, page: Pick<TurnsOptions, "after" | "before" | "newest" | "limit">): Promise<TurnEntry[]>;
  turn(session: string, id: string): Promise<TurnEntry>;
}
