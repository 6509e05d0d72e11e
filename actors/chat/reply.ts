import { type ReplyEvent, replyMachine } from "../../machines/chat/reply.js";
import { addressOf } from "../../machines/chat/routing.js";
import { answerOf, cancelledText, previewText, warning } from "../../machines/chat/wording.js";
import type { SessionEvent } from "../../machines/session/events.js";
import type { Outcome } from "../../machines/session/outcome.js";
import { formatDuration } from "../../machines/values.js";
import type { Session } from "../session/api.js";
import type { Post } from "../store/chat-outbox.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Scope } from "../supervisor/scope.js";
import type { PlatformContext } from "./context.js";
import type { Courier } from "./courier.js";
import type { Entry } from "./entry.js";

/** After this long, a person has put the phone away, and an edit would not tell them that the answer is there. */
const LONG_TURN = 20_000;
/** How many messages' worth of the newest text is kept, to know where a preview's code fences begin. */
const PREVIEW_MEMORY = 6;

export interface ReplyOwner {
  /** Missing while the outbox is down. */
  courier(): Courier | undefined;
  sayQueued(reply: Reply): void;
}

/** Shows one turn in its chat. */
export class Reply {
  readonly #actor: ChartActor<typeof replyMachine>;
  /** The titles of the tools that are at work, by id. */
  readonly #tools = new Map<string, string>();
  #text = "";

  constructor(
    private readonly scope: Scope,
    private readonly platform: PlatformContext,
    private readonly owner: ReplyOwner,
    readonly entry: Entry,
    readonly session: Session,
  ) {
    const input = { workingEvery: platform.adapter.traits.workingEvery };
    this.#actor = scope.spawn(replyMachine, {
      input,
      name: `reply:${entry.record.message.id}`,
      effects: this,
    });
  }

  /** It waits in its session's queue, and the chat has not been told. */
  get isUntold(): boolean {
    return this.#actor.getSnapshot().matches({ queued: "untold" });
  }

  send(event: ReplyEvent): void {
    this.#actor.send(event);
  }

  hear(event: SessionEvent): void {
    if (event.type === "text") this.#append(event.text);
    else if (event.type === "tool" && (event.status === "completed" || event.status === "failed"))
      this.#tools.delete(event.id);
    else if (event.type === "tool") this.#tools.set(event.id, event.title);
    else if (event.type === "notice" && event.code === "resumed") this.#text = "";
    else return;
    const isCurrent = this.#actor.getSnapshot().matches({ running: { preview: "current" } });
    if (isCurrent && this.platform.adapter.edit) this.send({ type: "output" });
  }

  sayQueued(): void {
    this.owner.sayQueued(this);
  }

  showWorking(): void {
    this.owner.courier()?.showWorking(addressOf(this.entry.record.message), true);
  }

  hideWorking(): void {
    this.owner.courier()?.showWorking(addressOf(this.entry.record.message), false);
  }

  /** The first preview is stored, so that the answer finds its message after any restart. */
  showPreview(): void {
    const { adapter, outbox } = this.platform;
    const render = () =>
      previewText(
        this.#text,
        [...this.#tools.values()].at(-1),
        adapter.traits.textLimit,
        adapter.measure?.bind(adapter),
      );
    const to = addressOf(this.entry.record.message);
    if (this.entry.previewedAt !== undefined)
      return void this.owner.courier()?.preview({ key: this.entry.key("preview"), to, render });
    this.entry.previewedAt = this.scope.clock.now();
    outbox.put([this.entry.post("preview", render(), { silent: true })]).catch(this.scope.fail);
  }

  end(): void {
    this.send({ type: "ended" });
    this.owner.courier()?.withdrawPreview(this.entry.record.message.chat, this.entry.key("preview"));
  }

  /** What to say about the outcome. Bad news is a message of its own, because an edit notifies nobody. */
  lastWords(outcome: Outcome): Post[] {
    const { entry } = this;
    const replaces = entry.key("preview");
    const answer = answerOf(outcome, this.session.name);
    if (outcome.kind === "failed" || outcome.kind === "interrupted") {
      const what = outcome.kind === "failed" ? "Failed" : "Interrupted";
      const said = entry.post("answer", answer || "(No answer.)", { replaces, editOnly: !answer, silent: true });
      return [said, entry.post("ending", warning(what, outcome.message))];
    }
    if (outcome.kind === "cancelled") {
      const editOnly = entry.withdrawal === "interrupt" || entry.withdrawal === "left";
      return [entry.post("answer", cancelledText(answer, outcome.forced), { replaces, editOnly })];
    }
    // Without a preview, the answer is a new message, which notifies by itself.
    const took =
      entry.previewedAt === undefined ? 0 : this.scope.clock.now() - Math.min(entry.arrivedAt, entry.previewedAt);
    const ending = took >= LONG_TURN ? [entry.post("ending", `✅ Done after ${formatDuration(took)}.`)] : [];
    return [entry.post("answer", answer || "Done.", { replaces }), ...ending];
  }

  #append(text: string) {
    const most = PREVIEW_MEMORY * this.platform.adapter.traits.textLimit;
    this.#text += text;
    if (this.#text.length > 2 * most) this.#text = this.#text.slice(-most);
  }
}
