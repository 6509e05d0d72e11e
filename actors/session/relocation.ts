import type { AgentOptions } from "../../machines/agent/options.js";
import { presetOf } from "../../machines/agent/presets/index.js";
import type { SharedOptions } from "../../machines/chat/options.js";
import { relocatedText } from "../../machines/chat/wording.js";
import { routeReads } from "../store/chat.js";
import { outboxWrites } from "../store/chat-outbox.js";
import { sessionWrites } from "../store/sessions.js";
import type { Store } from "../store/store.js";
import type { Scope } from "../supervisor/scope.js";
import { defaultDirectory, isUnfitDefault } from "./default-directory.js";

interface Site {
  stateDir: string;
  /** This node, in a cluster. */
  home: string | undefined;
  platforms: Record<string, SharedOptions>;
  agents: Record<string, AgentOptions>;
}

/**
 * Gives the default directory to each chat's session that got the root or the state directory from a platform
 * without `cwd`, and tells the chat. Call it before any session wakes, so that no queued prompt runs there.
 */
export async function relocateChats({ log, clock }: Scope, store: Store, site: Site): Promise<void> {
  const { stateDir, home, platforms, agents } = site;
  for (const { platform, address, session } of await store.read(routeReads.workingIn(stateDir))) {
    const { record, cwd: from } = session;
    if (!record || session.home !== home || platforms[platform]?.cwd || !isUnfitDefault(from, stateDir)) continue;
    const cwd = defaultDirectory(stateDir, `platforms.${platform}.cwd`);
    const conversation = presetOf(agents[record.agent] ?? {}).keepsDirectory ? undefined : record.conversation;
    const text = relocatedText(from, cwd, conversation !== record.conversation);
    const payload = { kind: "text", thread: address.thread, text, silent: true } as const;
    const notice = { key: `relocated:${record.id}`, chat: address.chat, payload, sessionId: record.id };
    await store.commit(
      ...sessionWrites.update({ ...record, cwd, conversation }),
      outboxWrites.add(platform, 0, notice, clock.now()),
    );
    log.warn({ session: record.name, from, cwd }, `A chat's session was moved, as platforms.${platform} has no cwd`);
  }
}
