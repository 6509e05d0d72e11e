import { Subject } from "rxjs";
import type { Payload } from "../../machines/chat/records.js";
import type { OutboxStatus } from "../../machines/chat/status.js";
import type { Clock } from "../clock.js";
import type { Secrets } from "../secrets.js";
import { outboxReads, outboxWrites, type Post, type Reserved } from "../store/chat-outbox.js";
import type { Store, Write } from "../store/store.js";
import type { Delivery } from "./api.js";

/** A platform's durable queue of what is to be said. It takes posts whether or not the platform is up. */
export class Outbox {
  /** The chats that have something new. */
  readonly added = new Subject<string>();
  /** The keys that were given up. */
  readonly givenUp = new Subject<string>();
  #seq: number;
  #latest: Promise<void> | undefined;

  constructor(
    readonly platform: string,
    private readonly store: Store,
    private readonly secrets: Secrets,
    private readonly clock: Clock,
    /** The highest number among the rows that earlier hosts left unfinished. */
    readonly inherited: number,
  ) {
    this.#seq = inherited;
  }

  /** Orders the unfinished rows of the inbox and the outbox. */
  nextSeq(): number {
    return ++this.#seq;
  }

  /** Stores the posts and `alongside` together. */
  async put(posts: readonly Post[], ...alongside: Write[]): Promise<void> {
    await this.#commit([...this.writesFor(posts), ...alongside], posts);
  }

  /** Resolves once all that was put in so far is stored and announced. */
  async settled(): Promise<void> {
    await this.#latest?.catch(() => {});
  }

  /** For a caller that commits them itself, and then tells `added`. */
  writesFor(posts: readonly Post[]): Write[] {
    return posts.map((post) =>
      outboxWrites.add(
        this.platform,
        this.nextSeq(),
        { ...post, payload: this.#masked(post.payload) },
        this.clock.now(),
      ),
    );
  }

  /** Lets a reserved post go, with its final words. */
  async release(key: string, chat: string, payload?: Payload): Promise<void> {
    await this.#commit([outboxWrites.release(this.platform, key, payload && this.#masked(payload))], [{ chat }]);
  }

  /** What earlier starts reserved and did not release. */
  leftReserved(): Promise<Reserved[]> {
    return this.store.read(outboxReads.reserved(this.platform, this.inherited));
  }

  waitingChats(): Promise<string[]> {
    return this.store.read(outboxReads.waitingChats(this.platform));
  }

  async delivery(key: string): Promise<Delivery | undefined> {
    const parts = await this.store.read(outboxReads.parts(this.platform, key));
    for (const state of ["failed", "pending"] as const) {
      const found = parts.find((part) => part.state === state);
      if (found) return { state, error: found.error };
    }
    return parts.length > 0 ? { state: "delivered" } : undefined;
  }

  /** Whether the message `id` is a part of what was put in under `key`. */
  async wasPostedAs(key: string, id: string): Promise<boolean> {
    return (await this.store.read(outboxReads.parts(this.platform, key))).some((part) => part.message === id);
  }

  async status(): Promise<OutboxStatus> {
    const counts = await this.store.read(outboxReads.counts(this.platform));
    const failures = await this.store.read(outboxReads.failures(this.platform));
    return { ...counts, failures, waiting: await this.store.read(outboxReads.waiting(this.platform)) };
  }

  /** Only the words: the rest says where it goes and what it answers. */
  #masked(payload: Payload): Payload {
    const { secrets } = this;
    if (payload.kind === "file") return payload;
    if (payload.kind === "receipt") return { ...payload, failure: payload.failure && secrets.mask(payload.failure) };
    const buttons = payload.buttons?.map((button) => ({ ...button, label: secrets.mask(button.label) }));
    return { ...payload, text: secrets.mask(payload.text), buttons };
  }

  #commit(writes: Write[], news: readonly { chat: string }[]) {
    this.#latest = this.store.commit(...writes).then(() => {
      for (const { chat } of news) this.added.next(chat);
    });
    return this.#latest;
  }
}
