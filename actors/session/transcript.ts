import type { Usage } from "../../machines/agent/content.js";
import type { TranscriptEvent } from "../../machines/session/events.js";
import { MessageJoiner, type Reply, replyOf } from "../../machines/session/messages.js";
import type { StoredPart } from "../../machines/session/stored-part.js";
import {
  headingChange,
  MergedEvents,
  type StoredEvent,
  supersedes,
  type ToolEvent,
  ToolOutputs,
} from "../../machines/session/tool-output.js";
import type { Clock } from "../clock.js";
import { OutputShare } from "../heap.js";
import type { Secrets } from "../secrets.js";
import { MaskedSpeech } from "./masked-speech.js";

/** At most this much of the newest output is lost in a crash. */
const STORE_EVERY = 100;
/** What an event takes in memory beside its text, in the characters of `OutputShare`. */
const EVENT_WEIGHT = 8;

/** The reply, the agent's thoughts, or the words of one sub-agent. */
interface Speaker {
  heading: { type: "text" } | { type: "thought"; parent?: string };
  speech: MaskedSpeech;
}

export interface TranscriptSinks {
  publish(event: TranscriptEvent): void;
  /** Without it, everything is kept for `end`. */
  store?(events: StoredEvent[]): void;
}

const sizeOf = (event: StoredEvent) => JSON.stringify(event).length;

/** What is said in one run or one activity. It bypasses the machines: masked, published at once, stored in batches. */
export class Transcript {
  text = "";
  /** In characters, as it is stored. */
  size = 0;
  /** Set once it has passed a limit, to about how many characters have been dropped since. */
  dropped: number | undefined;
  usage: Usage | undefined;
  readonly refused: string[] = [];
  readonly share = new OutputShare();
  readonly #unstored = new MergedEvents();
  readonly #replier: Speaker;
  /** By the call that runs a sub-agent, or by nothing for the agent itself. */
  readonly #thinkers = new Map<string | undefined, Speaker>();
  #latestSpeaker: Speaker | undefined;
  readonly #messages = new MessageJoiner();
  /** Where the latest message begins in `text`. */
  #answerAt = 0;
  /** Where each broken message begins in `text`, and where the one that replaces it does. */
  readonly #broken: { from: number; to?: number }[] = [];
  readonly #tools = new ToolOutputs();
  /** By call: the latest update that has been counted. */
  readonly #counted = new Map<string, ToolEvent>();
  /** How much of `size` is an estimate for tool updates that are not stored yet. */
  #estimated = 0;
  /** Calls whose output so far ends in what may be the beginning of a secret. */
  readonly #shortened = new Map<string, ToolEvent>();
  /** At most one of these is set, while a batch is due. */
  #soon: NodeJS.Immediate | undefined;
  #later: unknown;

  constructor(
    private readonly clock: Clock,
    private readonly secrets: Secrets,
    private readonly sinks: TranscriptSinks,
    /** For a run that is heard again from its beginning. That part is neither stored nor published again. */
    private readonly stored?: StoredPart,
  ) {
    this.#replier = { heading: { type: "text" }, speech: new MaskedSpeech(secrets) };
  }

  get hasText(): boolean {
    return /\S/.test(this.text) || this.#replier.speech.withheld > 0;
  }

  get reply(): Reply {
    let { text } = this;
    let answerAt = this.#answerAt;
    for (const { from, to = from } of this.#broken.toReversed()) {
      text = text.slice(0, from) + text.slice(to);
      answerAt -= to - from;
    }
    return replyOf(text, answerAt);
  }

