import type { Actor, AnyStateMachine, InputFrom } from "xstate";
import type { Effects } from "../declare.js";
import type { Address, Attachment, Inbound, InboundMessage, Press } from "./inbound.js";

export type { Address, Attachment, Edit, Inbound, InboundMessage, Press, Quoted, Sender } from "./inbound.js";

/**
 * All that differs between chat platforms. An adapter connects, translates and classifies errors.
 * It never retries, stores, splits or checks who may speak. One adapter serves all connection attempts.
 */
export interface PlatformAdapter {
  readonly traits: Traits;
  /**
   * One connection attempt. It lasts until `link.signal` aborts, and must then end at once.
   * Returning earlier ends the platform without a restart. Throwing is a failure.
   */
  connect(link: Link): Promise<void>;
  /** Posts one message, with mentions inert and previews off. Resolves with its id. */
  send(to: Address, message: Outgoing, call: Call & { key: string }): Promise<string>;
  /** Replaces a message's text and buttons. Without it, replies do not stream. Changing nothing is a success. */
  edit?(to: Address, id: string, message: Outgoing, call: Call): Promise<void>;
  /** Called every `traits.workingEvery` while a turn runs, and once with false when it ends. */
  working?(to: Address, working: boolean, call: Call): Promise<void>;
  /** Tells only the person who pressed a button what came of it. Called once for every press. */
  answer?(press: Press, text: string, call: Call): Promise<void>;
  /** The file's bytes, as they arrive. The caller counts them and stops reading at its limit. */
  download?(attachment: Attachment, call: Call): Promise<AsyncIterable<Uint8Array>>;
  /** Posts a file of at most `traits.uploadLimit` bytes. Resolves with the message's id, if the platform tells it. */
  upload?(to: Address, file: Upload, call: Call & { key: string }): Promise<string | undefined>;
  /**
   * Fetches what the event lacked: what the message refers to, and its sender's name. Called only for a message that
   * becomes a prompt, so that no acknowledgement waits for it. What is deleted or forbidden is left out.
   */
  lookUp?(message: InboundMessage, call: Call): Promise<Pick<InboundMessage, "sender" | "quoted">>;
  /** The size of this Markdown once rendered, as the platform counts it. The default is its length. */
  measure?(markdown: string): number;
  /** For a platform that keeps each message's state itself. Its chats then run one message at a time. */
  readonly receipts?: Receipts;
  /** For `holdfast doctor`. Changes nothing on the platform, and disturbs no running connection. */
  check?(call: Call): Promise<Finding[]>;
}

export interface Traits {
  /** The most that one message holds, by `measure`. */
  textLimit: number;
  /** The longest time without `link.alive()` or `link.receive()` before the connection is rebuilt. */
  silenceLimit?: number;
  /** The least milliseconds between sends or edits: in one chat, in all chats, and between any two previews. */
  pace?: { chat?: number | ((chat: string) => number); overall?: number; previews?: number };
  workingEvery?: number;
  /** Without buttons, questions are answered with the commands `approve`, `deny` and `answer`. */
  buttons?: boolean;
  /** How many buttons one message holds. The default is 2. */
  buttonLimit?: number;
  /** The longest label that a button shows whole. The adapter shortens a longer one, so the text has to spell it out. */
  labelLimit?: number;
  /** Inside a thread nobody can reply to one message, so all that is written there replies to its open question. */
  repliesAreThreads?: boolean;
  /** The platform drops a second `send` with the same key, so repeating an uncertain one doubles nothing. */
  deduplicates?: boolean;
  /** What help shows before a command. Both "/" and "!" are always understood. */
  commandPrefix?: "/" | "!";
  /** The largest file, in bytes, that the platform lets a bot download. */
  fileLimit?: number;
  /** The largest file, in bytes, that `upload` takes. */
  uploadLimit?: number;
}

export interface Call {
  /** Aborts at the call's deadline, and at shutdown. */
  signal: AbortSignal;
}

export interface Outgoing {
  /** Markdown that fits `textLimit` and is valid on its own. Raw HTML in it is text. */
  text: string;
  /** The platform rejected the markup: send `text` as it is. Mentions stay inert. */
  plain?: boolean | undefined;
  /** `data` is at most 64 ASCII characters. An edit without buttons removes them. */
  buttons?: { label: string; data: string; style: "primary" | "danger" }[] | undefined;
  /** The message that this answers, and who sent it. It may have been deleted since. */
  replyTo?: { message: string; sender: string } | undefined;
  /** Deliver without a notification, where the platform can. */
  silent?: boolean | undefined;
}

/** A file on this machine. It is not empty. */
export interface Upload extends Pick<Outgoing, "replyTo" | "silent"> {
  path: string;
  /** What the chat calls it. */
  name: string;
  mimeType: string;
}

