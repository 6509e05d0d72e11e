import { setImmediate as tick } from "node:timers/promises";
import { concatMap, Subject } from "rxjs";
import type { Address, InboundMessage, Press } from "../../machines/chat/inbound.js";
import type { ControlSignal } from "../../machines/chat/port.js";
import type { Received } from "../../machines/chat/records.js";
import { addressOf, admits, joinIds, readPrefix } from "../../machines/chat/routing.js";
import { messageOf } from "../../machines/errors.js";
import { type InboxRow, inboxReads, inboxWrites, routeReads } from "../store/chat.js";
import { pendingEdits } from "../store/chat-edits.js";
import { outboxReads } from "../store/chat-outbox.js";
import { Scope } from "../supervisor/scope.js";
import { callAdapter } from "./call.js";
import type { PlatformContext } from "./context.js";
import { Edits } from "./edits.js";
import { Inbox, type Siblings } from "./inbox.js";
import { receiptPost, textPost } from "./posts.js";
import { Router } from "./routing.js";
import { intentOf } from "./stored-message.js";

const CHATS_PER_TICK = 4;
/** So many messages at once are a page of a backlog, and whatever follows soon may be its next page. */
const PAGE = { least: 10, nextWithin: 10_000 };

const keyOf = ({ chat, thread }: Address) => joinIds(chat, thread);

/** Reads a platform's stored messages, each once and in order, into their inboxes. A start reads them all. */
export class Inboxes {
  readonly #inboxes = new Map<string, Inbox>();
  readonly #reads = new Subject<void>();
  readonly #edits: Edits;
  #lastSeq = 0;
  /** The `seq` at which the latest backlog began, and until when its next page can be expected. */
  #backlog = { start: 0, endsAt: 0 };

