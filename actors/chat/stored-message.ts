import { edited, holds } from "../../machines/chat/edits.js";
import type { Edit } from "../../machines/chat/inbound.js";
import type { Received } from "../../machines/chat/records.js";
import { addressOf, type Intent, joinIds, readIntent } from "../../machines/chat/routing.js";
import type { Clock } from "../clock.js";
import type { SessionHandle } from "../session/handle.js";
import { inboxWrites } from "../store/chat.js";
import type { Post } from "../store/chat-outbox.js";
import type { Write } from "../store/store.js";
import type { PlatformContext } from "./context.js";
import { keyOf, type Origin, type PostOptions, receiptPost, replyPost } from "./posts.js";

export const intentOf = ({ core }: PlatformContext, { message, addressee }: Received): Intent =>
  readIntent(message.text, [...new Set([...Object.keys(core.options().sessions), ...(addressee ? [addressee] : [])])]);

/** A message's row in the store, and the commits that change the row. */
export class StoredMessage {
  /** Known from before the platform is asked for a claim. */
  session: SessionHandle | undefined;
  intent: Intent;
  /** An edit has changed its command, or the session that it names, after a session was found for it. */
  isRedirected = false;
  /** Its session is beyond the reach of the chat's other senders. */
  isForOwners = false;
  readonly arrivedAt: number;
  /** The later pieces that are joined to this message. */
  protected readonly pieces: Received[] = [];
  /** These go into the message's next commit. */
  protected alongside: Write[] = [];

  constructor(
    private readonly clock: Clock,
    protected readonly platform: PlatformContext,
    readonly record: Received,
  ) {
    this.intent = intentOf(platform, record);
    this.arrivedAt = clock.now();
  }

  get turnId(): string {
    const id = keyOf(this.record, this.platform.name);
    return this.record.reruns > 0 ? `${id}#${this.record.reruns}` : id;
  }

  /** Whether that turn was prompted in the same chat, which therefore sees its answer. */
  sharesChatWith(turnId: string): boolean {
    return turnId.startsWith(`${joinIds(this.platform.name, this.record.bot, this.record.message.chat)}:`);
  }

  get origin(): Origin {
    const { bot, message } = this.record;
    const replyTo = { message: message.id, sender: message.sender.id };
    return { bot, to: addressOf(message), replyTo, sessionId: this.session?.id, isForOwners: this.isForOwners };
  }

  post(purpose: string, text: string, options?: PostOptions): Post {
    return replyPost(this.origin, purpose, text, options);
  }

  holds(id: string): boolean {
    return [this.record, ...this.pieces].some(({ message }) => holds(message, id));
  }

  /** Can be repeated. */
  revise(edit: Edit): void {
    const intent = intentOf(this.platform, { ...this.record, message: edited(this.record.message, edit.id, edit) });
    const isFixed = this.session !== undefined || this.record.sessionId !== undefined;
    this.isRedirected = isFixed && (intent.session !== this.intent.session || intent.command !== this.intent.command);
    if (this.isRedirected) return;
    for (const record of [this.record, ...this.pieces]) record.message = edited(record.message, edit.id, edit);
    this.intent = intent;
  }

  /** Stores what `revise` has changed, together with the end of the edit. */
  saveEdit(posts: Post[], finish: Write): Promise<void> {
    const { name, outbox } = this.platform;
    return outbox.put(
      posts,
      ...[this.record, ...this.pieces].map((record) => inboxWrites.update(name, record)),
      finish,
    );
  }

  /** Stores the message's session and joined text together with the posts. */
  save(posts: Post[] = []): Promise<void> {
    return this.#commit(posts, this.pieces, {}, inboxWrites.update(this.platform.name, this.record));
  }

  /** The last posts and the end of the message are one commit, so that neither can be lost or doubled. */
  finish(posts: Post[], receipt: { failure?: string | undefined } | undefined): Promise<void> {
    return this.#commit(posts, [this.record, ...this.pieces], receipt);
  }

  #commit(posts: Post[], ended: Received[], receipt: { failure?: string | undefined } | undefined, ...writes: Write[]) {
    const { name, outbox, adapter } = this.platform;
    const receipts = adapter.receipts && receipt ? ended.map((record) => receiptPost(record, receipt.failure)) : [];
    const ends = ended.map((record) => inboxWrites.finish(name, record, this.clock.now()));
    return outbox.put([...posts, ...receipts], ...writes, ...ends, ...this.alongside.splice(0));
  }
}
