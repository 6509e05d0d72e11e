import { Subject } from "rxjs";
import { isForm, type Values } from "../../machines/agent/form.js";
import type { Address, InboundMessage, Press, Sender } from "../../machines/chat/inbound.js";
import type { Traits } from "../../machines/chat/port.js";
import { type Card, cardOf, type Move, moveFor } from "../../machines/chat/question-card.js";
import type { TextPayload } from "../../machines/chat/records.js";
import { literal } from "../../machines/chat/split.js";
import { EXPIRED, FOR_OWNERS, settledText, tooLongToAllow } from "../../machines/chat/wording.js";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import type { Answer, EventSource, FollowedEvent } from "../../machines/session/events.js";
import { maySkip, stepsOf } from "../../machines/session/form-text.js";
import { expectation } from "../../machines/session/form-values.js";
import { isQuestion, type OpenQuestion } from "../../machines/session/question-events.js";
import type { Logger } from "../observe/log.js";
import { Sequences } from "../sequence.js";
import type { SessionHandle } from "../session/handle.js";
import { mayBeOpen } from "../session/lookups.js";
import { matchesPattern } from "../session/settlement.js";
import type { Reserved } from "../store/chat-outbox.js";
import type { Outbox } from "./outbox.js";
import { type Origin, textPost } from "./posts.js";

const isOpen = (session: SessionHandle, id: string) => mayBeOpen(session, id).catch(() => true);

/** The key of its ending. A form past its first field begins again, since the earlier values were not stored. */
const FIRST_CARD = /^settled:(\w+):0:(\d+)(:copy)?(:owners)?$/;

const questionOf = ({ key }: Reserved) => FIRST_CARD.exec(key)?.[1] ?? "";

const HELD = "Its session is away for now. The answer is passed on once it is back; if the buttons stay, press again.";
const NOTED = "Noted.";
const UNCLEAR = "That names none of the choices, so the question is still open.";

interface Shown {
  session: SessionHandle;
  question: OpenQuestion & EventSource;
  to: Address;
  replyTo?: TextPayload["replyTo"];
  /** A form is asked one field at a time. */
  step: number;
  card: Card;
  /** Of the earlier steps. */
  values: Values;
  /** Which start posted the card. A later one that has to post it anew needs other keys. */
  start: number;
  /** `[notify]` sent the card, and the question may have another in the chat that prompted it. */
  isCopy: boolean;
  /** As it was posted, since the card's keys say so. */
  isForOwners: boolean;
  /** The chat has since been asked the same question itself, which any of its senders may answer. */
  isForAll?: boolean;
}

export interface QuestionsHost {
  /** Nothing while the platform is down. */
  traits(): Traits | undefined;
  findSession(id: string): Promise<SessionHandle | undefined>;
  mayFollowUp(chat: string, sender: string): boolean;
}

const placeOf = ({ question, isCopy }: Pick<Shown, "question" | "isCopy">) => `${question.id}${isCopy ? ":copy" : ""}`;

/** Among the notices of many sessions, nothing else would say whose question it was. */
const endingOf = ({ card, question, isCopy }: Shown, answer: Answer, choice?: string) =>
  settledText(card.subject, answer, choice) + (isCopy ? ` (${literal(question.session)})` : "");

/** Shows questions in a platform's chats, and passes on the answers. Only a session settles a question. */
export class ChatQuestions {
  /** The sessions whose events `hear` has to be given. */
  readonly asking = new Subject<SessionHandle>();
  /** By `placeOf`. */
  readonly #open = new Map<string, Shown>();
  /** By key: the endings of cards whose workflow has yet to ask again since this start, or whose home is down. */
  readonly #awaited = new Map<string, Reserved>();
  /** By question id: presses that came while its session could not take them. */
  readonly #held = new Map<string, Press>();
  /** By question id: presses on their way to its session. */
  readonly #pressing = new Sequences();
  #recovered: Promise<void> | undefined;

