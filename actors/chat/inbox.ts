import type { Address } from "../../machines/chat/inbound.js";
import { type Handover, inboxMachine } from "../../machines/chat/inbox.js";
import type { ControlSignal } from "../../machines/chat/port.js";
import type { Received } from "../../machines/chat/records.js";
import { divides, isControl, isSetting } from "../../machines/chat/routing.js";
import { waitingText, warning } from "../../machines/chat/wording.js";
import { isShutdown, messageOf } from "../../machines/errors.js";
import { ControlLane } from "../session/control-lane.js";
import { routeWrites } from "../store/chat.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Scope } from "../supervisor/scope.js";
import { Claims } from "./claims.js";
import { runCommand, target } from "./commands.js";
import type { PlatformContext } from "./context.js";
import type { Deliveries } from "./deliveries.js";
import { ChatMessage, type MessageOwner } from "./message.js";
import { Router } from "./routing.js";
import { intentOf } from "./stored-message.js";

/** The other children of a platform, each of which restarts by itself. */
export interface Siblings {
  deliveries(): Deliveries | undefined;
  isConnected(): boolean;
}

interface Waiting {
  message: ChatMessage;
  /** Resolves once the commands that came before the message are done. */
  gate?: Promise<unknown>;
  /** For a command that keeps its place: the `seq` of the first prompt that it must not overtake. */
  follows?: number | undefined;
}

/** One chat or thread. Its prompts keep their order; signals and most commands overtake them. */
export class Inbox implements MessageOwner {
  readonly claims: Claims;
  readonly #router: Router;
  readonly #actor: ChartActor<typeof inboxMachine>;
  /** Oldest first. A prompt stays here until its session has it. */
  readonly #waiting: Waiting[] = [];
  /** The prompts from the beginning of their handover to their answer. */
  readonly #released = new Set<ChatMessage>();
  /** By sender. */
  readonly #gathering = new Map<string, ChatMessage>();
  #lane: ControlLane | undefined;
  #commands: Promise<unknown> = Promise.resolve();

