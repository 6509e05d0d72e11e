import type { Address, InboundMessage, Press, Sender } from "../../machines/chat/inbound.js";
import type { Traits } from "../../machines/chat/port.js";
import type { TextLetter } from "../../machines/chat/records.js";
import { EXPIRED, questionText, settledText, tooLongToAllow } from "../../machines/chat/wording.js";
import { messageOf } from "../../machines/errors.js";
import type { Answer, EventSource, Question, SessionEvent } from "../../machines/session/events.js";
import type { Logger } from "../observe/log.js";
import type { Sessions } from "../session/sessions.js";
import { type Outbox, textPost } from "./outbox.js";

/** Short enough to type, and long enough never to fit a later question by accident. */
const codeOf = (id: string) => id.slice(0, 6);

type Asked = Question & EventSource;

/** The permission questions that are open in a platform's chats. The session settles each; this shows it. */
export class Questions {
  readonly #open = new Map<string, { question: Asked; to: Address }>();

  constructor(
    private readonly outbox: Outbox,
    private readonly sessions: Sessions,
    private readonly log: Logger,
  ) {
    outbox.givenUp.subscribe((key) => {
      const [, open] = [...this.#open].find(([id]) => this.#key("question", id) === key) ?? [];
      if (open) this.#answer(open.question, false).catch(this.#logFailure);
    });
  }

  /** Its ending is stored with it, so that the next start takes away buttons that a crash left behind. */
  ask(to: Address, question: Asked, traits?: Traits, replyTo?: TextLetter["replyTo"]): Promise<void> {
    const { id, session, sessionId } = question;
    this.#open.set(id, { question, to });
    const command = (word: string) => `\`${traits?.commandPrefix ?? "/"}${word} ${codeOf(id)}\``;
    const whole = questionText(session, question);
    const text = whole ?? tooLongToAllow(session);
    const buttons: TextLetter["buttons"] = [
      { label: "Allow", data: `approve:${id}`, style: "primary" },
      { label: "Deny", data: `deny:${id}`, style: "danger" },
    ];
    const letter = traits?.buttons
      ? { text, buttons: whole ? buttons : buttons.slice(1) }
      : { text: `${text}\n\nReply ${whole ? `${command("approve")} or ` : ""}${command("deny")}.` };
    const key = this.#key("question", id);
    const ending = { text: settledText(question, "withdrawn"), editOnly: true };
    return this.outbox.put([
      textPost(key, to, { ...letter, replyTo }, { sessionId }),
      textPost(this.#key("settled", id), to, ending, { sessionId, replaces: key, reserved: true }),
    ]);
  }

  /** The ids of a session's questions that are shown as open. */
  openIn(sessionId: string): string[] {
    return [...this.#open].flatMap(([id, { question }]) => (question.sessionId === sessionId ? id : []));
  }

  hear(event: SessionEvent): void {
    if (event.type === "answer") this.settle(event.id, event.answer);
    if (event.type !== "outcome") return;
    for (const [id, { question }] of this.#open) {
      if (question.sessionId === event.sessionId && question.turn === event.turn) this.settle(id, "withdrawn");
    }
  }

  /** The sender has been checked. Resolves with what to tell them. */
  press({ chat, data, sender }: Press): Promise<string> {
    const [, word, id = ""] = /^(approve|deny):(.+)$/.exec(data) ?? [];
    const open = this.#open.get(id);
    return this.#answer(open?.to.chat === chat ? open.question : undefined, word === "approve", sender);
  }

  /** A bare "approve" could be meant for an earlier question, so the code is required. */
  command({ chat, sender }: InboundMessage, code: string, allow: boolean): Promise<string> {
    const found = [...this.#open].find(
      ([id, { to }]) => to.chat === chat && [id, codeOf(id)].includes(code.toLowerCase()),
    );
    return this.#answer(found?.[1].question, allow, sender);
  }

  async #answer(question: Asked | undefined, allow: boolean, sender?: Sender): Promise<string> {
    if (question && allow && !questionText(question.session, question)) return tooLongToAllow(question.session);
    const caller = { kind: "chat", platform: this.outbox.platform, sender: sender?.id } as const;
    const session = question && (await this.sessions.get(question.sessionId))?.as(caller);
    const counted = question && (await (allow ? session?.approve(question.id) : session?.deny(question.id)));
    if (!counted) return EXPIRED;
    // The event that says so may be lost between nodes.
    this.settle(question.id, allow ? "allowed" : "denied");
    return allow ? "Allowed." : "Denied.";
  }

  /** Takes its buttons away. The first ending counts. */
  settle(id: string, answer: Answer): void {
    const open = this.#open.get(id);
    if (!open) return;
    this.#open.delete(id);
    const { letter } = textPost(id, open.to, { text: settledText(open.question, answer), editOnly: true });
    this.outbox.release(this.#key("settled", id), open.to.chat, letter).catch(this.#logFailure);
  }

  /** In a cluster a question can outlive the host that posted it, and the next one has to post it anew. */
  #key(purpose: "question" | "settled", id: string) {
    return `${purpose}:${id}:${this.outbox.inherited}`;
  }

  readonly #logFailure = (error: unknown) =>
    this.log.error({ platform: this.outbox.platform, cause: messageOf(error) }, "A question could not be closed");
}
