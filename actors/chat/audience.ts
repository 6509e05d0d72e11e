import { answerOf, warning } from "../../machines/chat/wording.js";
import { messageOf } from "../../machines/errors.js";
import type { SessionEvent } from "../../machines/session/events.js";
import type { Session } from "../session/api.js";
import type { Scope } from "../supervisor/scope.js";
import type { PlatformContext } from "./context.js";
import { type Origin, postFor } from "./entry.js";
import type { Reply } from "./reply.js";

/** Events from other nodes may be lost, so this often a session that owes a reply is asked how it stands. */
const LOOK_EVERY = 5000;

interface Watch {
  /** By turn id. */
  replies: Map<string, Reply>;
  running?: Reply | undefined;
  /** The session's latest turn, if that came from this platform. It stays for as long as the session is open. */
  latest?: { turnId: string; origin: Origin } | undefined;
  /** How many changes of state have been heard. */
  changes: number;
}

/** Passes on what sessions say to the chats that prompted them. */
export class Audience {
  readonly #bySession = new Map<string, Watch>();
  #notices = 0;

  constructor(
    private readonly scope: Scope,
    private readonly platform: PlatformContext,
  ) {
    const { events, homes } = platform.core.sessions;
    const subscription = events.subscribe((event) => {
      try {
        this.#hear(event);
      } catch (error) {
        scope.fail(error);
      }
    });
    scope.defer(() => subscription.unsubscribe());
    if (homes.here !== undefined) this.#keepLooking().catch(scope.fail);
  }

  /** Call it before the prompt is sent, so that nothing is missed. Returns the way to stop. */
  add(reply: Reply): () => void {
    const { id } = reply.session;
    const { turnId } = reply.entry;
    const watch = this.#bySession.get(id) ?? { replies: new Map<string, Reply>(), changes: 0 };
    this.#bySession.set(id, watch);
    watch.replies.set(turnId, reply);
    return () => {
      watch.replies.delete(turnId);
      if (watch.running === reply) watch.running = undefined;
    };
  }

  /** Makes up for the events that were not heard. A question that is `shown` is not asked again, and may have ended. */
  async catchUp(session: Session, shown: readonly string[] = []): Promise<void> {
    const changes = () => this.#bySession.get(session.id)?.changes;
    const before = changes();
    const { turn, state, queued, wait, questions, error } = await session.status();
    if (error?.code === "node_down") return;
    const source = { session: session.name, sessionId: session.id, turn };
    // What was heard meanwhile may be newer.
    if (changes() === before) this.#hear({ type: "state", state, queued, wait, ...source });
    for (const question of questions)
      if (!shown.includes(question.id)) this.#hear({ type: "permission", ...question, ...source });
    for (const id of shown)
      if (!questions.some((open) => open.id === id)) this.platform.questions.settle(id, "withdrawn");
  }

  async #keepLooking() {
    const { name, core, questions } = this.platform;
    const look = async (id: string, { replies }: Watch) => {
      const shown = questions.openIn(id);
      const session = (replies.size > 0 || shown.length > 0) && (await core.sessions.get(id));
      if (session) await this.catchUp(session, shown);
    };
    const log = (error: unknown) =>
      this.scope.log.debug({ platform: name, cause: messageOf(error) }, "A session's questions could not be read");
    for (await this.scope.sleep(LOOK_EVERY); !this.scope.signal.aborted; await this.scope.sleep(LOOK_EVERY))
      await Promise.all([...this.#bySession].map(([id, watch]) => look(id, watch).catch(log)));
  }

  #hear(event: SessionEvent) {
    const watch = this.#bySession.get(event.sessionId);
    if (!watch || this.scope.signal.aborted) return;
    const reply = event.turn ? watch.replies.get(event.turn) : undefined;
    if (event.type === "state") return this.#follow(watch, event, reply);
    reply?.hear(event);
    if (event.type !== "permission" && event.type !== "activity" && event.type !== "notice") return;
    const origin = event.turn ? reply?.entry.origin : watch.latest?.origin;
    if (origin) this.#relay(origin, event)?.catch(this.scope.fail);
  }

  #follow(watch: Watch, { turn, state, sessionId }: SessionEvent & { type: "state" }, reply: Reply | undefined) {
    watch.changes += 1;
    if (turn && turn !== watch.latest?.turnId) watch.latest = reply && { turnId: turn, origin: reply.entry.origin };
    if (reply !== watch.running) {
      watch.running?.send({ type: "waiting" });
      watch.running = reply;
      reply?.send({ type: "running" });
    }
    if (watch.replies.size === 0 && (!watch.latest || state === "closed")) this.#bySession.delete(sessionId);
  }

  #relay(origin: Origin, event: SessionEvent & { type: "permission" | "activity" | "notice" }) {
    const { outbox, questions, adapter } = this.platform;
    if (event.type === "permission") return questions.ask(origin.to, event, adapter.traits, origin.replyTo);
    if (event.type === "activity") {
      const text = answerOf(event, event.session);
      return text ? outbox.put([postFor(origin, `activity-${event.id}`, text)]) : undefined;
    }
    if (event.code !== "blocked" && event.code !== "conversation_lost" && event.code !== "agent_warning")
      return undefined;
    const key = `notice-${this.scope.clock.now()}-${++this.#notices}`;
    return outbox.put([postFor(origin, key, warning(event.session, event.message))]);
  }
}
