import { GATHER_LIMIT, type Handover, PIECE_WAIT } from "../../machines/chat/inbox.js";
import { joinPieces, type Route } from "../../machines/chat/records.js";
import { isControl } from "../../machines/chat/routing.js";
import { CANCELLED, rerunNote, warning } from "../../machines/chat/wording.js";
import { type ErrorCode, HoldfastError, messageOf } from "../../machines/errors.js";
import type { Outcome } from "../../machines/session/outcome.js";
import type { Session, Turn } from "../session/api.js";
import { inboxWrites } from "../store/chat.js";
import { outboxReads } from "../store/chat-outbox.js";
import type { Scope } from "../supervisor/scope.js";
import { preparePrompt } from "./attachments.js";
import type { Audience } from "./audience.js";
import { callAdapter, classify } from "./call.js";
import type { PlatformContext } from "./context.js";
import type { Courier } from "./courier.js";
import type { Entry } from "./entry.js";
import { Reply, type ReplyOwner } from "./reply.js";
import type { Router } from "./router.js";

/** Refusals that say nothing about the prompt, which is therefore kept. */
const PASSING: readonly ErrorCode[] = [
  "restarting",
  "shutting_down",
  "store_failed",
  "session_unavailable",
  "node_down",
  "signal_abandoned",
  "signal_cancelled",
];

export interface Surroundings {
  readonly audience: Audience;
  courier(): Courier | undefined;
  isConnected(): boolean;
}

/**
 * Takes one conversation's prompts to their sessions and their outcomes to the outbox. A prompt's session is
 * stored no later than the prompt itself, under an id made from the message, so every step can be repeated.
 */
