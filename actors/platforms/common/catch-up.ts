import { type Edit, type Inbound, type InboundMessage, type Link, PlatformError } from "../../../machines/chat/port.js";
import { messageOf } from "../../../machines/errors.js";
import { advance, compareIds, Mark } from "../../../machines/platforms/mark.js";
import { backoffDelay } from "../../../machines/supervisor/backoff.js";
import { pause, within } from "./time.js";

const PREFIX = "chat:";
const CHATS_KEPT = 500;
const REQUEST_DEADLINE = 20_000;
const RETRIES = 3;
const BACKOFF = { initial: 1000, max: 10_000, jitter: 0, stable: 0 };

export interface Missed {
  /** In any order. */
  messages: InboundMessage[];
  /** There were more than one catch-up reads. */
  incomplete: boolean;
}

/** Makes one request, and waits out rate limits: starting the connection again would only meet them again. */
export type Ask = <Result>(request: (signal: AbortSignal) => Promise<Result>) => Promise<Result>;

export type ReadMissed = (chat: string, since: Mark, ask: Ask) => Promise<Missed>;

/**
 * Keeps a mark in each chat that has had dealings with the bot, and reads what came after it while the bot was away.
 * A live message waits for its own chat's backlog only, so the chat stays in order and its mark skips nothing.
 */
export class CatchUp {
  readonly #marks = new Map<string, Mark>();
  readonly #behind = new Map<string, { since: Mark; reading?: Promise<void> }>();

  constructor(
    private readonly link: Link,
    private readonly self: string,
    cursors: Record<string, string>,
    private readonly read: ReadMissed,
  ) {
    for (const [key, value] of Object.entries(cursors)) {
      if (key.startsWith(PREFIX)) this.#marks.set(key.slice(PREFIX.length), Mark.parse(JSON.parse(value)));
    }
  }

  /** Call it as soon as live messages flow, before the first is passed on. */
  async run(): Promise<void> {
    const newestFirst = this.marks();
    const stale = newestFirst.splice(CHATS_KEPT).map(([chat]) => chat);
    await Promise.all([stale.length > 0 && this.forget(stale), this.#readAll(newestFirst)]);
  }

  /** How far each chat has been read, the latest chat first. */
  marks(): [chat: string, mark: Mark][] {
    return [...this.#marks].sort(([, a], [, b]) => compareIds(b.id, a.id));
  }

  /** For a moment without a connection, in which a message is unlikely. No live message waits for this. */
  async reread(marks: [chat: string, since: Mark][]): Promise<void> {
    for (const [chat, since] of marks) await this.#readBacklog(chat, since);
  }

  /** Also reads groups that have no mark, where the platform says that something was written after `id`. */
  discover(chats: string[], id: string): Promise<void> {
    const unknown = chats.filter((chat) => !this.knows(chat) && !this.#behind.has(chat));
    return this.#readAll(unknown.map((chat) => [chat, { id, direct: false, threads: [] }]));
  }

  /** Resolves once the message is stored. */
  async receive(event: InboundMessage | Edit): Promise<void> {
    await this.#caughtUp(event.chat);
    await this.link.receive([event], event.type === "message" ? this.#advance(event.chat, [event]) : undefined);
  }

  forget(chats: string[], events: Inbound[] = []): Promise<void> {
    for (const chat of chats) this.#marks.delete(chat);
    return this.link.receive(events, Object.fromEntries(chats.map((chat) => [PREFIX + chat, null])));
  }

  knows(chat: string): boolean {
    return this.#marks.has(chat);
  }

  async #readAll(backlogs: (readonly [chat: string, since: Mark])[]) {
    for (const [chat, since] of backlogs) this.#behind.set(chat, { since });
    for (const [chat] of backlogs) await this.#caughtUp(chat);
  }

  #caughtUp(chat: string) {
    const backlog = this.#behind.get(chat);
    if (backlog) backlog.reading ??= this.#readBacklog(chat, backlog.since);
    return backlog?.reading;
  }

  async #readBacklog(chat: string, since: Mark) {
    let missed: Missed = { messages: [], incomplete: true };
    try {
      missed = await this.read(chat, since, (request) => this.#ask(request));
    } catch (error) {
      if (this.link.signal.aborted || !(error instanceof PlatformError) || error.kind === "final") throw error;
      if (!this.knows(chat)) return;
      this.link.log.warn({ chat, cause: messageOf(error) }, "Could not read what was missed");
      if (error.kind === "rejected") return this.forget([chat]);
    }
    const messages = missed.messages.filter(({ id }) => compareIds(id, since.id) > 0);
    messages.sort((a, b) => compareIds(a.id, b.id));
    const cursors = this.#advance(chat, messages);
    if (!this.knows(chat)) return;
    const gap = missed.incomplete ? [{ type: "gap", chat, id: since.id } as const] : [];
    if (gap.length + messages.length > 0) await this.link.receive([...gap, ...messages], cursors);
  }

  async #ask<Result>(request: (signal: AbortSignal) => Promise<Result>, failures = 0): Promise<Result> {
    try {
      return await within(this.link, REQUEST_DEADLINE, request);
    } catch (error) {
      if (!(error instanceof PlatformError) || !["passing", "uncertain"].includes(error.kind)) throw error;
      if (failures >= RETRIES) throw error;
      await pause(this.link, backoffDelay(BACKOFF, failures + 1, 0, error.advice.retryAfter));
      return this.#ask(request, failures + 1);
    }
  }

  #advance(chat: string, messages: InboundMessage[]) {
    const before = this.#marks.get(chat);
    const concernsUs = messages.some(({ direct, addressed, sender }) => direct || addressed || sender.id === this.self);
    if (!before && !concernsUs) return undefined;
    const mark = messages.reduce(advance, before);
    if (!mark) return undefined;
    this.#marks.set(chat, mark);
    return { [PREFIX + chat]: JSON.stringify(mark) };
  }
}
