import { Inbound, type InboundMessage, type Press } from "../../machines/chat/inbound.js";
import { CONNECT_DEADLINE, pollerMachine } from "../../machines/chat/poller.js";
import { type ControlSignal, type Cursors, type Link, PlatformError } from "../../machines/chat/port.js";
import { admits, joinIds } from "../../machines/chat/routing.js";
import type { RefusedSender } from "../../machines/chat/status.js";
import type { Effects } from "../../machines/declare.js";
import { formatDuration } from "../../machines/values.js";
import { deferred } from "../deferred.js";
import { ControlLane } from "../session/control-lane.js";
import { chatWrites, cursorReads, cursorWrites, inboxReads, inboxWrites } from "../store/chat.js";
import { editWrites } from "../store/chat-edits.js";
import { outboxWrites, type Post } from "../store/chat-outbox.js";
import type { Journal, Write } from "../store/store.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Scope } from "../supervisor/scope.js";
import { classify, toFailure } from "./call.js";
import type { PlatformContext } from "./context.js";
import { keyOf, receiptPost, textPost } from "./posts.js";

const REMEMBERED_SIGNALS = 256;
const GAP = "⚠️ Some messages from while I was offline could not be read. Please send again what still matters.";

/** The receiver of what arrives on a connection. It outlives every connection attempt. */
export interface Recipient {
  /** The ids of the latest signals, oldest first. */
  readonly signalIds: Set<string>;
  /** Counts a routine reconnect. False once they come so fast that they need a backoff after all. */
  mayReconnectAtOnce(): boolean;
  connected(bot: string | undefined): void;
  /** Messages for these chats are on disk, or were already. */
  stored(chats: ReadonlySet<string>): void;
  refused(sender: Omit<RefusedSender, "at">): void;
  pressed(press: Press): void;
  left(chat: string): Promise<void>;
  /** Another client has the bot, and is given every message that is not settled. */
  takenOver(): void;
  /** Binds a signal to the work that is current now, and returns the way to apply it. */
  bind(signal: ControlSignal): (abort: AbortSignal) => Promise<void>;
}

/** One connection attempt: the link that an adapter is given, and what becomes of all that arrives on it. */
export class Poller {
  readonly #actor: ChartActor<typeof pollerMachine>;
  readonly #abort = new AbortController();
  readonly #connected = deferred();
  readonly #lane: ControlLane;
  readonly #journal: Journal;
  /** Resolves once the writes of all that was received so far are in the journal. */
  #staged: Promise<unknown> = Promise.resolve();
  #connection: Promise<void> | undefined;
  #bot: { id: string; name?: string | undefined } | undefined;

