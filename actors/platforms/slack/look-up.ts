import type { InboundMessage } from "../../../machines/chat/port.js";
import { nameOf, Profile, readRoot } from "../../../machines/platforms/slack/inbound.js";
import { unlessRejected } from "../common/http.js";
import type { Web } from "./web.js";

const NAMES_KEPT = 1000;

/** Fetches what Slack's events leave out: people's names, and the message that a thread hangs from. */
export class LookUp {
  readonly #names = new Map<string, string>();

  constructor(private readonly web: Web) {}

  async of({ chat, thread, sender }: InboundMessage, signal: AbortSignal) {
    const name = sender.name ?? (await this.#name(sender.id, signal));
    return { sender: { ...sender, name }, quoted: thread ? await this.#root(chat, thread, signal) : undefined };
  }

  async #root(channel: string, ts: string, signal: AbortSignal) {
    const thread = await this.web
      .call(signal, (api) => api.conversations.replies({ channel, ts, limit: 1 }))
      .catch(unlessRejected);
    const root = readRoot(thread?.messages?.find((message) => message.ts === ts));
    if (!root?.unnamed) return root?.quoted;
    return { ...root.quoted, author: (await this.#name(root.unnamed, signal)) ?? root.unnamed };
  }

  /** An id does instead, so no failure here costs the quote. */
  async #name(user: string, signal: AbortSignal): Promise<string | undefined> {
    if (this.#names.has(user)) return this.#names.get(user);
    const answer = await this.web.call(signal, (api) => api.users.info({ user })).catch(() => undefined);
    const name = nameOf(Profile.parse({ name: answer?.user?.name, ...answer?.user?.profile }));
    if (this.#names.size >= NAMES_KEPT) this.#names.clear();
    if (name) this.#names.set(user, name);
    return name;
  }
}