export class Prompts implements ReplyOwner {
  /** Oldest first. A prompt stays here until its session has it. */
  readonly waiting: Entry[] = [];
  readonly #replies = new Set<Reply>();
  /** Those whose turns were cancelled because another client took over. */
  readonly #handedBack = new WeakSet<Reply>();
  /** From its claim until its session has it. */
  #starting: Entry | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly platform: PlatformContext,
    private readonly surroundings: Surroundings,
    private readonly router: Router,
    private readonly changed: () => void,
  ) {}

  /** The messages that a session has, or is about to get. */
  get current(): Entry[] {
    if (this.#replies.size > 0) return [...this.#replies].map(({ entry }) => entry);
    return this.#starting ? [this.#starting] : [];
  }

  get working(): Session[] {
    return [...new Map([...this.#replies].map(({ session }) => [session.id, session])).values()];
  }

  courier(): Courier | undefined {
    return this.surroundings.courier();
  }

  /** While the turns under way have to end first, only a steer goes through. */
  async handOver(isBusy = this.platform.adapter.receipts && this.#replies.size > 0): Promise<Handover> {
    const entry = isBusy ? this.waiting.find(({ intent }) => intent.command === "steer") : this.waiting[0];
    try {
      if (!entry) return await this.#probe();
      await entry.gate;
      const result = await this.#pass(entry).catch((error) => this.#refuse(entry, error));
      if (result === "passed") this.waiting.splice(this.waiting.indexOf(entry), 1);
      return result;
    } catch (error) {
      if (this.scope.signal.aborted || (error instanceof HoldfastError && error.code === "shutting_down"))
        return "failed";
      this.scope.log.error(
        { actor: this.scope.path, cause: messageOf(error) },
        "A message could not be handed over yet",
      );
      if (entry && error instanceof HoldfastError) {
        await this.platform.outbox.put([entry.post("delayed", warning("Kept for another try", error.message))]);
      }
      return "failed";
    } finally {
      this.#starting = undefined;
    }
  }

  /** Cancels the turns and leaves their messages unsettled, to run again unless the other client has dealt with them. */
  async handBack(): Promise<void> {
    const { name, outbox } = this.platform;
    const cancels = [...this.#replies].map(async (reply) => {
      const { record, turnId, withdrawal } = reply.entry;
      if (withdrawal) return;
      this.#handedBack.add(reply);
      // Staged first: a restart that found only the cancelled turn would settle the message.
      const noted = outbox.put([], inboxWrites.update(name, { ...record, reruns: record.reruns + 1 }));
      await Promise.all([noted, reply.session.turn(turnId).then((turn) => turn?.cancel())]);
    });
    await Promise.all(cancels);
  }

  /** Withdraws the oldest prompt, if none before it has reached a session. */
  withdrawUnsent(): boolean {
    const oldest = this.waiting.find(({ intent, withdrawal }) => !isControl(intent) && !withdrawal);
    if (!oldest || oldest.isRecovered || [...this.#replies].some(({ entry }) => entry !== oldest)) return false;
    oldest.withdraw("stop");
    return true;
  }

  /** Ends the pause that the platform's `stop` began. */
  async lift({ held }: Route, signal?: AbortSignal): Promise<void> {
    if (!held) return;
    await (await this.router.open(held))?.play({ signal });
    signal?.throwIfAborted();
    await this.platform.core.store.commit(this.router.setting("held", undefined));
  }

  /** One notice counts every prompt that waits for the same session. */
  sayQueued(first: Reply): void {
    if (first.entry.intent.command === "steer") return;
    const others = [...this.#replies].filter(
      (reply) => reply !== first && reply.isUntold && reply.session.id === first.session.id,
    );
    for (const reply of others) reply.send({ type: "told" });
    const count = others.length > 0 ? `, with ${others.length} more` : "";
    first.session
      .status()
      .then(({ explanation, queue }) => {
        const notice = first.entry.post("queued", `⏳ Queued${count}. ${explanation}`, { silent: true });
        const waits = [first, ...others].some(({ entry }) => queue.includes(entry.turnId));
        return waits ? this.platform.outbox.put([notice]) : undefined;
      })
      .catch((error) => this.scope.log.warn({ actor: this.scope.path, cause: messageOf(error) }, "No queue notice"));
  }

  async #pass(entry: Entry): Promise<Handover> {
    const { record } = entry;
    if (record.sessionId) {
      entry.session = await this.platform.core.sessions.get(record.sessionId);
      if (!entry.session) throw new HoldfastError("session_closed", "Its session is gone.");
      const { name, core } = this.platform;
      entry.previewedAt = await core.store.read(outboxReads.deliveredAt(name, entry.key("preview")));
      const turn = await entry.session.turn(entry.turnId);
      if (turn) return this.#follow(entry, entry.session, async () => turn, true);
    }
    if (!record.sessionId && !this.#gather(entry)) return "incomplete";
    if (entry.withdrawal) return this.#drop(entry);

    const route = await this.router.route();
    if (!record.sessionId) {
      const botTurns = record.message.sender.bot ? route.botTurns + 1 : 0;
      if (botTurns > this.platform.options.botTurns) return this.#ignoreBot(entry);
      entry.alongside = botTurns === route.botTurns ? [] : [this.router.setting("botTurns", botTurns)];
    }
    entry.session ??= await this.router.findOrCreate(route, entry);
    const { session } = entry;
    this.#starting = entry;
    const claim = await this.#claim(entry, route);
    if (claim === "gone") return this.#drop(entry);
    if (claim === "held") return "held";

    const text =
      record.reruns > 0 ? `${rerunNote(entry.turnId.replace(/#\d+$/, ""))}\n\n${entry.intent.text}` : entry.intent.text;
    const { prompt, problems } = await preparePrompt(this.scope, this.platform, record.message, text, entry.signal);
    if (entry.withdrawal) return this.#drop(entry);
    const notes = problems.map((problem) => `⚠️ ${problem}`).join("\n");
    if (!prompt) return this.#finish(entry, notes || "There is nothing in that to pass on. `help` lists the commands.");

    const mode = entry.intent.command === "steer" ? "steer" : "queue";
    const posts = notes ? [entry.post("unused", notes)] : [];
    if (mode === "steer") posts.push(entry.post("steering", "Passing that on.", { silent: true }));
    record.sessionId = session.id;
    // Staged first, so it is on disk no later than the prompt, and both share one sync.
    entry.save(this.scope.clock.now(), posts).catch(this.scope.fail);
    return this.#follow(entry, session, () => session.send(prompt, { id: entry.turnId, mode }), false);
  }

  /** Joins the pieces that have come. False while more may follow. */
  #gather(first: Entry): boolean {
    if (!first.record.message.partial) return true;
    const { sender } = first.record.message;
    const pieces: Entry[] = [];
    let last = first;
    for (const entry of this.waiting) {
      if (entry === first || entry.record.message.sender.id !== sender.id) continue;
      if (!last.record.message.partial || entry.intent.command) break;
      // Every piece of an album says that more may follow, its last one too.
      if (entry.intent.session && last.record.message.attachments?.length) break;
      pieces.push(entry);
      last = entry;
    }
    const now = this.scope.clock.now();
    // Timers may ring a moment early.
    const isRecent = now - last.arrivedAt < 0.9 * PIECE_WAIT && now - first.arrivedAt < GATHER_LIMIT;
    if (last.record.message.partial && isRecent && !first.withdrawal) return false;
    for (const piece of pieces) this.waiting.splice(this.waiting.indexOf(piece), 1);
    first.join(pieces, joinPieces([first.record.message, ...pieces.map(({ record }) => record.message)]));
    return true;
  }

  /** `route` was read before, so a pause that it names is one that the platform has lifted since. */
  async #claim(entry: Entry, route: Route): Promise<"claimed" | "held" | "gone"> {
    const { message } = entry.record;
    const { receipts } = this.platform.adapter;
    if (!receipts) return "claimed";
    if (!this.surroundings.isConnected()) return "held";
    const refusal = await callAdapter(this.scope, (call) => receipts.claim(message.chat, message.id, call)).catch(
      classify,
    );
    if (refusal?.kind === "held" || !this.surroundings.isConnected()) return "held";
    if (refusal && refusal.kind !== "rejected") throw refusal;
    // Before the pause is lifted, or a turn that it holds would run.
    if (refusal) entry.withdraw("interrupt");
    await this.lift(route);
    return refusal ? "gone" : "claimed";
  }

  /** A `play` may have been missed, and only the platform knows. */
  async #probe(): Promise<Handover> {
    const { receipts } = this.platform.adapter;
    if (!receipts) return "empty";
    const route = await this.router.route();
    const [entry] = this.current;
    if (entry) return route.held && (await this.#claim(entry, route)) === "held" ? "held" : "busy";
    if (!route.held || !this.surroundings.isConnected()) return "empty";
    const isHeld = await callAdapter(this.scope, (call) => receipts.isHeld?.(this.router.address.chat, call) ?? true);
    if (!isHeld) await this.lift(route);
    return "empty";
  }

  async #follow(entry: Entry, session: Session, start: () => Promise<Turn>, began: boolean): Promise<Handover> {
    this.scope.signal.throwIfAborted();
    const { audience } = this.surroundings;
    const reply = new Reply(this.scope, this.platform, this, entry, session);
    const stopListening = audience.add(reply);
    const release = () => {
      stopListening();
      reply.end();
      this.#replies.delete(reply);
    };
    this.#replies.add(reply);
    try {
      const turn = await start();
      if (began) await audience.catchUp(session);
      const cancel = () => void turn.cancel().catch(() => {});
      if (entry.withdrawal || this.#handedBack.has(reply)) cancel();
      else entry.signal.addEventListener("abort", cancel);
      turn.outcome.then((outcome) => this.#conclude(reply, outcome, release)).catch(this.scope.fail);
      return "passed";
    } catch (error) {
      release();
      throw error;
    }
  }

  async #conclude(reply: Reply, outcome: Outcome, release: () => void) {
    if (this.scope.signal.aborted) return;
    // The next start takes it up again.
    if (outcome.kind === "deferred") return reply.end();
    const { entry } = reply;
    const { receipts } = this.platform.adapter;
    const now = this.scope.clock.now();
    const isShared = outcome.joined !== undefined && entry.sharesChatWith(outcome.joined);
    release();
    const runsAgain =
      outcome.kind === "interrupted"
        ? entry.record.reruns < (receipts?.reruns ?? 0)
        : outcome.kind === "cancelled" && this.#handedBack.has(reply);
    if (runsAgain && !entry.withdrawal && !isShared) {
      entry.record.reruns += 1;
      this.waiting.unshift(entry);
      await entry.save(now);
    } else {
      const failure = "message" in outcome ? outcome.message : undefined;
      await entry.finish(now, isShared ? [] : reply.lastWords(outcome), { failure });
    }
    if (receipts || this.waiting[0]?.intent.command) this.changed();
  }

  #refuse(entry: Entry, error: unknown): Promise<Handover> {
    if (!(error instanceof HoldfastError) || PASSING.includes(error.code)) throw error;
    return this.#finish(entry, warning("Not accepted", error.message), error.message);
  }

  #drop(entry: Entry): Promise<Handover> {
    return this.#finish(entry, entry.withdrawal === "stop" ? CANCELLED : undefined);
  }

  /** Saying so would give the other bot something to answer. */
  #ignoreBot(entry: Entry): Promise<Handover> {
    const { chat, sender } = entry.record.message;
    this.scope.log.warn(
      { platform: this.platform.name, chat, sender: sender.id },
      "Bots are ignored until a person speaks",
    );
    return this.#finish(entry, undefined);
  }

  async #finish(entry: Entry, words: string | undefined, failure?: string): Promise<Handover> {
    await entry.finish(this.scope.clock.now(), words ? [entry.post("answer", words)] : [], { failure });
    return "passed";
  }
}
