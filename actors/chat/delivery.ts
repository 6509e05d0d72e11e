import { hash } from "node:crypto";
import { waitFor } from "xstate";
import { type Attempt, deliveryMachine } from "../../machines/chat/delivery.js";
import type { Address } from "../../machines/chat/inbound.js";
import type { Call, PlatformError } from "../../machines/chat/port.js";
import { type Payload, type TextPayload, toParts } from "../../machines/chat/records.js";
import { addressOf } from "../../machines/chat/routing.js";
import { splitMarkdown } from "../../machines/chat/split.js";
import { chatWrites } from "../store/chat.js";
import { outboxReads, outboxWrites, type PendingPart } from "../store/chat-outbox.js";
import type { Write } from "../store/store.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Scope } from "../supervisor/scope.js";
import { callAdapter, classify, toFailure } from "./call.js";
import type { PlatformContext } from "./context.js";
import type { Pace } from "./pace.js";
import { UPLOAD_DEADLINE, UPLOAD_PATIENCE, upload, withoutUpload } from "./uploads.js";

/** A newer text for the message that was delivered under `key`. The text is not stored. */
export interface Preview {
  key: string;
  to: Address;
  render(): string;
  /** Aborts when the turn ends. */
  signal: AbortSignal;
}

const DONE: Attempt = { kind: "done" };

