import { BehaviorSubject, type Observable } from "rxjs";
import { answerOf, noticeText } from "../../machines/chat/wording.js";
import { messageOf } from "../../machines/errors.js";
import type { FollowedEvent } from "../../machines/session/events.js";
import { isQuestion } from "../../machines/session/question-events.js";
import type { SessionHandle } from "../session/handle.js";
import type { Scope } from "../supervisor/scope.js";
import { FilePosts } from "./file-posts.js";
import type { Outbox } from "./outbox.js";
import { type Origin, replyPost } from "./posts.js";
import type { ChatQuestions } from "./questions.js";

interface Watch {
  /** Of the unfinished turns that this platform prompted, by turn id. */
  origins: Map<string, Origin>;
  /** Of the session's latest turn, if this platform prompted it. */
  latest?: Origin | undefined;
  /** Of the time since that turn. */
  files: FilePosts;
  running: BehaviorSubject<string | undefined>;
}

/** Follows the sessions that concern a platform's chats, for their state, answers and words between turns. */
export class SessionWatcher {
  readonly #watches = new Map<string, Watch>();
  #notices = 0;

  constructor(
    private readonly scope: Scope,
    private readonly outbox: Outbox,
    private readonly questions: ChatQuestions,
  ) {
    questions.asking.subscribe((session) => this.#watch(session));
  }

  /** Call it before the prompt is sent, so that the turn's start is not missed. */
  expect(session: SessionHandle, turn: string, origin: Origin): void {
    this.#watch(session).origins.set(turn, origin);
  }

  /** For a prompt that the session did not accept. */
  forget(session: SessionHandle, turn: string): void {
    this.#watches.get(session.id)?.origins.delete(turn);
  }

  /** For a platform that is no longer configured. */
  forgetAll(): void {
    for (const watch of this.#watches.values()) Object.assign(watch, { origins: new Map(), latest: undefined });
  }

  runningTurn(session: SessionHandle): Observable<string | undefined> {
    return this.#watch(session).running;
  }

  #watch(session: SessionHandle): Watch {
    const known = this.#watches.get(session.id);
    if (known) return known;
    const watch = {
      origins: new Map(),
      files: new FilePosts(),
      running: new BehaviorSubject<string | undefined>(undefined),
    };
    this.#watches.set(session.id, watch);
    this.#follow(session, watch).catch(this.scope.fail);
    return watch;
  }

  async #follow(session: SessionHandle, watch: Watch) {
    const left = new AbortController();
    const withdraw = this.scope.defer(() => left.abort());
    for await (const event of session.follow({ signal: left.signal })) {
      if (this.scope.signal.aborted) break;
      await this.questions.hear(session, event);
      // A post that cannot be stored is no reason to restart every platform.
      await this.#hear(session, watch, event).catch((error) =>
        this.scope.log.error({ session: session.name, cause: messageOf(error) }, "A chat could not be told"),
      );
      if (event.type !== "state") continue;
      const isOfUse = event.turn || watch.latest || watch.origins.size > 0 || this.questions.hasOpen(session.id);
      if (event.state !== "closed" && isOfUse) continue;
      this.#watches.delete(session.id);
      break;
    }
    withdraw();
  }

  async #hear(session: SessionHandle, watch: Watch, event: FollowedEvent) {
    const origin = event.turn ? watch.origins.get(event.turn) : watch.latest;
    if (event.type === "state") watch.running.next(event.turn);
    // A turn that could not connect may never be seen to start.
    if (event.type === "started" || (event.type === "outcome" && event.outcome.kind === "failed"))
      watch.latest = origin;
    if (event.type === "started") watch.files = new FilePosts();
    if (event.type === "outcome") watch.origins.delete(event.turn ?? "");
    if (!origin) return;
    // After a gap, a question from between turns comes under the id of the running turn.
    if (isQuestion(event)) await this.questions.ask(session, event, origin);
    if (event.type === "file" && !event.turn) await this.outbox.put(watch.files.postsFor(origin, event));
    if (event.type === "activity") await this.#say(origin, `activity-${event.id}`, answerOf(event, event.session));
    if (event.type === "notice" && !event.turn)
      await this.#say(origin, `notice-${this.scope.clock.now()}-${++this.#notices}`, noticeText(event));
  }

  async #say(origin: Origin, purpose: string, text: string | undefined) {
    if (text) await this.outbox.put([replyPost(origin, purpose, text)]);
  }
}
