import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { ChatTarget } from "../../machines/chat/options.js";
import { admittingOwners, mayFollowUp } from "../../machines/chat/reach.js";
import { addressOf } from "../../machines/chat/routing.js";
import { clip } from "../../machines/chat/split.js";
import { explainPlatform, type PlatformStatus, type PlatformView } from "../../machines/chat/status.js";
import { LONGEST_REPLY } from "../../machines/chat/wording.js";
import { HoldfastError, messageOf, shuttingDown } from "../../machines/errors.js";
import type { CoreOptions } from "../../machines/options.js";
import type { EventSource, KeptFile } from "../../machines/session/events.js";
import type { OpenQuestion } from "../../machines/session/question-events.js";
import { parse } from "../../machines/values.js";
import type { Core } from "../core.js";
import { createAdapter, type PlatformOptions } from "../platforms/index.js";
import { Sequences } from "../sequence.js";
import { chatReads } from "../store/chat.js";
import { type Child, Failure } from "../supervisor/child.js";
import type { Scope } from "../supervisor/scope.js";
import { Supervisor } from "../supervisor/supervisor.js";
import type { AskOptions, Chat, Delivery } from "./api.js";
import type { PlatformContext, PlatformState } from "./context.js";
import { attachmentPosts } from "./file-posts.js";
import { Outbox } from "./outbox.js";
import type { Platform } from "./platform.js";
import { textPost } from "./posts.js";
import { ChatQuestions } from "./questions.js";
import { SessionWatcher } from "./watcher.js";

export type ChatCore = Core<CoreOptions & { platforms: Record<string, PlatformOptions> }> &
  Pick<PlatformContext["core"], "workflows">;

const Notice = z.object({ text: z.string().regex(/\S/, "expected some text"), key: z.string().min(1).max(500) });

interface Started {
  options: PlatformOptions;
  child: Child<Platform>;
  at: number;
}

/** Supervises the configured platforms. It starts before the sessions, so that their last replies still go out. */
export class ChatPlatforms implements Chat {
  readonly #supervisor: Supervisor;
  readonly #states = new Map<string, PlatformState>();
  readonly #started = new Map<string, Started>();
  readonly #changes = new Sequences();
  readonly #closing = new AbortController();
  #core: ChatCore | undefined;
  #inherited = 0;

  constructor(private readonly scope: Scope) {
    this.#supervisor = new Supervisor(scope, "together");
  }

