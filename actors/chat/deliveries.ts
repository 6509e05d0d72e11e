import type { Address } from "../../machines/chat/inbound.js";
import type { WaitingMessage } from "../../machines/chat/status.js";
import { Sequences } from "../sequence.js";
import { pauseReads } from "../store/chat.js";
import { outboxReads } from "../store/chat-outbox.js";
import type { Scope } from "../supervisor/scope.js";
import { callAdapter, classify } from "./call.js";
import type { PlatformContext } from "./context.js";
import { ChatDelivery, type Preview } from "./delivery.js";
import { Pace } from "./pace.js";

/** How long a shutdown goes on delivering. */
export const FLUSH = 1500;

/** Empties a platform's outbox: each chat in order, and no chat behind another. */
export class Deliveries {
  readonly #order = new Sequences();
  /** By chat. A delivery that the shutdown cut short stays, so that nothing overtakes its message. */
  readonly #current = new Map<string, ChatDelivery>();
  readonly #tasks = new Set<Promise<void>>();
  #closesAt: number | undefined;

  private constructor(
    private readonly scope: Scope,
    private readonly platform: PlatformContext,
    private readonly pace: Pace,
  ) {}

  static async start(scope: Scope, platform: PlatformContext): Promise<Deliveries> {
    const pauses = new Map(await platform.core.store.read(pauseReads.of(platform.name)));
    const deliveries = new Deliveries(scope, platform, new Pace(scope.clock, platform, pauses));
    const subscription = platform.outbox.added.subscribe((chat) => void deliveries.#drain(chat));
    scope.defer(() => subscription.unsubscribe());
    for (const chat of await platform.outbox.waitingChats()) void deliveries.#drain(chat);
    return deliveries;
  }

  /** Edits a delivered message, within the platform's budget for previews, once nothing durable is waiting. */
  async preview(preview: Preview): Promise<void> {
    await this.scope.sleep(this.pace.reserve("previews"), preview.signal);
    if (!preview.signal.aborted) await this.#drain(preview.to.chat, preview);
  }

  /** Best effort, and never during a rate limit's pause. */
  showWorking(to: Address, working: boolean): void {
    const { adapter, name, core } = this.platform;
    if (!adapter.working || this.pace.pauseLeft(to.chat) > 0) return;
    callAdapter(this.scope, (call) => adapter.working?.(to, working, call)).catch((error) => {
      const { message, advice } = classify(error);
      this.scope.log.debug({ platform: name, chat: to.chat, cause: message }, "No working indicator");
      // A lesser limit is the indicator's own, and no reason to hold back messages.
      if (advice.global) core.store.commit(...this.pace.beginPause(to.chat, advice)).catch(this.scope.fail);
    });
  }

  /** A message that failed, with its next try. That the platform has stopped its chat is no failure. */
  explain(message: WaitingMessage): WaitingMessage {
    const delivery = this.#current.get(message.chat);
    if (!message.error || !delivery) return message;
    return delivery.isHeld ? { ...message, error: undefined } : { ...message, retryAt: delivery.retryAt };
  }

  /** Tries again now in one chat or in all, unless the platform demanded a pause. */
  nudge(chat?: string): void {
    for (const delivery of chat ? [this.#current.get(chat)] : this.#current.values()) delivery?.nudge();
  }

  /** Lets calls under way finish, so that a shutdown leaves no send uncertain. */
  async stop(): Promise<void> {
    await this.platform.outbox.settled();
    this.#closesAt = this.scope.clock.now() + FLUSH;
    for (const delivery of this.#current.values()) delivery.closeBy(this.#closesAt);
    await Promise.all(this.#tasks);
  }

  async #drain(chat: string, preview?: Preview) {
    if (this.#closesAt !== undefined) return;
    const { name, core } = this.platform;
    const mayGoOn = () => !this.scope.signal.aborted && !this.#current.has(chat);
    const task = this.#order.run(chat, async () => {
      while (mayGoOn() && (await core.store.read(outboxReads.head(name, chat)))) await this.#deliver(chat);
      if (mayGoOn() && preview) await this.#deliver(chat, preview);
    });
    const safe = task.catch(this.scope.fail);
    this.#tasks.add(safe);
    await safe;
    this.#tasks.delete(safe);
  }

  async #deliver(chat: string, preview?: Preview) {
    const delivery = new ChatDelivery(this.scope, this.platform, this.pace, chat, preview);
    this.#current.set(chat, delivery);
    if (this.#closesAt !== undefined) delivery.closeBy(this.#closesAt);
    if (await delivery.ended()) this.#current.delete(chat);
  }
}