export interface Receipts {
  /** How often a message is run again, as a new turn, after a crash interrupted it. */
  readonly reruns: number;
  /** Called before each turn. Throws `held` while the platform has stopped the chat, `rejected` if it is gone. */
  claim(chat: string, message: string, call: Call): Promise<void>;
  /** Whether the platform still has this chat stopped. Asked after connecting, where no message can be claimed. */
  isHeld?(chat: string, call: Call): Promise<boolean>;
  /** Called after the reply is delivered, and for messages that are refused without a claim. It can be repeated. */
  settle(chat: string, message: string, result: { failure?: string | undefined }, call: Call): Promise<void>;
}

export interface Finding {
  ok: boolean;
  /** What was checked; for a problem, also the fix. */
  message: string;
}

/** A command from the platform itself. It is trusted, and needs no place on the allow list. */
export interface ControlSignal {
  /** `interrupt` cancels the turn and settles its message. `stop` holds the chat until `play`. */
  mode: "interrupt" | "stop" | "play";
  /** Without it, every chat. */
  chat?: string | undefined;
  /** A repeated id is dropped. */
  id?: string | undefined;
}

/** Read positions by any key: a sequence number, the newest message of a chat. `null` removes one. */
export type Cursors = Readonly<Record<string, string | null>>;

type Log = (fields: Record<string, unknown>, message: string) => void;

/** What one connection attempt is given. Once `signal` has aborted, nothing on it has any effect. */
export interface Link {
  readonly signal: AbortSignal;
  /** False for the first attempt after a start, a reload or a restart by hand. */
  readonly reconnecting: boolean;
  /** Its timers end with the attempt. Use no others, so that tests can move time. */
  readonly clock: {
    now(): number;
    setTimeout(callback: () => void, ms: number): unknown;
    clearTimeout(timer: unknown): void;
  };
  /** Masks secrets. */
  readonly log: Record<"debug" | "info" | "warn" | "error", Log>;
  /** Says which bot this is, before anything is received. Resolves with that bot's stored cursors. */
  identify(bot: { id: string; name?: string | undefined }): Promise<Record<string, string>>;
  /** The connection is up. It has a minute to get there. */
  connected(): void;
  /** An inbound round trip succeeded: an empty poll, a heartbeat's answer. */
  alive(): void;
  /**
   * Resolves once the events and cursors are on disk, together and in the order of the calls; acknowledge only then.
   * It never waits for a turn. Duplicates and the bot's own messages are dropped here.
   */
  receive(events: readonly Inbound[], cursors?: Cursors): Promise<void>;
  /** Queues a signal on this connection's lane. Never rejects: true means applied, with the link still up. */
  control(signal: ControlSignal): Promise<boolean>;
  /** Ends the attempt at once, as if `connect` had thrown. It does not wait for the lane. */
  fail(error: unknown): void;
  /** Runs when the attempt ends, last in, first out. The next attempt waits for it. */
  defer(cleanup: () => unknown): void;
  /** Starts a statechart of the adapter's own, on the attempt's clock and in view of the inspector. */
  spawn<Machine extends AnyStateMachine>(
    machine: Machine,
    options?: { input?: InputFrom<Machine>; name?: string; effects?: Effects<Machine> },
  ): Actor<Machine>;
}

export type PlatformErrorKind =
  /** It did not happen, and may work later. With `retryAfter`, this is a rate limit. */
  | "passing"
  /** A send may or may not have happened. Any error that is not a `PlatformError` counts as this. */
  | "uncertain"
  /** The platform asked for a fresh connection. It costs no backoff. */
  | "routine"
  /** Nothing works until a person acts, as with a bad token. The message says what to do. */
  | "final"
  /** This one call can never work: the bot is blocked, or the chat or the edited message is gone. */
  | "rejected"
  /** The text's formatting was refused; it is sent again as plain text. */
  | "markup"
  /** The platform has stopped this chat; it is tried again when that may have changed. */
  | "held";

export interface PlatformAdvice {
  /** Milliseconds that the platform asked us to wait. */
  retryAfter?: number | undefined;
  /** The wait holds for every chat. */
  global?: boolean | undefined;
  /** The chat has this id now. */
  movedTo?: string | undefined;
  /** With `receipts`: another client has the bot now and runs its messages, so the turns under way are cancelled. */
  takenOver?: boolean | undefined;
}

/** How an adapter classifies a failure. Its message is masked before it is logged or stored. */
export class PlatformError extends Error {
  override readonly name = "PlatformError";

  constructor(
    readonly kind: PlatformErrorKind,
    message: string,
    readonly advice: PlatformAdvice = {},
  ) {
    super(message);
  }
}
