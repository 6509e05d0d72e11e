import { Subject } from "rxjs";
import type { Address, InboundMessage, Press, Sender } from "../../machines/chat/inbound.js";
import type { Traits } from "../../machines/chat/port.js";
import type { TextPayload } from "../../machines/chat/records.js";
import { EXPIRED, questionText, settledText, tooLongToAllow } from "../../machines/chat/wording.js";
import { messageOf } from "../../machines/errors.js";
import type { Answer, EventSource, FollowedEvent, Question } from "../../machines/session/events.js";
import type { Logger } from "../observe/log.js";
import type { SessionHandle } from "../session/handle.js";
import { mayBeOpen } from "../session/lookups.js";
import type { Outbox } from "./outbox.js";
import { textPost } from "./posts.js";

/** Short enough to type, and long enough never to fit a later question by accident. */
const codeOf = (id: string) => id.slice(0, 6);

const isOpen = (session: SessionHandle, id: string) => mayBeOpen(session, id).catch(() => true);

interface OpenQuestion {
  session: SessionHandle;
  question: Question & EventSource;
  to: Address;
}

/** Shows permission questions in a platform's chats, and passes on the answers. Only a session settles a question. */
export class ChatQuestions {
  /** The sessions whose events `hear` has to be given. */
  readonly asking = new Subject<SessionHandle>();
  readonly #open = new Map<string, OpenQuestion>();

  /** `traits` gives nothing while the platform is down. */
  constructor(
    private readonly outbox: Outbox,
    private readonly traits: () => Traits | undefined,
    private readonly log: Logger,
  ) {
    outbox.givenUp.subscribe((key) => {
      const [, open] = [...this.#open].find(([id]) => this.#key("question", id) === key) ?? [];
      if (open) this.#answer(open, false).catch(this.#logFailure);
    });
  }

  /** The question's ending is stored with it, so that the next start takes away buttons that a crash left behind. */
  async ask(
    session: SessionHandle,
    question: Question & EventSource,
    { to, replyTo }: { to: Address; replyTo?: TextPayload["replyTo"] },
  ): Promise<void> {
    const { id, sessionId } = question;
    if (this.#open.has(id)) return;
    // Listed before the check, so that no answer falls between the two.
    this.#open.set(id, { session, question, to });
    this.asking.next(session);
    if (!(await isOpen(session, id))) this.#open.delete(id);
    if (!this.#open.has(id)) return;

    const traits = this.traits();
    const command = (word: string) => `\`${traits?.commandPrefix ?? "/"}${word} ${codeOf(id)}\``;
    const whole = questionText(question.session, question);
    const text = whole ?? tooLongToAllow(question.session);
    const buttons: TextPayload["buttons"] = [
      { label: "Allow", data: `approve:${id}`, style: "primary" },
      { label: "Deny", data: `deny:${id}`, style: "danger" },
    ];
    const payload = traits?.buttons
      ? { text, buttons: whole ? buttons : buttons.slice(1) }
      : { text: `${text}\n\nReply ${whole ? `${command("approve")} or ` : ""}${command("deny")}.` };
    const key = this.#key("question", id);
    const ending = { text: settledText(question, "withdrawn"), editOnly: true };
    const posts = [
      textPost(key, to, { ...payload, replyTo }, { sessionId }),
      textPost(this.#key("settled", id), to, ending, { sessionId, replaces: key, reserved: true }),
    ];
    await this.outbox.put(posts).catch((error) => {
      this.#open.delete(id);
      throw error;
    });
  }

  hasOpen(sessionId: string): boolean {
    return [...this.#open.values()].some(({ session }) => session.id === sessionId);
  }

  async hear(session: SessionHandle, event: FollowedEvent): Promise<void> {
    if (event.type === "answer") return this.#settle(event.id, event.answer);
    const isClosed = event.type === "state" && event.state === "closed";
    if (event.type !== "outcome" && event.type !== "synced" && !isClosed) return;
    for (const [id, { question }] of this.#open) {
      if (question.sessionId !== session.id) continue;
      const isOver = event.type === "synced" ? !(await isOpen(session, id)) : isClosed || question.turn === event.turn;
      if (isOver) this.#settle(id, "withdrawn");
    }
  }

  /** The sender has been checked. Resolves with what to tell them. */
  press({ chat, data, sender }: Press): Promise<string> {
    const [, word, id = ""] = /^(approve|deny):(.+)$/.exec(data) ?? [];
    const open = this.#open.get(id);
    return this.#answer(open?.to.chat === chat ? open : undefined, word === "approve", sender);
  }

  /** A bare "approve" could be meant for an earlier question, so the code is required. */
  command({ chat, sender }: InboundMessage, code: string, allow: boolean): Promise<string> {
    const found = [...this.#open].find(
      ([id, { to }]) => to.chat === chat && [id, codeOf(id)].includes(code.toLowerCase()),
    );
    return this.#answer(found?.[1], allow, sender);
  }

  async #answer(open: OpenQuestion | undefined, allow: boolean, sender?: Sender): Promise<string> {
    if (!open) return EXPIRED;
    const { question } = open;
    if (allow && !questionText(question.session, question)) return tooLongToAllow(question.session);
    const session = open.session.as({ kind: "chat", platform: this.outbox.platform, sender: sender?.id });
    if (!(await (allow ? session.approve(question.id) : session.deny(question.id)))) return EXPIRED;
    // After a gap, a follower can tell only that the question has ended, and not how.
    this.#settle(question.id, allow ? "allowed" : "denied");
    return allow ? "Allowed." : "Denied.";
  }

  /** Takes the question's buttons away. The first ending counts. */
  #settle(id: string, answer: Answer) {
    const open = this.#open.get(id);
    if (!open) return;
    this.#open.delete(id);
    const { payload } = textPost(id, open.to, { text: settledText(open.question, answer), editOnly: true });
    this.outbox.release(this.#key("settled", id), open.to.chat, payload).catch(this.#logFailure);
  }

  /** In a cluster a question can outlive the host that posted it, and the next host has to post it anew. */
  #key(purpose: "question" | "settled", id: string) {
    return `${purpose}:${id}:${this.outbox.inherited}`;
  }

  readonly #logFailure = (error: unknown) =>
    this.log.error({ platform: this.outbox.platform, cause: messageOf(error) }, "A question could not be closed");
}
