import { type SnapshotFrom, waitFor } from "xstate";
import type { Prompt } from "../../machines/agent/content.js";
import { contentOf, editWithdrew, REDIRECTED } from "../../machines/chat/edits.js";
import type { Address } from "../../machines/chat/inbound.js";
import {
  type MessageContext,
  type MessageEvent,
  messageMachine,
  type Setback,
  type Step,
  type Withdrawal,
} from "../../machines/chat/message.js";
import { mayBeCommand } from "../../machines/chat/prompt-text.js";
import { joinPieces, type Received, type Route } from "../../machines/chat/records.js";
import { isControl, isPieceAfter } from "../../machines/chat/routing.js";
import { CANCELLED, warning } from "../../machines/chat/wording.js";
import { type ErrorCode, HoldfastError, messageOf } from "../../machines/errors.js";
import type { Turn } from "../session/api.js";
import type { SessionHandle } from "../session/handle.js";
import { inboxWrites } from "../store/chat.js";
import type { Post } from "../store/chat-outbox.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Scope } from "../supervisor/scope.js";
import type { Claims } from "./claims.js";
import type { PlatformContext } from "./context.js";
import type { Deliveries } from "./deliveries.js";
import { composePrompt, lookUpContext } from "./prompt.js";
import { Reply } from "./reply.js";
import { Router } from "./routing.js";
import { intentOf, StoredMessage } from "./stored-message.js";

/** Refusals that say nothing about the prompt, which is therefore kept. */
const PASSING: readonly ErrorCode[] = [
  "restarting",
  "shutting_down",
  "store_failed",
  "session_unavailable",
  "session_moved",
  "node_down",
  "signal_abandoned",
  "signal_cancelled",
];

type Snapshot = SnapshotFrom<typeof messageMachine>;

/** What a message needs of its inbox. */
export interface MessageOwner {
  readonly scope: Scope;
  readonly platform: PlatformContext;
  readonly address: Address;
  readonly claims: Claims;
  /** The messages that a session has. */
  readonly sent: ChatMessage[];
  /** Gives nothing while the outbox is down. */
  deliveries(): Deliveries | undefined;
  obey(message: ChatMessage): Promise<void>;
}

/**
 * Takes one message to its session, and its answer to the outbox. The session is stored no later than the prompt,
 * whose id is made from the message, so every step can be repeated.
 */
export class ChatMessage extends StoredMessage {
  readonly router: Router;
  /** The message may have reached a session before this start. */
  readonly isRecovered: boolean;
  readonly #actor: ChartActor<typeof messageMachine>;
  readonly #download = new AbortController();
  /** From `prepare` to `submit`. */
  #prepared: { prompt: Prompt; posts: Post[] } | undefined;
  #turn: Turn | undefined;
  #answer: { posts: Post[]; failure?: string | undefined } = { posts: [] };

  constructor(
    private readonly owner: MessageOwner,
    record: Received,
  ) {
    const { scope, platform } = owner;
    super(scope.clock, platform, record);
    this.router = new Router(platform, owner.address, record.message.sender.id);
    this.isRecovered = record.sessionId !== undefined;
    const input = {
      isPartial: record.message.partial === true && !this.isRecovered && !isControl(this.intent),
      rerunsLeft: (platform.adapter.receipts?.reruns ?? 0) - record.reruns,
      workingEvery: platform.adapter.traits.workingEvery,
    };
    this.#actor = scope.spawn(messageMachine, { input, name: `message:${record.message.id}`, effects: this });
  }

  is(state: Parameters<Snapshot["matches"]>[0]): boolean {
    return this.#actor.getSnapshot().matches(state);
  }

  /** Resolves once the message is waiting or has ended. It never resolves after the scope has closed. */
  atRest(): Promise<void> {
    return this.#until((snapshot) => snapshot.matches("waiting") || snapshot.matches("closed"));
  }

  get withdrawal(): Withdrawal | undefined {
    return this.#actor.getSnapshot().context.withdrawal;
  }

  send(event: MessageEvent): void {
    this.#actor.send(event);
    if (event.type === "withdraw") this.#download.abort();
  }

  /** Offers the sender's next message to one that is gathering. False if it is a message of its own. */
  takePiece(next: Received): boolean {
    const isPiece = isPieceAfter((this.pieces.at(-1) ?? this.record).message, intentOf(this.platform, next));
    if (isPiece) this.pieces.push(next);
    this.send({ type: isPiece && next.message.partial ? "piece" : "gathered" });
    return isPiece;
  }