  constructor(
    private readonly outbox: Outbox,
    private readonly log: Logger,
    private readonly host: QuestionsHost,
  ) {
    outbox.givenUp.subscribe((key) => {
      const shown = [...this.#open.values()].find((each) => this.#key("question", each) === key);
      if (shown && !shown.isCopy) this.#apply(shown, { type: "deny" }).catch(this.#logFailure);
    });
  }

  /** Takes up the cards of earlier starts whose questions are still open, and takes the others' buttons away. */
  recover(): Promise<void> {
    this.#recovered ??= this.#recover().catch((error) => {
      this.#recovered = undefined;
      throw error;
    });
    return this.#recovered;
  }

  async #recover() {
    const settle = async (ending: Reserved) => {
      const found = await this.#sessionOf(ending).catch(() => undefined);
      const isShown = found?.open && this.#showAgain(ending, found.session, found.open);
      const isAwaited = found?.mayAskAgain && !found.open;
      if (!found || !(isShown || isAwaited)) return this.outbox.release(ending.key, ending.chat);
      if (isAwaited) this.#awaited.set(ending.key, ending);
      this.asking.next(found.session);
    };
    await Promise.all((await this.outbox.leftReserved()).map(settle));
  }

  async #sessionOf({ key, sessionId }: Reserved) {
    const [, id] = FIRST_CARD.exec(key) ?? [];
    const session = id && sessionId ? await this.host.findSession(sessionId) : undefined;
    if (!session) return undefined;
    const { questions, turn, state, error } = await session.status();
    const open = questions.find((question) => question.id === id);
    const mayAskAgain = (session.isAsker && state !== "closed") || error?.code === "node_down";
    return { session, open: open && { ...open, turn }, mayAskAgain };
  }

  #showAgain({ key, chat, payload }: Reserved, session: SessionHandle, open: OpenQuestion & Pick<EventSource, "turn">) {
    const [, , start, copy, owners] = FIRST_CARD.exec(key) ?? [];
    if (payload?.kind !== "text") return false;
    const question = { ...open, session: session.name, sessionId: session.id };
    const { traits } = this.host;
    const shown: Shown = {
      ...{ session, question, to: { chat, thread: payload.thread }, step: 0, values: {}, start: Number(start) },
      ...{ isCopy: !!copy, isForOwners: !!owners },
      // The platform is not up yet.
      get card() {
        return cardOf(question.session, question, 0, traits());
      },
    };
    this.#open.set(placeOf(shown), shown);
    return true;
  }

  /** Gives a question its cards of earlier starts. Without `question`, the session's cards end. */
  #takeAwaited(session: SessionHandle, question?: Shown["question"]) {
    for (const ending of this.#awaited.values()) {
      if (ending.sessionId !== session.id) continue;
      const isSame = question && questionOf(ending) === question.id;
      // An agent can have several questions open.
      if (question && !isSame && !session.isAsker) continue;
      if (isSame && this.#showAgain(ending, session, question)) this.#awaited.delete(ending.key);
      else this.#endAwaited(ending);
    }
  }

  #endAwaited(ending: Reserved) {
    this.#held.delete(questionOf(ending));
    if (this.#awaited.delete(ending.key)) this.outbox.release(ending.key, ending.chat).catch(this.#logFailure);
  }

  /** A chat shows a question once, whoever asks for it. */
  async ask(
    session: SessionHandle,
    question: Shown["question"],
    origin: Pick<Shown, "to" | "replyTo"> & Pick<Origin, "isForOwners">,
    isCopy = false,
  ): Promise<void> {
    const { id } = question;
    const place = placeOf({ question, isCopy });
    await this.recover();
    this.#takeAwaited(session, question);
    const known = this.#cardsOf(id).find(({ to }) => to.chat === origin.to.chat);
    if (known && !isCopy && !origin.isForOwners) known.isForAll = true;
    if (known || this.#open.has(place)) return;
    const card = cardOf(question.session, question, 0, this.host.traits());
    const shown = {
      session,
      question,
      to: origin.to,
      replyTo: origin.replyTo,
      step: 0,
      card,
      values: {},
      start: this.outbox.inherited,
      isCopy,
      isForOwners: origin.isForOwners ?? false,
    };
    // Listed before the check, so that no answer falls between the two.
    this.#open.set(place, shown);
    this.asking.next(session);
    if (!(await isOpen(session, id))) this.#open.delete(place);
    if (this.#open.has(place)) await this.#post(shown);
  }

  hasOpen(sessionId: string): boolean {
    const cards = [...[...this.#open.values()].map(({ question }) => question), ...this.#awaited.values()];
    return cards.some((card) => card.sessionId === sessionId);
  }

  async hear(session: SessionHandle, event: FollowedEvent): Promise<void> {
    const isClosed = event.type === "state" && event.state === "closed";
    if (isQuestion(event) || isClosed) this.#takeAwaited(session, isQuestion(event) ? event : undefined);
    if (isQuestion(event) || event.type === "state" || event.type === "synced") this.#pressAgain(session);
    // A restart withdraws a workflow's question only until it is asked again.
    if (session.isAsker && !isClosed && (event.type !== "answer" || event.answer === "withdrawn")) return;
    if (event.type === "answer") return this.#settle(event.id, event.answer, event.option?.label);
    // The question may still be open for the next start.
    if (event.type === "outcome" && event.outcome.kind === "deferred") return;
    if (event.type !== "outcome" && event.type !== "synced" && !isClosed) return;
    for (const ending of this.#awaited.values())
      if (ending.sessionId === session.id && !(await isOpen(session, questionOf(ending)))) this.#endAwaited(ending);
    for (const { question } of this.#open.values()) {
      if (question.sessionId !== session.id) continue;
      const { id } = question;
      const isOver = event.type === "synced" ? !(await isOpen(session, id)) : isClosed || question.turn === event.turn;
      // A press that is on its way knows better how the question ended.
      if (isOver) await this.#pressing.run(id, async () => this.#settle(id, "withdrawn"));
    }
  }

  /** The sender has been checked. Resolves with what to tell them. */
  async press(press: Press): Promise<string> {
    const { chat, data, sender } = press;
    const [, id = "", step, index] = /^choose:(\w+):(\d+):(\d+)$/.exec(data) ?? [];
    const shown = this.#cardsOf(id).find(({ to }) => to.chat === chat);
    const move = shown?.step === Number(step) && shown.card.choices[Number(index)];
    const isAwaited = [...this.#awaited.values()].some((ending) => ending.chat === chat && questionOf(ending) === id);
    if (!move && (shown || !isAwaited)) return EXPIRED;
    // Held before the attempt, since the session may come back during it.
    this.#held.set(id, press);
    if (!move) return HELD;
    const apply = async () => (this.#cardsOf(id).includes(shown) ? this.#apply(shown, move, sender) : EXPIRED);
    const words = await this.#pressing.run(id, apply).catch((error) => {
      if (error instanceof HoldfastError && ["node_down", "session_moved"].includes(error.code)) return HELD;
      return messageOf(error);
    });
    const isTooEarly =
      words === HELD || (words === EXPIRED && shown.session.isAsker && this.#cardsOf(id).includes(shown));
    if (!isTooEarly && this.#held.get(id) === press) this.#held.delete(id);
    return isTooEarly ? HELD : words;
  }

  #pressAgain(session: SessionHandle) {
    for (const [id, press] of [...this.#held])
      if (this.#cardsOf(id)[0]?.session.id === session.id) void this.press(press);
  }

  /** A bare "approve" could be meant for an earlier question, so `argument` has to begin with the code. */
  async command({ chat, sender }: InboundMessage, word: "approve" | "deny" | "answer", argument: string) {
    const [, code = "", text = ""] = /^(\S*)\s*(.*)$/s.exec(argument) ?? [];
    const shown = this.#inChat(chat).find(({ question, card }) =>
      [question.id, card.code].includes(code.toLowerCase()),
    );
    if (!shown) return EXPIRED;
    this.#held.delete(shown.question.id);
    if (word === "deny") return this.#apply(shown, { type: "deny", reason: text }, sender);
    // Words after "approve" may be a condition, which the agent would never hear.
    const move = word === "answer" ? moveFor(shown.card, text) : text ? undefined : { type: word };
    const words = move ? await this.#apply(shown, move, sender) : UNCLEAR;
    // The form's next field has to stay the last message, since that is the one that people reply to.
    return words === NOTED ? "" : words;
  }

  /** The code of the open question that a message replies to, if it does. */
  async codeFor({ chat, thread, replyTo }: InboundMessage): Promise<string | undefined> {
    const here = replyTo === undefined ? [] : this.#inChat(chat);
    for (const shown of here) {
      if (await this.outbox.wasPostedAs(this.#key("question", shown), replyTo ?? "")) return shown.card.code;
    }
    const [only, another] = here.filter(({ to }) => thread !== undefined && to.thread === thread);
    if (!only || another || !this.host.traits()?.repliesAreThreads) return undefined;
    // What was written before the question could be read is no reply to it.
    const isVisible = (await this.outbox.delivery(this.#key("question", only)))?.state === "delivered";
    return isVisible ? only.card.code : undefined;
  }

  #cardsOf(id: string) {
    return [this.#open.get(id), this.#open.get(`${id}:copy`)].filter((shown) => shown !== undefined);
  }

  #inChat(chat: string) {
    return [...this.#open.values()].filter(({ to }) => to.chat === chat);
  }

  /** The card's ending is stored with it, so that the next start takes away buttons that a crash left behind. */
  async #post(shown: Shown) {
    const { question, to, replyTo, card } = shown;
    const { sessionId } = question;
    const key = this.#key("question", shown);
    const ending = { text: endingOf(shown, "withdrawn"), editOnly: true };
    const posts = [
      textPost(key, to, { ...card.payload, replyTo }, { sessionId }),
      textPost(this.#key("settled", shown), to, ending, { sessionId, replaces: key, reserved: true }),
    ];
    await this.outbox.put(posts).catch((error) => {
      this.#open.delete(placeOf(shown));
      throw error;
    });
  }

  async #apply(shown: Shown, move: Move, sender?: Sender): Promise<string> {
    const { question, card } = shown;
    const isGuarded = shown.isForOwners && !shown.isForAll;
    if (isGuarded && sender && !this.host.mayFollowUp(shown.to.chat, sender.id)) return FOR_OWNERS;
    if (card.isTooLong && move.type !== "deny") return tooLongToAllow(question.session);
    const session = shown.session.as({ kind: "chat", platform: this.outbox.platform, sender: sender?.id });
    if (move.type === "fill") return this.#fill(shown, session, move);
    const { type, option, remember, reason, label } = move;
    const { id } = question;
    if (!(await (type === "deny" ? session.deny(id, { option, reason }) : session.approve(id, { option, remember }))))
      return EXPIRED;
    // After a gap, a follower can tell only that the question has ended, and not how.
    this.#settle(id, type === "deny" ? "denied" : isForm(question) ? "answered" : "allowed", option && label);
    if (type === "deny") return reason ? "Denied. The agent is told why." : "Denied.";
    return remember ? "Allowed for this session. `status` lists that, and `forget` takes it back." : "Allowed.";
  }

  async #fill(shown: Shown, session: SessionHandle, move: Move & { type: "fill" }): Promise<string> {
    const { question, card } = shown;
    const { field } = card;
    const value = field && move.values[field.name];
    const isMissing = field && Object.keys(move.values).length === 0 && !maySkip(field);
    const expected = isMissing
      ? "an answer"
      : field && value !== undefined && expectation(field, value, matchesPattern);
    if (expected) return `That does not fit. It takes ${literal(expected, 1000)}.`;
    const values = { ...shown.values, ...move.values };
    const given = field && !field.secret ? move.label : undefined;
    const step = shown.step + 1;
    if (isForm(question) && step < stepsOf(question.fields).length) {
      const next = {
        ...shown,
        step,
        values,
        start: this.outbox.inherited,
        card: cardOf(question.session, question, step, this.host.traits()),
      };
      this.#close(shown, "answered", given);
      this.#open.set(placeOf(next), next);
      await this.#post(next);
      return NOTED;
    }
    if (!(await session.answer(question.id, values))) return EXPIRED;
    this.#settle(question.id, "answered", given);
    return "Answered.";
  }

  /** Ends each card of a question. The first ending counts. */
  #settle(id: string, answer: Answer, choice?: string) {
    for (const shown of this.#cardsOf(id)) this.#close(shown, answer, choice);
  }

  /** Takes the card's buttons away. Where cards have none, only a new message can say that a copy is outdated. */
  #close(shown: Shown, answer: Answer, choice?: string) {
    this.#open.delete(placeOf(shown));
    this.#held.delete(shown.question.id);
    const { to, card, question, isCopy } = shown;
    const editOnly = !isCopy || card.payload.buttons !== undefined;
    const { payload } = textPost(question.id, to, { text: endingOf(shown, answer, choice), editOnly });
    this.outbox.release(this.#key("settled", shown), to.chat, payload).catch(this.#logFailure);
  }

  #key(purpose: "question" | "settled", { question, step, start, isCopy, isForOwners }: Shown) {
    return `${purpose}:${question.id}:${step}:${start}${isCopy ? ":copy" : ""}${isForOwners ? ":owners" : ""}`;
  }

  readonly #logFailure = (error: unknown) =>
    this.log.error({ platform: this.outbox.platform, cause: messageOf(error) }, "A question could not be closed");
}