  /** A broken message has been published, and is left out only of `reply`. */
  endMessage(isBroken = false): void {
    if (isBroken && this.#messages.isInMessage) this.#broken.push({ from: this.#answerAt });
    this.#messages.endMessage();
  }

  add(event: TranscriptEvent): void {
    const speaker = this.#speakerOf(event);
    if (event.type !== "usage" && speaker !== this.#latestSpeaker) {
      if (this.#latestSpeaker) this.#say(this.#latestSpeaker, this.#latestSpeaker.speech.pause());
      this.#latestSpeaker = speaker;
    }
    if (event.type === "text") this.#addText(event.text);
    else if (speaker && "text" in event) this.#say(speaker, speaker.speech.add(event.text));
    else this.#emit(this.secrets.maskContent(event.type === "tool" ? this.#shorten(event) : event));
  }

  /** Stores what has been published, without waiting for its batch. */
  flush(): void {
    clearImmediate(this.#soon);
    this.#storeBatch();
  }

  /** Returns what has not been stored. */
  end(): StoredEvent[] {
    for (const event of this.#shortened.values()) this.#emit(this.secrets.maskContent(event));
    this.#shortened.clear();
    for (const speaker of [...this.#thinkers.values(), this.#replier]) this.#say(speaker, speaker.speech.end());
    this.stored?.assertReplayed();
    clearImmediate(this.#soon);
    this.clock.clearTimeout(this.#later);
    const rest = this.#takeBatch();
    this.share.release();
    return rest;
  }

  #speakerOf(event: TranscriptEvent): Speaker | undefined {
    if (event.type !== "thought") return event.type === "text" ? this.#replier : undefined;
    const { type, parent } = event;
    if (!this.#thinkers.has(parent))
      this.#thinkers.set(parent, {
        heading: { type, ...(parent && { parent }) },
        speech: new MaskedSpeech(this.secrets),
      });
    return this.#thinkers.get(parent);
  }

  #addText(piece: string) {
    const { speech } = this.#replier;
    const { gap, words } = this.#messages.add(piece);
    const before = gap ? speech.add(gap) : "";
    if (gap !== undefined) {
      this.#answerAt = this.text.length + before.length + speech.withheld;
      const broken = this.#broken.at(-1);
      if (broken) broken.to ??= this.#answerAt;
    }
    this.#say(this.#replier, before + speech.add(words));
  }

  #shorten(event: ToolEvent): ToolEvent {
    const { id, status, output = "" } = event;
    const safe = status === "completed" || status === "failed" ? output.length : this.secrets.safeLength(output);
    this.#shortened.delete(id);
    if (safe === output.length) return event;
    this.#shortened.set(id, event);
    return { ...event, output: output.slice(0, safe) };
  }

  #say({ heading }: Speaker, text: string) {
    if (text) this.#emit(heading.type === "text" ? { type: "text", text } : { ...heading, text });
  }

  #emit(event: TranscriptEvent) {
    if (event.type === "text") this.text += event.text;
    if (event.type === "usage") this.usage = { ...this.usage, ...event.usage };
    if (event.type === "tool") this.#countTool(event);
    else this.#count("text" in event ? event.text.length : sizeOf(event), EVENT_WEIGHT);
    const news = this.stored ? this.stored.newsIn(event) : event;
    if (!news) return;
    this.#unstored.add(news);
    // Once all that has arrived is read, so that a reply that comes whole is stored with its outcome.
    if (this.sinks.store && !this.#later) this.#soon ??= setImmediate(() => this.#storeBatch());
    this.sinks.publish(news);
  }

  #count(stored: number, onlyInMemory = 0) {
    this.size += stored;
    this.share.grow(stored + onlyInMemory);
  }

  /** An update is stored as what it changes. In memory, only one that supersedes the one before is as cheap. */
  #countTool(event: ToolEvent) {
    const { id, status, output = "" } = event;
    const before = this.#counted.get(id);
    this.#counted.set(id, event);
    const added = Math.max(0, output.length - (before?.output?.length ?? 0));
    const isSuperseding = before && supersedes(event, before);
    const estimate = added + (isSuperseding ? 0 : JSON.stringify([id, status, headingChange(before, event)]).length);
    this.#estimated += estimate;
    this.#count(estimate, isSuperseding ? 0 : EVENT_WEIGHT + Math.max(0, sizeOf(event) - estimate));
  }

  #takeBatch() {
    const batch = this.#unstored.take().map((event) => this.#tools.encode(event));
    const tools = batch.filter(({ type }) => type === "tool" || type === "tool_output");
    // Output that is rewritten rather than continued takes more than it grew by.
    if (tools.length > 0) this.size += tools.reduce((sum, event) => sum + sizeOf(event), 0) - this.#estimated;
    this.#estimated = 0;
    return batch;
  }

  #storeBatch() {
    const batch = this.#takeBatch();
    this.#soon = undefined;
    this.clock.clearTimeout(this.#later);
    this.#later = batch.length > 0 ? this.clock.setTimeout(() => this.#storeBatch(), STORE_EVERY) : undefined;
    if (batch.length > 0) this.sinks.store?.(batch);
  }
}
