import { createHash } from "node:crypto";
import { waitFor } from "xstate";
import type { Address } from "../../machines/chat/inbound.js";
import { type Attempt, type Choice, type OutboxEvent, outboxMachine, RETRY } from "../../machines/chat/outbox.js";
import type { PlatformError } from "../../machines/chat/port.js";
import { type Letter, type TextLetter, toParts } from "../../machines/chat/records.js";
import { addressOf } from "../../machines/chat/routing.js";
import { splitMarkdown } from "../../machines/chat/split.js";
import { exceedsBudget } from "../../machines/supervisor/backoff.js";
import { chatWrites } from "../store/chat.js";
import { outboxReads, outboxWrites, type PendingPart } from "../store/chat-outbox.js";
import type { Write } from "../store/store.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Scope } from "../supervisor/scope.js";
import { callAdapter, classify, toFailure } from "./call.js";
import type { PlatformContext } from "./context.js";
import type { Pauses } from "./pauses.js";

/** A newer text for the message that was delivered under `key`. */
export interface Draft {
  key: string;
  to: Address;
  render(): string;
}

/** The limits that all of a platform's chats share. */
export interface Pace {
  readonly pauses: Pauses;
  /** No call is chosen after this. */
  readonly closesAt: number;
  gap(chat: string): number;
  /** Takes the next free slot, and returns the time until then. */
  reserve(budget: "overall"): number;
}