  /** Resolves once the session has the prompt, or the message has ended or waits again. */
  async handOver(): Promise<"passed" | Setback> {
    this.send({ type: "handOver" });
    await this.betweenSteps();
    return (this.is("waiting") && this.#actor.getSnapshot().context.setback) || "passed";
  }

  /** Resolves once the message is not on its way to a session. */
  betweenSteps(): Promise<void> {
    return this.#until((snapshot) => !snapshot.matches("preparing") && !snapshot.matches("sending"));
  }

  /** Withdraws the message if the platform says that it is gone. */
  claim(route: Route): Promise<"held" | undefined> {
    const { id, chat } = this.record.message;
    return this.owner.claims.claim(id, chat, route, () => this.send({ type: "withdraw", why: "interrupt" }));
  }

  /** Ends the message without a turn. */
  async answer(words: string | undefined, failure?: string): Promise<"answered"> {
    this.#answer = { posts: words ? [this.post("answer", words)] : [], failure };
    await this.storeAnswer();
    return "answered";
  }

  joinPieces(): void {
    this.record.message = joinPieces([this.record.message, ...this.pieces.map(({ message }) => message)]);
    this.intent = intentOf(this.platform, this.record);
  }

  obey(): Promise<void> {
    return this.owner.obey(this);
  }

  prepare(): Promise<Step> {
    return this.#prepare().catch((error) => this.#recover(error));
  }

  async submit(): Promise<Step> {
    const { watcher } = this.platform;
    const session = this.#session;
    const prepared = this.#prepared;
    this.#prepared = undefined;
    watcher.expect(session, this.turnId, this.origin);
    if (!prepared) return "ready";
    this.record.sessionId = session.id;
    // Staged first, so the session's id is on disk no later than the prompt, and both share one sync.
    this.save(prepared.posts).catch(this.owner.scope.fail);
    try {
      const mode = this.intent.command === "steer" ? "steer" : "queue";
      this.#turn = await session.send(prepared.prompt, { id: this.turnId, mode });
      return "ready";
    } catch (error) {
      watcher.forget(session, this.turnId);
      return this.#recover(error);
    }
  }

  followTurn(): void {
    this.#follow().catch(this.owner.scope.fail);
  }

  cancelIfUnwanted({ withdrawal, isTakenOver }: MessageContext): void {
    // The session's lane logs a cancel that fails.
    if (withdrawal || isTakenOver) this.#turn?.cancel().catch(() => {});
  }

  storeTakeover(): void {
    const { name, outbox } = this.platform;
    const rerun = inboxWrites.update(name, { ...this.record, reruns: this.record.reruns + 1 });
    outbox.put([], rerun).catch(this.owner.scope.fail);
  }

  storeRerun(): Promise<void> {
    this.record.reruns += 1;
    return this.save();
  }

  storeAnswer(): Promise<void> {
    const { posts, failure } = this.#answer;
    return this.finish(posts, this.withdrawal === "left" ? undefined : { failure });
  }

  /** One notice counts every prompt that waits for the same session. */
  sayQueued(): void {
    if (this.intent.command === "steer") return;
    const { scope, sent } = this.owner;
    const others = sent.filter(
      (other) =>
        other !== this && other.session?.id === this.#session.id && other.is({ accepted: { queued: "untold" } }),
    );
    for (const other of others) other.send({ type: "told" });
    const count = others.length > 0 ? `, with ${others.length} more` : "";
    this.#session
      .status()
      .then(({ explanation, queue }) => {
        if (![this, ...others].some(({ turnId }) => queue.includes(turnId))) return undefined;
        return this.platform.outbox.put([this.post("queued", `⏳ Queued${count}. ${explanation}`, { silent: true })]);
      })
      .catch((error) => scope.log.warn({ actor: scope.path, cause: messageOf(error) }, "No queue notice"));
  }

  showWorking(): void {
    this.owner.deliveries()?.showWorking(this.origin.to, true);
  }

  hideWorking(): void {
    this.owner.deliveries()?.showWorking(this.origin.to, false);
  }

  failOverdue(): void {
    this.owner.scope.fail(new Error("The end of a message was not stored in time."));
  }

  get #session(): SessionHandle {
    if (this.session) return this.session;
    throw new HoldfastError("session_closed", "Its session is gone.");
  }

