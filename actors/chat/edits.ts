import { isDeepStrictEqual } from "node:util";
import { EDIT_TOO_LATE, EDIT_USED, editFailed, editWithdrew, REDIRECTED } from "../../machines/chat/edits.js";
import type { Edit } from "../../machines/chat/inbound.js";
import { addressOf, joinIds } from "../../machines/chat/routing.js";
import { HoldfastError, isShutdown } from "../../machines/errors.js";
import type { SessionHandle } from "../session/handle.js";
import { turnEntry } from "../session/lookups.js";
import { digestOf, editWrites, type PendingEdit } from "../store/chat-edits.js";
import type { Scope } from "../supervisor/scope.js";
import type { PlatformContext } from "./context.js";
import type { ChatMessage } from "./message.js";
import { replyPost } from "./posts.js";
import { composePrompt } from "./prompt.js";

/** What edits need of a platform's inboxes. */
export interface EditsOwner {
  /** The unanswered message with this id, or with such a piece. */
  find(chat: string, id: string): ChatMessage | undefined;
  read(): void;
}

/** Takes each stored edit to its message's queued prompt. An edit stays stored until the sender's answer is. */
export class Edits {
  /** One edit of a message at a time. */
  readonly #underWay = new Set<string>();

  constructor(
    private readonly scope: Scope,
    private readonly platform: PlatformContext,
    private readonly owner: EditsOwner,
  ) {}

  take(pending: PendingEdit): void {
    const { chat, id, edit } = pending;
    const message = this.owner.find(chat, id);
    // At once, so that a prompt which is still being prepared has the latest text.
    if (edit) message?.revise(edit);
    const key = joinIds(chat, id);
    if (this.#underWay.has(key)) return;
    this.#underWay.add(key);
    this.#settle(pending, message).then(
      () => {
        this.#underWay.delete(key);
        this.owner.read();
      },
      (error) => isShutdown(error) || this.scope.fail(error),
    );
  }

  async #settle(pending: PendingEdit, message: ChatMessage | undefined) {
    const { name, outbox } = this.platform;
    const { bot, edit, sessionId } = pending;
    const finish = editWrites.finish(name, pending);
    if (!edit) return outbox.put([], finish);
    const words = message ? await this.#passOn(message).catch(explain) : sessionId && EDIT_TOO_LATE;
    this.scope.signal.throwIfAborted();
    const posts = words ? [this.#post(bot, edit, words, message?.record.sessionId ?? sessionId)] : [];
    await (message ? message.saveEdit(posts, finish) : outbox.put(posts, finish));
  }

  /** Resolves with what the sender is told: nothing, if no session has the message yet. */
  async #passOn(message: ChatMessage): Promise<string | undefined> {
    await message.betweenSteps();
    const { sessionId } = message.record;
    const session = sessionId ? await message.router.get(sessionId) : undefined;
    const turn = message.turnId;
    const entry = session && (await turnEntry(session, turn));
    if (!session || !entry) return undefined;
    if (message.isRedirected) return withdraw(session, turn, REDIRECTED);
    const { prompt, problems } = await composePrompt(this.scope, this.platform, message, session, this.scope.signal);
    if (!prompt) return withdraw(session, turn, problems.join(" "));
    // The prompt was made after the edit, or this is a repeat after a restart.
    if (isDeepStrictEqual(prompt, entry.prompt)) return undefined;
    try {
      const wasUsed = await session.command({ type: "edit", turn, prompt });
      return wasUsed ? [EDIT_USED, ...problems.map((problem) => `⚠️ ${problem}`)].join("\n") : EDIT_TOO_LATE;
    } catch (error) {
      const isTooLarge = error instanceof HoldfastError && (error.code === "too_large" || error.code === "queue_full");
      if (isTooLarge) return withdraw(session, turn, error.message);
      throw error;
    }
  }

  #post(bot: string, edit: Edit, words: string, sessionId: string | undefined) {
    const origin = { bot, to: addressOf(edit), replyTo: { message: edit.id, sender: edit.sender.id }, sessionId };
    return replyPost(origin, `edit-${edit.editedAt}-${digestOf(edit)}`, words, { silent: words === EDIT_USED });
  }
}

/** Its sender has taken the earlier text back, so that must not run. */
async function withdraw(session: SessionHandle, turn: string, why: string): Promise<string> {
  if (!(await session.status()).queue.includes(turn)) return EDIT_TOO_LATE;
  await session.command({ type: "cancel", turn });
  return editWithdrew(why);
}

/** After any other error, the edit is taken up again at the next start. */
function explain(error: unknown): string {
  if (!(error instanceof HoldfastError) || isShutdown(error) || error.code === "restarting") throw error;
  return editFailed(error.message);
}