  constructor(
    readonly scope: Scope,
    readonly platform: PlatformContext,
    private readonly siblings: Siblings,
    readonly address: Address,
  ) {
    this.#router = new Router(platform, address);
    this.claims = new Claims(scope, platform, this.#router, siblings.isConnected);
    this.#actor = scope.spawn(inboxMachine, { effects: this });
    this.#actor.subscribe({ complete: () => scope.finish() });
  }

  get sent(): ChatMessage[] {
    return this.current.filter((message) => !message.is("preparing"));
  }

  /** The messages that a session has, or is about to get. */
  get current(): ChatMessage[] {
    const states = ["preparing", "sending", "accepted"] as const;
    return [...this.#released].filter((message) => message.session && states.some((state) => message.is(state)));
  }

  deliveries(): Deliveries | undefined {
    return this.siblings.deliveries();
  }

  /** The sender's message that awaits more pieces. */
  gathering(sender: string): ChatMessage | undefined {
    const message = this.#gathering.get(sender);
    return message?.is("gathering") ? message : undefined;
  }

  /** The unanswered message with this id, or with such a piece. */
  holding(id: string): ChatMessage | undefined {
    return [...this.#waiting.map(({ message }) => message), ...this.#released].find((message) => message.holds(id));
  }

  isWaiting(id: string): boolean {
    return this.#waiting.some(({ message }) => message.record.message.id === id);
  }

  /** The messages from the `seq` `batchStart` on came together with this one. */
  accept(record: Received, batchStart: number): void {
    const sender = record.message.sender.id;
    const intent = intentOf(this.platform, record);
    // With receipts, what waits here is the queue, which a command overtakes on every platform.
    const unsent = this.platform.adapter.receipts ? undefined : this.#waiting[0]?.message.record.seq;
    const follows = divides(intent) ? Math.min(batchStart, unsent ?? batchStart) : undefined;
    const overtakes = isControl(intent) && !this.#keepsItsPlace(record, follows);
    if (!overtakes && !record.sessionId && this.gathering(sender)?.takePiece(record)) return;

    const message = new ChatMessage(this, record);
    if (overtakes) message.send({ type: "obey" });
    else this.#waiting.push({ message, gate: this.#commands, follows });
    if (message.is("gathering")) {
      this.#gathering.set(sender, message);
      void message.atRest().then(() => {
        if (this.#gathering.get(sender) === message) this.#gathering.delete(sender);
        this.changed();
      });
    }
    this.changed();
  }

  changed(): void {
    this.#actor.send({ type: "changed" });
  }

  failOverdue(): void {
    this.scope.fail(new Error("A message was not handed over in time."));
  }

  unloadIfUnused(): void {
    if (this.#released.size === 0 && this.#lane?.isIdle !== false) this.#actor.send({ type: "close" });
  }

  async handOver(): Promise<Handover> {
    const [next] = this.#waiting;
    if (!next || !isControl(next.message.intent) || next.message.withdrawal)
      return this.platform.adapter.receipts && this.#released.size > 0 ? this.#releaseSteer() : this.#release(next);
    const { message } = next;
    if (await this.#awaitsTurns(next)) {
      await this.platform.outbox.put([message.post("queued", waitingText(message.intent), { silent: true })]);
      const result = await this.#releaseSteer();
      // Nothing says when the session becomes blocked, so the session is asked again.
      return result === "empty" || result === "busy" ? "held" : result;
    }
    // A prompt that runs again has gone before the command.
    if (this.#waiting[0] !== next) return "passed";
    this.#waiting.shift();
    message.send({ type: "obey" });
    await message.atRest();
    return "passed";
  }

  obey(message: ChatMessage): Promise<void> {
    const { platform, scope } = this;
    const { command = "help", text, session } = message.intent;
    const { seq } = message.record;
    const isRepeat = platform.begunCommands.has(seq);
    platform.begunCommands.add(seq);
    const withdrew = command === "stop" && !text && !session && !isRepeat && this.#withdrawUnsent();
    const sender = message.record.message.sender.id;
    const reachable = this.sent.filter(
      ({ isForOwners, record }) => !isForOwners || message.router.isOwner || record.message.sender.id === sender,
    );
    const working = [...new Map(reachable.map((each) => [each.session?.id, each.session])).values()];
    const invocation = { platform, router: message.router, message, isRepeat, withdrew };
    this.#lane ??= new ControlLane(scope);
    const answer = this.#lane.submit({
      kind: command,
      deadline: platform.core.options().timeouts.control,
      ids: { platform: platform.name, ...this.address },
      apply: (signal) => runCommand({ ...invocation, working: working.flatMap((it) => it ?? []), signal }),
    });
    const answered = answer
      .catch((error) => (isShutdown(error) ? undefined : warning(`${command} did not work`, messageOf(error))))
      .then(async (words) => {
        if (words === undefined || scope.signal.aborted) return;
        await message.answer(words);
        platform.begunCommands.delete(seq);
      });
    this.#commands = answered.catch(() => {});
    return answered;
  }

  /** `bound` holds the messages that were under way when the signal arrived. */
  async apply(mode: ControlSignal["mode"], bound: readonly ChatMessage[], signal: AbortSignal): Promise<void> {
    const route = await this.#router.route();
    signal.throwIfAborted();
    // A turn that `stop` holds is not running, and stays for its replay.
    if (mode === "interrupt" && bound.length > 0 && !route.held) {
      for (const message of bound) message.send({ type: "withdraw", why: "interrupt" });
      return this.changed();
    }
    if (mode === "play") {
      await this.claims.lift(route, signal);
      this.deliveries()?.nudge(this.address.chat);
      return this.changed();
    }
    const session = this.current[0]?.session ?? (await this.#router.find(route));
    if (!session) return;
    if (mode === "interrupt") {
      // The session shows a cancel that finds nothing running. A turn that began since is not the one that was meant.
      const isIdle = !(await session.status()).turn && this.current.length === 0;
      return isIdle ? session.cancel({ signal }) : undefined;
    }
    signal.throwIfAborted();
    await Promise.all([
      this.platform.core.store.commit(this.#router.setting("held", session.id)),
      session.pause({ signal }),
    ]);
  }

  async leave(): Promise<void> {
    const { name, core } = this.platform;
    for (const message of [...this.#released, ...this.#waiting.map(({ message }) => message)])
      message.send({ type: "withdraw", why: "left" });
    this.changed();
    const route = await this.#router.route();
    await (await this.#router.open(route.own))?.close();
    await this.claims.lift(route);
    await core.store.commit(routeWrites.remove(name, this.address));
  }

  /** While the turns under way have to end first, only a steer goes through. */
  #releaseSteer() {
    return this.#release(this.#waiting.find(({ message }) => message.intent.command === "steer"));
  }

  async #release(next: Waiting | undefined): Promise<Handover> {
    if (!next) return this.#probe().catch((error) => this.#logFailure(error));
    const { message } = next;
    await next.gate;
    if (message.is("gathering")) return "busy";
    this.#released.add(message);
    const result = await message.handOver();
    if (result !== "passed") this.#released.delete(message);
    if (result !== "passed") return result;
    this.#waiting.splice(this.#waiting.indexOf(next), 1);
    void message.atRest().then(() => {
      this.#released.delete(message);
      if (message.is("waiting")) this.#waiting.unshift({ message });
      if (this.platform.adapter.receipts || this.#waiting[0]?.message.intent.command) this.changed();
    });
    return result;
  }

  /** A `play` may have been missed, and only the platform knows. */
  async #probe(): Promise<Handover> {
    if (!this.platform.adapter.receipts) return "empty";
    const route = await this.#router.route();
    const [message] = this.current;
    if (this.#released.size > 0) return (route.held && (await message?.claim(route))) || "busy";
    if (route.held) await this.claims.probe(route);
    return "empty";
  }

  #logFailure(error: unknown): "failed" {
    const { log, path, signal } = this.scope;
    if (!signal.aborted && !isShutdown(error))
      log.error({ actor: path, cause: messageOf(error) }, "The platform could not say whether a chat is stopped");
    return "failed";
  }

  /** Withdraws the oldest prompt, if none before it has reached a session. */
  #withdrawUnsent(): boolean {
    const oldest = this.#waiting.find(({ message }) => !isControl(message.intent) && !message.withdrawal)?.message;
    if (!oldest || oldest.isRecovered || this.sent.some((message) => message !== oldest)) return false;
    oldest.send({ type: "withdraw", why: "stop" });
    return true;
  }

  /** So that prompts and changes reach the session and the conversation that they were meant for. */
  #keepsItsPlace(record: Received, follows = Number.POSITIVE_INFINITY): boolean {
    const { command, session } = intentOf(this.platform, record);
    if (command === "use") return !this.platform.adapter.receipts;
    const waiting = this.#waiting.map(({ message }) => message);
    if ([...waiting, ...this.#released].some(({ record }) => record.seq >= follows)) return true;
    const isChange = !session && (command === "new" || command === "restart" || isSetting(command));
    return isChange && waiting.some(({ intent }) => intent.command === "use");
  }

  /** Whether the command's session still works on a prompt that it follows. A blocked one may need this command. */
  async #awaitsTurns({ message, follows = Number.POSITIVE_INFINITY }: Waiting): Promise<boolean> {
    const earlier = [...this.#released].filter(({ record }) => record.seq >= follows);
    if (earlier.length === 0) return false;
    // The command itself will meet an error again, and report it.
    const status = await target({ platform: this.platform, router: message.router, message })
      .then((session) => session?.status())
      .catch(() => undefined);
    if (!status || status.state === "blocked" || status.state === "parked") return false;
    return earlier.some(({ session }) => session?.id === status.id);
  }
}