  async #prepare(): Promise<Step> {
    const { record, router, platform } = this;
    const { scope } = this.owner;
    if (record.sessionId) {
      this.session = await router.get(record.sessionId);
      this.isForOwners = await router.isForOwners(this.#session);
      this.#turn = await this.#session.turn(this.turnId);
      if (this.#turn) return "ready";
    }
    if (this.withdrawal) return this.#drop();

    const route = await router.route();
    if (!record.sessionId) {
      const { chat, sender } = record.message;
      const botTurns = sender.bot ? route.botTurns + 1 : 0;
      if (botTurns > platform.options.botTurns) {
        // Saying so would give the other bot something to answer.
        scope.log.warn({ platform: platform.name, chat, sender: sender.id }, "Bots are ignored until a person speaks");
        return this.answer(undefined);
      }
      // A thread's route also records that the bot was asked there.
      const isSame = botTurns === route.botTurns && !record.message.thread;
      this.alongside = isSame ? [] : [router.setting("botTurns", botTurns)];
    }
    const found = this.session ?? (await router.findOrCreate(route, this));
    this.isForOwners = await router.isForOwners(found);
    this.session = found;
    if (await this.claim(route)) return "held";
    if (this.withdrawal) return this.#drop();

    const { session } = this;
    const { signal } = this.#download;
    const unread = record.sessionId ? [] : await lookUpContext(scope, platform, this, { session, route }, signal);
    const opens = record.message.quoted?.opensThread && !mayBeCommand(this.intent.text);
    if (opens) this.alongside.push(router.setting("openedFor", session.id));
    const { prompt, problems } = await this.#compose(session);
    if (this.withdrawal) return this.#drop();
    if (this.isRedirected) return this.answer(editWithdrew(REDIRECTED));
    const notes = [...unread, ...problems].map((problem) => `⚠️ ${problem}`).join("\n");
    if (!prompt) return this.answer(notes || "There is nothing in that to pass on. `help` lists the commands.");
    const posts = notes ? [this.post("unused", notes)] : [];
    if (this.intent.command === "steer") posts.push(this.post("steering", "Passing that on.", { silent: true }));
    this.#prepared = { prompt, posts };
    return "ready";
  }

  /** Starts over if the message is edited during its downloads. */
  async #compose(session: SessionHandle) {
    for (;;) {
      const { message } = this.record;
      const prepared = await composePrompt(this.owner.scope, this.platform, this, session, this.#download.signal);
      if (contentOf(message) === contentOf(this.record.message)) return prepared;
    }
  }

  #drop() {
    return this.answer(this.withdrawal === "stop" ? CANCELLED : undefined);
  }

  /** A refusal of the prompt is its answer. After any other error, the message is kept. */
  async #recover(error: unknown): Promise<Step> {
    const { scope } = this.owner;
    const known = error instanceof HoldfastError ? error : undefined;
    if (scope.signal.aborted || known?.code === "shutting_down") return "failed";
    if (known && !PASSING.includes(known.code))
      return this.answer(warning("Not accepted", known.message), known.message);
    scope.log.error({ actor: scope.path, cause: messageOf(error) }, "A message could not be handed over yet");
    if (known) await this.platform.outbox.put([this.post("delayed", warning("Kept for another try", known.message))]);
    return "failed";
  }

  async #follow() {
    const { scope } = this.owner;
    const reply = new Reply(scope, this.platform, () => this.owner.deliveries(), this, this.#session);
    const subscription = this.platform.watcher
      .isRunning(this.#session, this.turnId)
      .subscribe((isRunning) => this.send({ type: isRunning ? "running" : "queued" }));
    const outcome = await reply
      .follow(() => this.is({ accepted: "running" }))
      .finally(() => subscription.unsubscribe());
    // The next start takes up a deferred turn.
    if (!outcome || outcome.kind === "deferred") return this.send({ type: "queued" });
    const isShared = outcome.joined !== undefined && this.sharesChatWith(outcome.joined);
    const failure = "message" in outcome ? outcome.message : undefined;
    this.#answer = { posts: isShared ? [] : reply.postsFor(outcome, this.withdrawal), failure };
    this.send({ type: "ended", as: isShared ? "shared" : outcome.kind });
  }

  #until(predicate: (snapshot: Snapshot) => boolean): Promise<void> {
    return new Promise((resolve) => waitFor(this.#actor, predicate).then(() => resolve(), this.owner.scope.fail));
  }
}
