import { type Observable, startWith } from "rxjs";
import { answerOf, noticeText, warning } from "../../machines/chat/wording.js";
import { isReport } from "../../machines/delegation/turn-ids.js";
import { messageOf } from "../../machines/errors.js";
import type { FollowedEvent, SessionEvent } from "../../machines/session/events.js";
import { isQuestion } from "../../machines/session/question-events.js";
import { Channels } from "../session/channels.js";
import type { SessionHandle } from "../session/handle.js";
import type { Sessions } from "../session/sessions.js";
import { type Conductor, conductorReads, conductorWrites } from "../store/chat-conductors.js";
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
  /** What the store has of this, for a session that may delegate. */
  kept?: Conductor<Origin> | undefined;
  /** Of the time since that turn. */
  files: FilePosts;
  running?: string | undefined;
  /** By turn id, so that a change does not visit every message of a long queue. */
  isRunning: Channels<boolean>;
}

function noteRunning(watch: Watch, turn: string | undefined) {
  const before = watch.running;
  if (turn === before) return;
  watch.running = turn;
  if (before) watch.isRunning.publish(before, false);
  if (turn) watch.isRunning.publish(turn, true);
}

/** Follows the sessions that concern a platform's chats, for their state, answers and words between turns. */
export class SessionWatcher {
  readonly #watches = new Map<string, Watch>();
  #notices = 0;

  constructor(
    private readonly scope: Scope,
    private readonly outbox: Outbox,
    private readonly questions: ChatQuestions,
    private readonly sessions: () => Sessions,
  ) {
    questions.asking.subscribe((session) => this.#watch(session));
  }

  /** Call it before the prompt is sent, so that the turn's start is not missed. */
  expect(session: SessionHandle, turn: string, origin: Origin): void {
    const watch = this.#watch(session);
    watch.origins.set(turn, origin);
    if (session.mayDelegate) this.#keep(session, watch, { turn, origin });
  }

  /** Takes up the sessions whose answers may come long after their messages, once their children have reported. */
  async resume(): Promise<void> {
    const { store } = this.sessions().services;
    for (const { sessionId, ...kept } of await store.read(conductorReads.of<Origin>(this.outbox.platform))) {
      const session = await this.sessions().get(sessionId);
      if (!session) await store.commit(conductorWrites.remove(this.outbox.platform, sessionId));
      else if (!this.#watches.has(sessionId)) this.#watch(session, kept);
    }
  }

  /** For a prompt that the session did not accept. */
  forget(session: SessionHandle, turn: string): void {
    this.#watches.get(session.id)?.origins.delete(turn);
  }

  /** For a platform that is no longer configured. */
  forgetAll(): void {
    for (const watch of this.#watches.values()) Object.assign(watch, { origins: new Map(), latest: undefined });
  }

  /** Whether the turn runs, at each change. A turn that runs already begins with true. */
  isRunning(session: SessionHandle, turn: string): Observable<boolean> {
    const watch = this.#watch(session);
    const changes = watch.isRunning.of(turn);
    return watch.running === turn ? changes.pipe(startWith(true)) : changes;
  }

  #watch(session: SessionHandle, kept?: Watch["kept"]): Watch {
    const known = this.#watches.get(session.id);
    if (known) return known;
    const watch = {
      kept,
      latest: kept?.origin,
      origins: new Map(kept && [[kept.turn, kept.origin]]),
      files: new FilePosts(),
      isRunning: new Channels<boolean>(),
    };
    this.#watches.set(session.id, watch);
    this.#follow(session, watch).catch(this.scope.fail);
    return watch;
  }

  async #follow(session: SessionHandle, watch: Watch) {
    const left = new AbortController();
    const withdraw = this.scope.defer(() => left.abort());
    const follower = session.follow({ signal: left.signal, cursor: watch.kept?.cursor });
    for await (const event of follower) {
      if (this.scope.signal.aborted) break;
      await this.questions.hear(session, event);
      // A post that cannot be stored is no reason to restart every platform.
      await this.#hear(session, watch, event).catch((error) =>
        this.scope.log.error({ session: session.name, cause: messageOf(error) }, "A chat could not be told"),
      );
      if (watch.kept && event.type === "outcome")
        this.#keep(session, watch, { ...watch.kept, cursor: follower.cursor() });
      if (event.type !== "state") continue;
      const isOfUse = event.turn || watch.latest || watch.origins.size > 0 || this.questions.hasOpen(session.id);
      if (event.state !== "closed" && isOfUse) continue;
      this.#watches.delete(session.id);
      if (watch.kept) this.#keep(session, watch, undefined);
      break;
    }
    withdraw();
  }

  async #hear(session: SessionHandle, watch: Watch, event: FollowedEvent) {
    // A turn that reads children's results carries on the one before it.
    const origin = event.turn && !isReport(event.turn) ? watch.origins.get(event.turn) : watch.latest;
    if (event.type === "state") noteRunning(watch, event.turn);
    // A turn that could not connect may never be seen to start.
    if (event.type === "started" || (event.type === "outcome" && event.outcome.kind === "failed"))
      watch.latest = origin;
    if (event.type === "started") watch.files = new FilePosts();
    if (event.type === "outcome") watch.origins.delete(event.turn ?? "");
    if (!origin) return;
    // After a gap, a question from between turns comes under the id of the running turn.
    if (isQuestion(event)) await this.questions.ask(session, event, origin);
    if (event.type === "outcome" && isReport(event.turn)) await this.#answer(session, origin, event);
    if (event.type === "file" && (!event.turn || isReport(event.turn)))
      await this.outbox.put(watch.files.postsFor(origin, event));
    if (event.type === "activity") await this.#say(origin, `activity-${event.id}`, answerOf(event, event.session));
    if (event.type === "notice" && !event.turn)
      await this.#say(origin, `notice-${this.scope.clock.now()}-${++this.#notices}`, noticeText(event));
  }

  async #answer(session: SessionHandle, origin: Origin, event: SessionEvent & { type: "outcome" }) {
    const { outcome, sessionId, turn = "" } = event;
    if (outcome.kind === "deferred" || outcome.kind === "cancelled") return;
    await this.#say(origin, `answer-${turn}`, answerOf(outcome, session.name));
    if (outcome.kind !== "completed")
      await this.#say(
        origin,
        `ending-${turn}`,
        warning(outcome.kind === "failed" ? "Failed" : "Interrupted", outcome.message),
      );
    this.sessions().port.unwatched.seen({ sessionId, turn }, outcome);
  }

  /** A write that fails costs only the answers that come after a restart, and `[notify]` has those. */
  #keep({ id }: SessionHandle, watch: Watch, kept: Watch["kept"]) {
    const { platform } = this.outbox;
    watch.kept = kept && { cursor: watch.kept?.cursor, ...kept };
    const write = watch.kept ? conductorWrites.keep(platform, id, watch.kept) : conductorWrites.remove(platform, id);
    this.sessions()
      .services.store.commit(write)
      .catch(() => {});
  }

  async #say(origin: Origin, purpose: string, text: string | undefined) {
    if (text) await this.outbox.put([replyPost(origin, purpose, text)]);
  }
}
