import { audit, filter, Subject, throttle } from "rxjs";
import type { Withdrawal } from "../../machines/chat/message.js";
import { answerOf, cancelledText, noticeText, previewText, warning } from "../../machines/chat/wording.js";
import type { Outcome } from "../../machines/session/outcome.js";
import { isQuestion } from "../../machines/session/question-events.js";
import { formatDuration } from "../../machines/values.js";
import type { SessionHandle } from "../session/handle.js";
import { outboxReads, type Post } from "../store/chat-outbox.js";
import type { Scope } from "../supervisor/scope.js";
import type { PlatformContext } from "./context.js";
import type { Deliveries } from "./deliveries.js";
import { FilePosts } from "./file-posts.js";
import { keyOf } from "./posts.js";
import type { StoredMessage } from "./stored-message.js";

/** A quicker answer needs no preview. */
const PREVIEW_EVERY = 1000;
/** After this long, a person has put the phone away, and an edit would not tell them that the answer is there. */
const LONG_TURN = 20_000;
/** How many messages' worth of the newest text is kept, to know where a preview's code fences begin. */
const PREVIEW_MEMORY = 6;

/** Shows one turn in its chat: previews, questions and notices, and then the outcome. */
export class Reply {
  readonly #changes = new Subject<void>();
  /** The titles of the tools that are at work, by id. */
  readonly #tools = new Map<string, string>();
  readonly #files = new FilePosts();
  #text = "";
  #previewedAt: number | undefined;

  /** `deliveries` gives nothing while the outbox is down. */
  constructor(
    private readonly scope: Scope,
    private readonly platform: PlatformContext,
    private readonly deliveries: () => Deliveries | undefined,
    private readonly message: StoredMessage,
    private readonly session: SessionHandle,
  ) {}

  /** Follows the turn from its first event, so a restart misses nothing. Gives no outcome if the scope closes first. */
  async follow(isRunning: () => boolean): Promise<Outcome | undefined> {
    const { name, adapter, core, outbox, watcher } = this.platform;
    const { message, session } = this;
    let { turnId } = message;
    const ended = new AbortController();
    const withdraw = this.scope.defer(() => ended.abort());
    const previews = this.#changes.pipe(
      filter(() => adapter.edit !== undefined),
      audit(() => this.scope.sleep(PREVIEW_EVERY, ended.signal)),
      filter(() => turnId !== message.turnId || isRunning()),
      throttle(() => this.#preview(ended.signal), { leading: true, trailing: true }),
    );
    const subscription = previews.subscribe({ error: this.scope.fail });
    try {
      this.#previewedAt = await core.store.read(outboxReads.deliveredAt(name, this.#previewKey));
      // An earlier start may have stored the first preview and not delivered it.
      if (this.#previewedAt === undefined && (await outbox.delivery(this.#previewKey)))
        this.#previewedAt = this.scope.clock.now();
      for (;;) {
        const outcome = await this.#show(turnId, ended.signal);
        if (outcome?.kind !== "interrupted" || !outcome.continuedBy) return outcome;
        // The turn that asks the agent to carry on has this message's answer.
        turnId = outcome.continuedBy;
        watcher.expect(session, turnId, message.origin);
        await outbox.put([message.post(`continued-${turnId}`, warning("Interrupted", outcome.message))]);
        this.#text &&= `${this.#text}\n\n`;
        this.#tools.clear();
      }
    } finally {
      subscription.unsubscribe();
      ended.abort();
      withdraw();
    }
  }

  async #show(turn: string, signal: AbortSignal): Promise<Outcome | undefined> {
    const { outbox, questions } = this.platform;
    const { message, session } = this;
    const run = turn === message.turnId ? message.record.reruns : turn;
    const events = session.followTurn(turn, { signal });
    for await (const event of events) {
      if (this.scope.signal.aborted) break;
      if (event.type === "outcome") return event.outcome;
      // A steer repeats the events of the turn that it joined.
      if (event.turn !== turn) continue;
      if (event.type === "text") this.#append(event.text);
      if (event.type === "tool") this.#noteTool(event.id, event.title, event.status);
      if (isQuestion(event)) await questions.ask(session, event, message.origin);
      if (event.type === "file") await outbox.put(this.#files.postsFor(message.origin, event));
      if (event.type !== "notice") continue;
      if (event.code === "resumed") this.#text = "";
      const text = noticeText(event);
      if (text) await outbox.put([message.post(`notice-${run}-${events.cursor()}`, text)]);
    }
    return undefined;
  }

  /** Bad news is a message of its own, because an edit notifies nobody. */
  postsFor(outcome: Outcome, withdrawal: Withdrawal | undefined): Post[] {
    const { message } = this;
    const replaces = this.#previewKey;
    const answer = answerOf(outcome, this.session.name);
    if (outcome.kind === "failed" || outcome.kind === "interrupted") {
      const what = outcome.kind === "failed" ? "Failed" : "Interrupted";
      const said = message.post("answer", answer || "(No answer.)", { replaces, editOnly: !answer, silent: true });
      return [said, message.post("ending", warning(what, outcome.message))];
    }
    if (outcome.kind === "cancelled") {
      const editOnly = withdrawal === "interrupt" || withdrawal === "left";
      return [message.post("answer", cancelledText(answer, outcome.forced), { replaces, editOnly })];
    }
    // Without a preview, the answer is a new message, which notifies by itself.
    const took =
      this.#previewedAt === undefined ? 0 : this.scope.clock.now() - Math.min(message.arrivedAt, this.#previewedAt);
    const ending = took >= LONG_TURN ? [message.post("ending", `✅ Done after ${formatDuration(took)}.`)] : [];
    return [message.post("answer", answer || "Done.", { replaces }), ...ending];
  }

  get #previewKey() {
    return keyOf(this.message.record, "preview");
  }

  /** The first preview is stored, so that the answer finds its message after any restart. */
  async #preview(signal: AbortSignal): Promise<void> {
    const { adapter, outbox } = this.platform;
    const measure = adapter.measure?.bind(adapter);
    const render = () => previewText(this.#text, [...this.#tools.values()].at(-1), adapter.traits.textLimit, measure);
    if (this.#previewedAt !== undefined)
      return this.deliveries()?.preview({ key: this.#previewKey, to: this.message.origin.to, render, signal });
    this.#previewedAt = this.scope.clock.now();
    await outbox.put([this.message.post("preview", render(), { silent: true })]);
  }

  #append(text: string) {
    const most = PREVIEW_MEMORY * this.platform.adapter.traits.textLimit;
    this.#text += text;
    if (this.#text.length > 2 * most) this.#text = this.#text.slice(-most);
    this.#changes.next();
  }

  #noteTool(id: string, title: string, status: string) {
    if (status === "completed" || status === "failed") this.#tools.delete(id);
    else this.#tools.set(id, title);
    this.#changes.next();
  }
}