/** Delivers the oldest message that a chat is owed, or else a preview. */
export class ChatDelivery {
  readonly #actor: ChartActor<typeof deliveryMachine>;
  #failure: { part: PendingPart; cause: string } | undefined;
  #wasCutShort = false;
  #firstCallAt: number | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly platform: PlatformContext,
    private readonly pace: Pace,
    private readonly chat: string,
    private readonly preview?: Preview,
  ) {
    this.#actor = scope.spawn(deliveryMachine, { name: chat, effects: this });
  }

  /** False if the delivery was closed before it had dealt with its message. */
  ended(): Promise<boolean> {
    return waitFor(this.#actor, ({ status }) => status === "done").then(
      () => !this.#wasCutShort,
      () => false,
    );
  }

  get isHeld(): boolean {
    return this.#actor.getSnapshot().matches("held");
  }

  /** Nothing while a call is under way. */
  get retryAt(): number | undefined {
    const { value } = this.#actor.getSnapshot();
    return value === "backoff" || value === "pacing" ? Math.min(...this.#actor.deadlines.values()) : undefined;
  }

  nudge(): void {
    this.#actor.send({ type: "nudge" });
  }

  /** From now on, the delivery waits only for a call, or for a pace that ends before `time`. */
  closeBy(time: number): void {
    waitFor(this.#actor, ({ value, context }) =>
      value === "pacing" ? this.scope.clock.now() + context.wait >= time : value === "backoff" || value === "held",
    ).then(
      () => {
        this.#wasCutShort = true;
        this.#actor.send({ type: "close" });
      },
      () => {},
    );
  }

  failOverdue(): void {
    this.scope.fail(new Error("The store did not answer the outbox in time."));
  }

  async attempt(): Promise<Attempt> {
    const { name, adapter, core } = this.platform;
    // Between two attempts, the message may have been replaced or moved.
    const part = this.preview ? undefined : await core.store.read(outboxReads.head(name, this.chat));
    if (!part) return this.preview ? this.#edit(this.preview) : DONE;
    const { payload } = part;
    if (!payload) return this.#failed("rejected", part, "The stored message is damaged.");
    if (payload.kind === "text" && !(await this.#isReady(part, payload))) return DONE;
    const wait = this.pace.admit(this.chat);
    if (wait > 0) return { kind: "early", wait };

    this.#firstCallAt ??= this.scope.clock.now();
    const isSend = payload.kind !== "receipt" && !(part.editing && adapter.edit);
    if (isSend) await this.#commit(outboxWrites.begin(name, part, part.inFlight && !adapter.traits.deduplicates));
    let id: string | undefined;
    try {
      id = await this.#call(part, payload, isSend);
    } catch (error) {
      return this.#recover(part, payload, classify(error), isSend);
    }
    if (payload.kind !== "receipt") this.pace.beginGap(this.chat);
    await this.#commit(outboxWrites.deliver(name, part, id, this.scope.clock.now()));
    return DONE;
  }

  async giveUp(): Promise<void> {
    if (!this.#failure) return;
    const { name, outbox } = this.platform;
    const { part, cause } = this.#failure;
    await this.#commit(outboxWrites.retire(name, part, cause, this.scope.clock.now()));
    this.scope.log.error({ platform: name, chat: this.chat, key: part.key, cause }, "A message was given up");
    outbox.givenUp.next(part.key);
  }

  /** False if the text was dropped or split instead. */
  async #isReady(part: PendingPart, payload: TextPayload): Promise<boolean> {
    const { name, adapter } = this.platform;
    // Repeating a replaced send is of use only where it yields the id of the first, which can then be edited.
    const isOutdated = part.isReplaced && !(part.inFlight && adapter.traits.deduplicates);
    const isPointless = isOutdated || (payload.editOnly && !(part.editing && adapter.edit));
    const measure = adapter.measure?.bind(adapter);
    const texts = payload.fitted ? [payload.text] : splitMarkdown(payload.text, adapter.traits.textLimit, measure);
    const [first, ...rest] = toParts(payload, texts);
    if (isPointless || !first) {
      await this.#commit(outboxWrites.retire(name, part, undefined, this.scope.clock.now()));
      return false;
    }
    payload.text = first.text;
    if (rest.length === 0) return true;
    const further = rest.map((next, index) => outboxWrites.addPart(name, { key: part.key, part: index + 1 }, next));
    await this.#commit(outboxWrites.rewrite(name, part, first), ...further);
    return false;
  }

  #call(part: PendingPart, payload: Payload, isSend: boolean): Promise<string | undefined> {
    const { name, adapter } = this.platform;
    const key = hash("sha256", `${name}/${part.part}/${part.key}`).slice(0, 24);
    if (payload.kind === "file") {
      const to = addressOf({ chat: this.chat, thread: payload.thread });
      // The text that may take the file's place has the same key, and must not pass for a repetition.
      const send = (call: Call) => upload(this.platform, to, payload, { ...call, key: `f${key.slice(0, -1)}` });
      return callAdapter(this.scope, send, { deadline: UPLOAD_DEADLINE });
    }
    return callAdapter(this.scope, async (call) => {
      if (payload.kind === "receipt") {
        await adapter.receipts?.settle(this.chat, payload.message, { failure: payload.failure }, call);
        return undefined;
      }
      const { text, plain, buttons, replyTo, silent, thread } = payload;
      const to = addressOf({ chat: this.chat, thread });
      const message = { text, plain, buttons, replyTo, silent };
      if (!isSend && part.editing) return adapter.edit?.(to, part.editing, message, call).then(() => part.editing);
      return String(await adapter.send(to, message, { ...call, key }));
    });
  }

  /** Stores what a failed call means for the message. */
  async #recover(part: PendingPart, payload: Payload, error: PlatformError, isSend: boolean): Promise<Attempt> {
    this.scope.signal.throwIfAborted();
    const { name, core, outbox } = this.platform;
    const cause = core.secrets.mask(error.message);
    const { movedTo, retryAfter } = error.advice;
    const isRefused = error.kind === "rejected" || error.kind === "markup";
    if (isRefused) this.pace.beginGap(this.chat);
    if (error.kind === "markup" && payload.kind === "text" && !payload.plain) {
      await this.#commit(outboxWrites.rewrite(name, part, { ...payload, plain: true }));
      return DONE;
    }
    const isOverdue = !retryAfter && this.scope.clock.now() - (this.#firstCallAt ?? 0) >= UPLOAD_PATIENCE;
    if (payload.kind === "file" && !movedTo && (isRefused || isOverdue)) {
      await this.#commit(outboxWrites.rewrite(name, part, withoutUpload(payload, cause)));
      return DONE;
    }
    if (isRefused && !movedTo) {
      if (isSend || payload.kind === "receipt") return this.#failed("rejected", part, cause);
      await this.#commit(outboxWrites.stopReplacing(name, part));
      return DONE;
    }

    const inFlight = part.inFlight || (isSend && error.kind === "uncertain");
    await this.#commit(
      outboxWrites.postpone(name, part, { inFlight, error: cause }),
      ...this.pace.beginPause(this.chat, error.advice),
      ...(movedTo ? chatWrites.moveChat(name, this.chat, movedTo) : []),
    );
    if (error.kind === "final") throw toFailure(error, (text) => core.secrets.mask(text));
    if (movedTo) outbox.added.next(movedTo);
    if (movedTo || error.kind === "held") return movedTo ? DONE : { kind: "held" };
    this.scope.log.warn({ platform: name, chat: this.chat, cause, retryAfter, uncertain: inFlight }, "A send failed");
    return retryAfter ? { kind: "early", wait: retryAfter } : this.#failed("failed", part, cause);
  }

  #failed(kind: "failed" | "rejected", part: PendingPart, cause: string): Attempt {
    this.#failure = { part, cause };
    return { kind };
  }

  /** A preview that fails is not repeated: a newer one or the answer follows. */
  async #edit({ key, to, render, signal }: Preview): Promise<Attempt> {
    const { name, adapter, core } = this.platform;
    const id = await core.store.read(outboxReads.messageOf(name, key));
    if (!id || signal.aborted) return DONE;
    const wait = this.pace.admit(this.chat);
    if (wait > 0) return { kind: "early", wait };
    const message = { text: core.secrets.mask(render()) };
    try {
      await callAdapter(this.scope, (call) => adapter.edit?.(to, id, message, call));
    } catch (error) {
      const pause = this.pace.beginPause(this.chat, classify(error).advice);
      if (pause.length > 0) await this.#commit(...pause);
    }
    this.pace.beginGap(this.chat);
    return DONE;
  }

  #commit(...writes: Write[]) {
    this.scope.signal.throwIfAborted();
    return this.platform.core.store.commit(...writes);
  }
}