  /** Connects the platforms, without waiting for them. Stopping the result ends only their pollers. */
  async open(core: ChatCore): Promise<{ stop(): Promise<unknown> }> {
    this.#inherited = await core.store.read(chatReads.highestSeq());
    this.#core = core;
    for (const [name, options] of Object.entries(core.options().platforms)) this.#start(name, options);
    return {
      stop: () => {
        this.#closing.abort();
        return Promise.all([...this.#started.values()].map(({ child }) => child.value?.poller.stop() ?? child.stop()));
      },
    };
  }

  stop(): Promise<void> {
    return this.#supervisor.stop();
  }

  /** Takes up changed options. A platform that is unchanged and not parked is left alone. */
  async reconfigure(): Promise<void> {
    const names = new Set([...this.#started.keys(), ...Object.keys(this.#configured)]);
    const isSettled = (name: string) => {
      const started = this.#started.get(name);
      return started && isSame(started.options, this.#configured[name]) && stateOf(started).state !== "parked";
    };
    await Promise.all([...names].map((name) => isSettled(name) || this.#replace(name)));
  }

  async restart(name: string): Promise<void> {
    this.#state(name);
    await this.#replace(name);
  }

  list(): Promise<PlatformStatus[]> {
    const { secrets } = this.#opened;
    const all = [...this.#started].filter(([name]) => this.has(name));
    return Promise.all(
      all.map(async ([name, started]) => {
        const outbox = await this.#state(name).outbox.status();
        const deliveries = started.child.value?.deliveries.value;
        outbox.waiting = outbox.waiting.map((message) => deliveries?.explain(message) ?? message);
        const state = stateOf(started);
        const error = state.error && { error: secrets.mask(state.error) };
        const view = { name, type: started.options.type ?? "custom", ...state, ...error, outbox };
        return { ...view, explanation: explainPlatform(view, this.scope.clock.now()) };
      }),
    );
  }

  has(platform: string): boolean {
    return Object.hasOwn(this.#configured, platform);
  }

  async notify(target: ChatTarget, words: string, options: { key?: string | undefined } = {}): Promise<void> {
    const to = parse(ChatTarget, target, "chat");
    const { text, key } = parse(Notice, { text: words, key: options.key ?? randomUUID() }, "notice");
    await this.tell(to, key, clip(text, LONGEST_REPLY), undefined);
  }

  async tell(target: ChatTarget, key: string, text: string, sessionId: string | undefined): Promise<void> {
    const to = parse(ChatTarget, target, "chat");
    this.#supervisor.assertRunning();
    await this.#state(to.platform).outbox.put([textPost(`notice:${key}`, to, { text }, { sessionId })]);
  }

  async attach(target: ChatTarget, key: string, sessionId: string, files: KeptFile[]): Promise<void> {
    const to = parse(ChatTarget, target, "chat");
    await this.#state(to.platform).outbox.put(attachmentPosts(addressOf(to), `notice:${key}`, sessionId, files));
  }

  async delivery(platform: string, key: string): Promise<Delivery | undefined> {
    return this.#state(platform).outbox.delivery(`notice:${key}`);
  }

  async ask(
    target: ChatTarget,
    question: OpenQuestion & EventSource,
    { isCopy = false, ...how }: AskOptions = {},
  ): Promise<void> {
    const to = parse(ChatTarget, target, "chat");
    const { questions } = this.#state(to.platform);
    const session = await this.#opened.sessions.get(question.sessionId);
    // Only a platform that has started can say how many buttons its cards take.
    await this.#changes.run(to.platform, async () => {});
    await this.#started.get(to.platform)?.child.until((snapshot) => !snapshot.matches("starting"));
    const isForOwners =
      how.isForOwners || (isCopy && !Object.hasOwn(this.#opened.options().sessions, question.session));
    if (session) await questions.ask(session, question, { to: addressOf(to), isForOwners }, isCopy);
  }

  get #opened(): ChatCore {
    if (!this.#core) throw new Error("Chat is used before it is opened.");
    return this.#core;
  }

  get #configured() {
    return this.#opened.options().platforms;
  }

  #state(name: string): PlatformState {
    if (!this.has(name)) {
      const known = Object.keys(this.#configured).join(", ") || "none";
      throw new HoldfastError("not_found", `There is no platform named ${name}. Configured: ${known}.`);
    }
    const known = this.#states.get(name);
    if (known) return known;
    const { store, secrets } = this.#opened;
    const outbox = new Outbox(name, store, secrets, this.scope.clock, this.#inherited);
    const traits = () => this.#started.get(name)?.child.value?.context.adapter.traits;
    const questions = new ChatQuestions(outbox, this.scope.log, {
      traits,
      findSession: (id) => this.#opened.sessions.get(id),
      mayFollowUp: (chat, sender) => {
        const options = this.#configured[name];
        return !!options && mayFollowUp({ name, options }, this.#opened.options().notify, chat, sender);
      },
    });
    const watcher = new SessionWatcher(this.scope, outbox, questions, () => this.#opened.sessions);
    watcher
      .resume()
      .catch((error) =>
        this.scope.log.error(
          { platform: name, cause: messageOf(error) },
          "Sessions that delegate could not be followed",
        ),
      );
    const state = { outbox, questions, watcher, begunCommands: new Set<number>() };
    this.#states.set(name, state);
    return state;
  }

  #replace(name: string): Promise<void> {
    return this.#changes.run(name, async () => {
      await this.#started.get(name)?.child.stop();
      this.#started.delete(name);
      if (this.#closing.signal.aborted) throw shuttingDown();
      const options = this.has(name) ? this.#configured[name] : undefined;
      if (options) this.#start(name, options);
      else this.#states.get(name)?.watcher.forgetAll();
    });
  }

  #start(name: string, options: PlatformOptions) {
    const core = this.#opened;
    const state = this.#state(name);
    const child = this.#supervisor.add({
      id: name,
      stopDeadline: 8000,
      async start(scope) {
        const { Platform } = await import("./platform.js");
        const adapter = await createAdapter(name, options, core.secrets).catch((error) => {
          throw new Failure(messageOf(error), { final: true });
        });
        await state.questions.recover();
        return new Platform(scope, { name, options: admittingOwners(options), adapter, core, ...state });
      },
    });
    this.#started.set(name, { options, child, at: this.scope.clock.now() });
  }
}

/** A host's adapter has private state, so only its identity counts. */
function isSame(one: PlatformOptions, other: PlatformOptions | undefined): boolean {
  const adapterOf = (options?: PlatformOptions) => (options && "adapter" in options ? options.adapter : undefined);
  return adapterOf(one) === adapterOf(other) && isDeepStrictEqual(one, other);
}

function stateOf({ child, at }: Started): Omit<PlatformView, "name" | "type" | "outbox"> {
  const platform = child.value;
  const isOutboxParked = platform?.deliveries.actor.getSnapshot().matches("parked");
  const shown = (isOutboxParked ? platform?.deliveries : platform?.poller) ?? child;
  const snapshot = shown.actor.getSnapshot();
  const { fault, restarts } = snapshot.context;
  const facts = { since: platform?.since ?? at, bot: platform?.bot, refused: platform?.refusedSenders, restarts };
  if (snapshot.matches("running")) return { ...facts, state: "connected" };
  if (snapshot.matches("parked")) return { ...facts, state: "parked", error: fault?.message };
  if (snapshot.matches("backoff"))
    return { ...facts, state: "backoff", error: fault?.message, retryAt: shown.restartAt };
  if (snapshot.matches("closed") || snapshot.matches("stopping")) return { ...facts, state: "closed" };
  return { ...facts, state: "connecting", error: fault?.message };
}