  constructor(
    private readonly scope: Scope,
    private readonly platform: PlatformContext,
    private readonly siblings: Siblings,
  ) {
    this.#edits = new Edits(scope, platform, {
      find: (chat, id) => this.#loaded(chat).flatMap((inbox) => inbox.holding(id) ?? [])[0],
      read: () => this.read(),
    });
    scope.defer(() => Promise.all([...this.#inboxes.values()].map((each) => each.scope.close())));
    this.#reads.pipe(concatMap(() => this.#read())).subscribe({ error: scope.fail });
    this.read();
  }

  read(): void {
    this.#reads.next();
  }

  /** Tries again in these chats, or in all. */
  nudge(chats?: ReadonlySet<string>): void {
    for (const each of this.#inboxes.values()) if (chats?.has(each.address.chat) ?? true) each.changed();
  }

  /** Tries again everywhere, also where a `play` may have been missed and nothing waits. */
  async reconnected(): Promise<void> {
    const { name, adapter, core } = this.platform;
    this.nudge();
    if (!adapter.receipts) return;
    try {
      for (const address of await core.store.read(routeReads.held(name))) this.#open(address).changed();
    } catch (error) {
      this.scope.fail(error);
    }
  }

  async press(press: Press): Promise<void> {
    const { name, options, questions, adapter } = this.platform;
    const ids = { platform: name, chat: press.chat, sender: press.sender.id };
    const isAllowed = admits(options.allow, press.sender);
    if (!isAllowed) this.scope.log.warn(ids, "A button press was refused");
    const text = isAllowed ? await questions.press(press).catch(messageOf) : "You may not answer this.";
    await callAdapter(this.scope, (call) => adapter.answer?.(press, text, call)).catch((error) =>
      this.scope.log.warn({ ...ids, cause: messageOf(error) }, "A button press could not be answered"),
    );
  }

  bind({ mode, chat }: ControlSignal): (signal: AbortSignal) => Promise<void> {
    const bound = new Map(this.#loaded(chat).map((each) => [each, each.current]));
    return async (signal) => {
      const all = await this.#all(chat);
      const results = [];
      for (const each of all) {
        // They apply together, but begin a few at a time, so that an eviction is read in between.
        if (results.length > 0 && results.length % CHATS_PER_TICK === 0) await tick();
        const failure = (error: unknown) => [`In ${each.address.chat}: ${messageOf(error)}`];
        results.push(each.apply(mode, bound.get(each) ?? [], signal).then(() => [], failure));
      }
      const failures = (await Promise.all(results)).flat();
      if (failures.length > 0) throw new Error(failures.join(" "));
    };
  }

  /** Cancels the turns and leaves their messages unsettled, to run again unless the other client deals with them. */
  takenOver(): void {
    for (const message of this.#loaded(undefined).flatMap(({ sent }) => sent)) message.send({ type: "takenOver" });
  }

  async leave(chat: string): Promise<void> {
    await Promise.all((await this.#all(chat)).map((each) => each.leave()));
  }

  #loaded(chat: string | undefined): Inbox[] {
    return [...this.#inboxes.values()].filter(({ address }) => chat === undefined || address.chat === chat);
  }

  async #all(chat: string | undefined): Promise<Inbox[]> {
    const known = await this.platform.core.store.read(routeReads.addresses(this.platform.name, chat));
    for (const address of known) this.#open(address);
    return this.#loaded(chat);
  }

  async #read() {
    if (this.scope.signal.aborted) return;
    const { name, core } = this.platform;
    // First, so that the message of each edit is among the rows, if it is not known already.
    const edits = await core.store.read(pendingEdits(name));
    const rows = await core.store.read(inboxReads.open(name, this.#lastSeq));
    const now = this.scope.clock.now();
    const batchStart = now < this.#backlog.endsAt ? this.#backlog.start : this.#lastSeq + 1;
    if (rows.length >= PAGE.least) this.#backlog = { start: batchStart, endsAt: now + PAGE.nextWithin };
    for (const row of rows) {
      this.#lastSeq = row.seq;
      const inbox = row.damage === undefined && (await this.#inboxFor(row));
      if (inbox && row.damage === undefined)
        inbox.accept(await this.#asAnswer(await this.#withAddressee(row)), batchStart);
      else this.#discard(row).catch(this.scope.fail);
    }
    for (const edit of edits) this.#edits.take(edit);
  }

  /** An owner's `NAME:` addresses any open session. */
  async #withAddressee(record: Received): Promise<Received> {
    const { text, sender } = record.message;
    const router = new Router(this.platform, record.message, sender.id);
    return router.isOwner ? { ...record, addressee: await router.existing(readPrefix(text).typed) } : record;
  }

  /** A person's words in reply to an open question are the command `answer`. Any other message stays as it is. */
  async #asAnswer(record: Received): Promise<Received> {
    const { message } = record;
    const { command, session, text } = intentOf(this.platform, record);
    const isOnlyWords = text.trim() && !message.attachments?.length && !message.partial && !command && !session;
    const code =
      isOnlyWords && !record.sessionId && !message.sender.bot && (await this.platform.questions.codeFor(message));
    return code ? { ...record, message: { ...message, text: `/answer ${code} ${text}` } } : record;
  }

  /** Nothing if the message is not meant for the bot. */
  async #inboxFor({ message, sessionId }: Received): Promise<Inbox | undefined> {
    if (sessionId) return this.#open(message);
    // The allow list may have changed since the message was stored.
    if (!admits(this.platform.options.allow, message.sender)) return undefined;
    // A thread goes to the session of its root, which is not known while the root waits.
    const parent = message.thread ? this.#inboxes.get(keyOf({ chat: message.chat })) : undefined;
    if (message.thread && parent?.isWaiting(message.thread)) return parent;
    return message.direct || message.addressed || (await this.#continues(message)) ? this.#open(message) : undefined;
  }

  /** Whether a message in a group that does not mention the bot still carries on an exchange with it. */
  async #continues(message: InboundMessage): Promise<boolean> {
    const { name, core } = this.platform;
    const { chat, thread, replyTo, sender } = message;
    if (this.#inboxes.get(keyOf(message))?.gathering(sender.id)) return true;
    if (!replyTo) return false;
    if (replyTo === thread) {
      if (this.#inboxes.has(keyOf(message)) || (await core.store.read(routeReads.exists(name, message)))) return true;
    }
    if (thread && (await core.store.read(inboxReads.sessionOf(name, chat, replyTo)))) return true;
    return (await core.store.read(outboxReads.posted(name, chat, replyTo))) !== undefined;
  }

  #discard(row: InboxRow): Promise<void> {
    const { name, outbox, adapter } = this.platform;
    const { chat, id } = row.message;
    const posts = adapter.receipts ? [receiptPost(row, row.damage)] : [];
    if (row.damage !== undefined) {
      this.scope.log.error({ platform: name, chat, id, cause: row.damage }, "A stored message is damaged");
      const text = "⚠️ A stored message was damaged, and could not be answered. Please send it again.";
      posts.unshift(textPost(joinIds("damaged", row.bot, chat, id), { chat }, { text }));
    }
    return outbox.put(posts, inboxWrites.finish(name, row, this.scope.clock.now()));
  }

  #open(address: Address): Inbox {
    this.scope.signal.throwIfAborted();
    const key = keyOf(address);
    const known = this.#inboxes.get(key);
    if (known) return known;
    const scope = new Scope(this.scope.world, `${this.scope.path}/${key.replaceAll("/", "%2F")}`, (error) => {
      if (error) return this.scope.fail(error.cause);
      this.#inboxes.delete(key);
      void scope.close();
    });
    const inbox = new Inbox(scope, this.platform, this.siblings, addressOf(address));
    this.#inboxes.set(key, inbox);
    return inbox;
  }
}