  private constructor(
    readonly scope: Scope,
    private readonly platform: PlatformContext,
    private readonly recipient: Recipient,
    private readonly reconnecting: boolean,
  ) {
    this.#lane = new ControlLane(scope);
    this.#journal = platform.core.store.journal();
    scope.signal.addEventListener("abort", () => this.disconnect());
    scope.defer(() => this.#connection);
    const input = { silenceLimit: platform.adapter.traits.silenceLimit };
    this.#actor = scope.spawn(pollerMachine, { input, effects: this });
  }

  /** Resolves once connected, so that only time spent connected counts as uptime. */
  static async start(...args: [Scope, PlatformContext, Recipient, boolean]): Promise<Poller> {
    const poller = new Poller(...args);
    // After a sleep, a connection is dead more often than not.
    poller.scope.clock.onWake(() => poller.#failLink(new PlatformError("routine", "The host woke up.")));
    poller.#actor.send({ type: "start" });
    await poller.#connected.promise;
    return poller;
  }

  /** The machine ends the attempt, once the adapter has returned or is overdue. */
  async stop(): Promise<void> {
    this.#actor.send({ type: "cancel" });
    await this.#connection;
  }

  connect(): void {
    this.#connection = Promise.resolve()
      .then(() => (this.#abort.signal.aborted ? undefined : this.platform.adapter.connect(this.#link())))
      .then(() => this.#actor.send({ type: "ended" }), this.#failLink);
  }

  reportConnected(): void {
    const bot = this.#bot?.name ?? this.#bot?.id;
    this.scope.log.info({ platform: this.platform.name, bot }, "Connected");
    this.#connected.resolve();
    this.recipient.connected(bot);
  }

  disconnect(): void {
    this.#abort.abort();
    void this.#lane.close();
  }

  finish(): void {
    this.scope.finish();
  }

  failOverdue(): void {
    this.fail({ error: new Error(`It did not connect within ${formatDuration(CONNECT_DEADLINE)}.`) });
  }

  failDeaf({ silenceLimit = 0 }: { silenceLimit: number | undefined }): void {
    this.fail({ error: new Error(`Nothing was heard for ${formatDuration(silenceLimit)}.`) });
  }

  fail({ error }: { error: unknown }): void {
    const isLoop = classify(error).kind === "routine" && !this.recipient.mayReconnectAtOnce();
    const cause = isLoop ? new Error(`It asks for one reconnect after another: ${classify(error).message}`) : error;
    this.scope.fail(toFailure(cause, (text) => this.platform.core.secrets.mask(text)));
    if (classify(error).advice.takenOver) this.recipient.takenOver();
  }

  readonly #failLink = (error: unknown) => this.#actor.send({ type: "failed", error });

  #link(): Link {
    const { scope, platform } = this;
    return {
      signal: this.#abort.signal,
      reconnecting: this.reconnecting,
      clock: scope.clock,
      log: scope.log,
      identify: (bot) => {
        this.#bot = bot;
        return platform.core.store.read(cursorReads.of(platform.name, bot.id));
      },
      connected: () => this.#actor.send({ type: "connected" }),
      alive: () => this.#actor.send({ type: "alive" }),
      receive: (events, cursors) => {
        const stored = this.#receive(events, cursors);
        // Nothing later may be acknowledged after a failure, even by an adapter that overlooks it.
        stored.catch(this.#failLink);
        return stored;
      },
      control: (signal) => this.#control(signal),
      fail: this.#failLink,
      defer: (cleanup) => void scope.defer(cleanup),
      spawn: (machine, options) =>
        scope.spawn(machine, { ...options, effects: options?.effects as Effects<typeof machine> }),
    };
  }

  async #receive(received: readonly Inbound[], cursors: Cursors = {}) {
    this.#abort.signal.throwIfAborted();
    const events = received.flatMap((event) => this.#validate(event));
    this.#actor.send({ type: "alive" });
    const staging = this.#staged.then(() => this.#stage(events, cursors));
    this.#staged = staging;
    const { writes, stored } = await staging;
    await stored;

    for (const { posted } of writes) if (posted) this.platform.outbox.added.next(posted);
    const chats = new Set(
      events.flatMap((event) => (event.type === "message" || event.type === "edit" ? event.chat : [])),
    );
    if (chats.size > 0) this.recipient.stored(chats);
    for (const event of events)
      if (event.type === "press" && !this.#abort.signal.aborted) this.recipient.pressed(event);
    for (const event of events) if (event.type === "left") await this.recipient.left(event.chat);
  }

  async #stage(events: readonly Inbound[], cursors: Cursors) {
    const { name } = this.platform;
    const bot = this.#bot?.id ?? "";
    const untold = new Set<Inbound>();
    for (const event of events) {
      if (event.type !== "gap") continue;
      this.scope.log.warn({ platform: name, chat: event.chat }, "Some messages could not be caught up");
      if (!(await this.#hasAllowedSender(event.chat, events))) untold.add(event);
      this.#abort.signal.throwIfAborted();
    }
    const writes = events.flatMap((event) => (untold.has(event) ? [] : this.#writesFor(event, bot)));
    const stored = this.#journal.write(...writes.map(({ write }) => write), ...cursorWrites.move(name, bot, cursors));
    return { writes, stored };
  }

  /** A stranger gets no sign that the bot is there. */
  async #hasAllowedSender(chat: string, arriving: readonly Inbound[]): Promise<boolean> {
    const { name, options, core } = this.platform;
    await this.#journal.write();
    const earlier = (await core.store.read(inboxReads.senders(name, chat))).map((id) => ({ id }));
    const now = arriving.flatMap((event) => (event.type === "message" && event.chat === chat ? event.sender : []));
    return [...earlier, ...now].some((sender) => admits(options.allow, sender));
  }

  /** One malformed event must not hold up the rest for ever. */
  #validate(event: Inbound): Inbound[] {
    const { data, error } = Inbound.safeParse(event);
    if (error) this.scope.log.error({ platform: this.platform.name, cause: error.message }, "An event was malformed");
    return data ? [data] : [];
  }

  /** `posted` names the chat whose outbox a write adds to. */
  #writesFor(event: Inbound, bot: string): { write: Write; posted?: string }[] {
    const { name, outbox, options, adapter, core } = this.platform;
    const post = (item: Post) => outbox.writesFor([item]).map((write) => ({ write, posted: item.chat }));
    if (event.type === "gap") return post(textPost(joinIds("gap", bot, event.chat, event.id), event, { text: GAP }));
    if (event.type === "moved") {
      return chatWrites.moveChat(name, event.chat, event.to).map((write) => ({ write, posted: event.to }));
    }
    if (event.type === "edit" && admits(options.allow, event.sender)) {
      return [
        { write: editWrites.add(name, bot, { ...event, text: core.secrets.mask(event.text), quoted: undefined }) },
      ];
    }
    if (event.type !== "message" || event.sender.id === bot) return [];
    const key = { bot, message: event };
    const again = event.unsettled
      ? [{ write: outboxWrites.repeat(name, keyOf(key, "receipt")), posted: event.chat }]
      : [];
    if (admits(options.allow, event.sender)) {
      const quoted = event.quoted && { ...event.quoted, text: core.secrets.mask(event.quoted.text) };
      const message = { ...event, text: core.secrets.mask(event.text), quoted };
      return [...again, { write: inboxWrites.add(name, bot, outbox.nextSeq(), message) }];
    }
    this.#logRefusal(event);
    return adapter.receipts ? [...again, ...post(receiptPost(key))] : [];
  }

  #logRefusal({ sender, chat, direct, addressed }: InboundMessage) {
    const { name } = this.platform;
    if (!direct && !addressed) return;
    this.recipient.refused({ id: sender.id, name: sender.name, chat });
    this.scope.log.warn(
      { platform: name, chat, sender: sender.id, senderName: sender.name },
      `A message was refused. To admit its sender, add ${JSON.stringify(sender.id)} to platforms.${name}.allow`,
    );
  }

  async #control(signal: ControlSignal): Promise<boolean> {
    const { signalIds } = this.recipient;
    const { id, mode, chat } = signal;
    if (id !== undefined && signalIds.has(id)) return false;
    if (id !== undefined) signalIds.add(id);
    for (const oldest of signalIds) if (signalIds.size <= REMEMBERED_SIGNALS || !signalIds.delete(oldest)) break;
    try {
      const ids = { platform: this.platform.name, correlationId: id, chat };
      const deadline = this.platform.core.options().timeouts.control;
      await this.#lane.submit({ kind: mode, deadline, ids, apply: this.recipient.bind(signal) });
      return !this.#abort.signal.aborted;
    } catch {
      // The lane has logged it. A repeat of a signal that did not apply deserves another try.
      if (id !== undefined) signalIds.delete(id);
      return false;
    }
  }
}