/** Makes the calls that deliver one chat's part of the outbox. */
export class Line {
  readonly drafts = new Map<string, Draft>();
  readonly #actor: ChartActor<typeof outboxMachine>;
  /** Missing when a preview was chosen. */
  #chosen: PendingPart | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly platform: PlatformContext,
    private readonly pace: Pace,
    private readonly chat: string,
    onClosed: () => void,
  ) {
    this.#actor = scope.spawn(outboxMachine, { name: chat, effects: this });
    this.#actor.subscribe({ complete: onClosed, error: onClosed });
  }

  send(event: OutboxEvent): void {
    this.#actor.send(event);
  }

  /** Waits for calls, and for the pace before those that are still due in time, but not for a backoff. */
  async closeWhenQuiet(): Promise<void> {
    const leaves = (...states: ("choosing" | "sending" | "pacing" | "cooling")[]) =>
      waitFor(this.#actor, (snapshot) => !states.some((state) => snapshot.matches(state))).catch(() => undefined);
    for (let state = await leaves("choosing", "sending"); state; state = await leaves("choosing", "sending")) {
      const isPaced = state.matches("pacing") || state.matches("cooling");
      const isInTime = this.scope.clock.now() + state.context.wait < this.pace.closesAt;
      if (!isPaced || !isInTime || !(await this.#head())) break;
      await leaves("pacing", "cooling");
    }
    this.send({ type: "close" });
  }

  failOverdue(): void {
    this.scope.fail(new Error("The store did not answer the outbox in time."));
  }

  async choose(signal: AbortSignal): Promise<Choice> {
    const head = await this.#head();
    const now = this.scope.clock.now();
    if (signal.aborted || now >= this.pace.closesAt || (!head && this.drafts.size === 0)) return undefined;
    this.#chosen = head;
    return { wait: this.pace.reserve("overall") };
  }

  async attempt({ failures }: { failures: number }): Promise<Attempt> {
    const pause = this.pace.pauses.left(this.chat, this.scope.clock.now());
    if (pause > 0) return { kind: "limited", wait: pause };
    const part = this.#chosen;
    if (!part) return this.#preview();
    const { letter } = part;
    if (!letter) return this.#giveUp(part, "The stored message is damaged.");
    if (letter.kind === "text" && !(await this.#isReady(part, letter))) return { kind: "done", wait: 0 };

    const { name, adapter } = this.platform;
    const isSend = letter.kind === "text" && !(part.editing && adapter.edit);
    if (isSend) await this.#commit(outboxWrites.begin(name, part, part.inFlight && !adapter.traits.deduplicates));
    let id: string | undefined;
    try {
      id = await this.#call(part, letter, isSend);
    } catch (error) {
      return this.#recover(part, letter, classify(error), isSend, failures);
    }
    await this.#commit(outboxWrites.deliver(name, part, id, this.scope.clock.now()));
    return { kind: "done", wait: letter.kind === "text" ? this.pace.gap(this.chat) : 0 };
  }

  /** False if the letter was dropped or split instead, so that the queue has to be read again. */
  async #isReady(part: PendingPart, letter: TextLetter): Promise<boolean> {
    const { name, adapter } = this.platform;
    // Repeating a replaced send is of use only where it yields the id of the first, which can then be edited.
    const isOutdated = part.isReplaced && !(part.inFlight && adapter.traits.deduplicates);
    const isPointless = isOutdated || (letter.editOnly && !(part.editing && adapter.edit));
    const measure = adapter.measure?.bind(adapter);
    const texts = letter.fitted ? [letter.text] : splitMarkdown(letter.text, adapter.traits.textLimit, measure);
    const [first, ...rest] = toParts(letter, texts);
    if (isPointless || !first) {
      await this.#commit(outboxWrites.retire(name, part, undefined, this.scope.clock.now()));
      return false;
    }
    letter.text = first.text;
    if (rest.length === 0) return true;
    const further = rest.map((next, index) => outboxWrites.addPart(name, { key: part.key, part: index + 1 }, next));
    await this.#commit(outboxWrites.rewrite(name, part, first), ...further);
    return false;
  }

  #call(part: PendingPart, letter: Letter, isSend: boolean): Promise<string | undefined> {
    const { name, adapter } = this.platform;
    return callAdapter(this.scope, async (call) => {
      if (letter.kind === "receipt") {
        await adapter.receipts?.settle(this.chat, letter.message, { failure: letter.failure }, call);
        return undefined;
      }
      const { text, plain, buttons, replyTo, silent, thread } = letter;
      const to = addressOf({ chat: this.chat, thread });
      const message = { text, plain, buttons, replyTo, silent };
      if (!isSend && part.editing) return adapter.edit?.(to, part.editing, message, call).then(() => part.editing);
      const key = createHash("sha256").update(`${name}/${part.part}/${part.key}`).digest("hex").slice(0, 24);
      return String(await adapter.send(to, message, { ...call, key }));
    });
  }

  async #recover(part: PendingPart, letter: Letter, error: PlatformError, isSend: boolean, failures: number) {
    this.scope.signal.throwIfAborted();
    const { name, core, outbox } = this.platform;
    const cause = core.secrets.mask(error.message);
    const { movedTo, retryAfter } = error.advice;
    const again: Attempt = { kind: "done", wait: this.pace.gap(this.chat) };
    if (error.kind === "markup" && letter.kind === "text" && !letter.plain) {
      await this.#commit(outboxWrites.rewrite(name, part, { ...letter, plain: true }));
      return again;
    }
    if (!movedTo && (error.kind === "rejected" || error.kind === "markup")) {
      if (isSend || letter.kind === "receipt") return this.#giveUp(part, cause);
      await this.#commit(outboxWrites.stopReplacing(name, part));
      return again;
    }

    const inFlight = part.inFlight || (isSend && error.kind === "uncertain");
    const moves = movedTo ? chatWrites.moveChat(name, this.chat, movedTo) : [];
    await this.#commit(outboxWrites.postpone(name, part, { inFlight, error: cause }), ...this.#pause(error), ...moves);
    if (error.kind === "final") throw toFailure(error, (text) => core.secrets.mask(text));
    if (movedTo) outbox.added.next(movedTo);
    if (movedTo || error.kind === "held") return movedTo ? again : ({ kind: "held" } as const);
    this.scope.log.warn({ platform: name, chat: this.chat, cause, retryAfter, uncertain: inFlight }, "A send failed");
    if (retryAfter) return { kind: "limited", wait: retryAfter } as const;
    return exceedsBudget(RETRY, failures + 1) ? this.#giveUp(part, cause) : ({ kind: "failed" } as const);
  }

  async #giveUp(part: PendingPart, cause: string): Promise<Attempt> {
    const { name, outbox } = this.platform;
    await this.#commit(outboxWrites.retire(name, part, cause, this.scope.clock.now()));
    this.scope.log.error({ platform: name, chat: this.chat, key: part.key, cause }, "A message was given up");
    outbox.givenUp.next(part.key);
    return { kind: "done", wait: this.pace.gap(this.chat) };
  }

  /** A preview that fails is not repeated: a newer one or the answer follows. */
  async #preview(): Promise<Attempt> {
    const { name, adapter, core } = this.platform;
    const [draft] = this.drafts.values();
    const id = draft && (await core.store.read(outboxReads.messageOf(name, draft.key)));
    if (!draft || !this.drafts.delete(draft.key) || !id) return { kind: "done", wait: 0 };
    const message = { text: core.secrets.mask(draft.render()) };
    const failure = await callAdapter(this.scope, (call) => adapter.edit?.(draft.to, id, message, call)).then(
      () => undefined,
      classify,
    );
    if (!failure?.advice.retryAfter) return { kind: "done", wait: this.pace.gap(this.chat) };
    await this.#commit(...this.#pause(failure));
    return { kind: "limited", wait: failure.advice.retryAfter };
  }

  #pause({ advice: { retryAfter, global, movedTo = this.chat } }: PlatformError): Write[] {
    return retryAfter ? this.pace.pauses.begin(global ? undefined : movedTo, retryAfter, this.scope.clock.now()) : [];
  }

  #head() {
    return this.platform.core.store.read(outboxReads.head(this.platform.name, this.chat));
  }

  #commit(...writes: Write[]) {
    this.scope.signal.throwIfAborted();
    return this.platform.core.store.commit(...writes);
  }
}
