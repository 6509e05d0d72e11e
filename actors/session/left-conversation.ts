import type { AgentOptions } from "../../machines/agent/options.js";
import { presetOf } from "../../machines/agent/presets/index.js";
import type { SessionRecord } from "../../machines/session/records.js";
import { sessionReads } from "../store/sessions.js";
import type { Store } from "../store/store.js";

/** Whether the session has moved to another directory, and its agent would go on working in the old one. */
export async function hasLeftConversation(store: Store, record: SessionRecord, agent: AgentOptions): Promise<boolean> {
  if (!record.conversation || !presetOf(agent).keepsDirectory) return false;
  const directory = await store.read(sessionReads.directoryOf(record.id, record.conversation));
  return directory !== undefined && directory !== record.cwd;
}
