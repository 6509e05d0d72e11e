import type { Press } from "../../machines/chat/inbound.js";
import { CONNECT_DEADLINE, DISCONNECT_DEADLINE } from "../../machines/chat/poller.js";
import type { ControlSignal } from "../../machines/chat/port.js";
import type { RefusedSender } from "../../machines/chat/status.js";
import type { Child } from "../supervisor/child.js";
import type { Scope } from "../supervisor/scope.js";
import { Supervisor } from "../supervisor/supervisor.js";
import type { PlatformContext } from "./context.js";
import { Deliveries, FLUSH } from "./deliveries.js";
import { Inboxes } from "./inboxes.js";
import { Poller, type Recipient } from "./poller.js";

const ROUTINE = { most: 3, within: 30_000 };
const REMEMBERED_REFUSALS = 5;

/** A running platform. Its outbox, inbox and poller meet only in the store, so each restarts by itself. */
export class Platform implements Recipient {
  readonly signalIds = new Set<string>();
  readonly poller: Child<Poller>;
  readonly deliveries: Child<Deliveries>;
  bot: string | undefined;
  refusedSenders: RefusedSender[] | undefined;
  /** When the poller last changed state. */
  since: number;
  readonly #supervisor: Supervisor;
  readonly #inbox: Child<Inboxes>;
  #reconnects: number[] = [];

  constructor(
    private readonly scope: Scope,
    readonly context: PlatformContext,
  ) {
    this.#supervisor = new Supervisor(scope, "reverse");
    this.deliveries = this.#supervisor.add({
      id: "outbox",
      stopDeadline: 2 * FLUSH,
      start: (scope) => Deliveries.start(scope, context),
    });
    const siblings = {
      deliveries: () => this.deliveries.value,
      isConnected: () => this.poller.actor.getSnapshot().matches("running"),
    };
    this.#inbox = this.#supervisor.add({ id: "inbox", start: (scope) => new Inboxes(scope, context, siblings) });
    this.poller = this.#supervisor.add({
      id: "poller",
      restart: "transient",
      backoff: context.options.backoff,
      // The poller's own deadlines come first, and say more.
      startDeadline: CONNECT_DEADLINE + 1000,
      stopDeadline: DISCONNECT_DEADLINE + 1000,
      start: (scope): Promise<Poller> =>
        Poller.start(scope, context, this, this.poller.actor.getSnapshot().context.restarts > 0),
    });
    this.since = scope.clock.now();
    this.#watchPoller();
    // The network has probably changed during a sleep, so the reason for a backoff may be gone.
    scope.clock.onWake(() => {
      const snapshot = this.poller.actor.getSnapshot();
      if (snapshot.matches("backoff") && !snapshot.context.fault?.retryAfter) this.poller.revive();
    });
  }

  stop(): Promise<void> {
    return this.#supervisor.stop();
  }

  mayReconnectAtOnce(): boolean {
    const now = this.scope.clock.now();
    this.#reconnects = [...this.#reconnects.filter((at) => now - at < ROUTINE.within), now];
    return this.#reconnects.length <= ROUTINE.most;
  }

  connected(bot: string | undefined): void {
    this.bot = bot;
  }

  refused(sender: Omit<RefusedSender, "at">): void {
    const others = this.refusedSenders?.filter(({ id }) => id !== sender.id) ?? [];
    this.refusedSenders = [{ ...sender, at: this.scope.clock.now() }, ...others].slice(0, REMEMBERED_REFUSALS);
  }

  stored(chats: ReadonlySet<string>): void {
    this.#withInbox((inbox) => {
      inbox.read();
      if (!this.context.adapter.receipts) return;
      inbox.nudge(chats);
      for (const chat of chats) this.deliveries.value?.nudge(chat);
    }).catch(() => {});
  }

  pressed(press: Press): void {
    this.#withInbox((inbox) => inbox.press(press)).catch(() => {});
  }

  left(chat: string): Promise<void> {
    return this.#withInbox((inbox) => inbox.leave(chat));
  }

  takenOver(): void {
    this.#inbox.value?.takenOver();
  }

  bind(signal: ControlSignal): (abort: AbortSignal) => Promise<void> {
    return this.#inbox.value?.bind(signal) ?? ((abort) => this.#withInbox((inbox) => inbox.bind(signal)(abort)));
  }

  async #withInbox(use: (inbox: Inboxes) => void | Promise<void>): Promise<void> {
    if (!this.#inbox.value) await this.#inbox.until((snapshot) => snapshot.matches("running"));
    if (this.#inbox.value) await use(this.#inbox.value);
  }

  #watchPoller() {
    let wasRunning = false;
    this.poller.actor.subscribe((snapshot) => {
      const isRunning = snapshot.matches("running");
      if (!isRunning || !wasRunning) this.since = this.scope.clock.now();
      if (isRunning && !wasRunning) {
        this.#withInbox((inbox) => inbox.reconnected()).catch(() => {});
        this.deliveries.value?.nudge();
      }
      wasRunning = isRunning;
    });
  }
}
