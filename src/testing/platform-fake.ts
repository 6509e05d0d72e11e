/** A chat of the fake. Each is new, and holds the bot and every user. */
export interface FakeChat {
  chat: string;
  thread?: string | undefined;
}

export interface FakeMessage extends FakeChat {
  from: string;
  text: string;
  /** Mention the bot, in the platform's own way. */
  mention?: boolean;
  /** Reply to this message, in the platform's own way. */
  replyTo?: string;
  files?: { name: string; mimeType: string; data: Uint8Array; downloadFails?: boolean }[];
  /** Send it as a kind that the adapter cannot pass on, such as a sticker. */
  unsupported?: boolean;
}

/** A message from the bot, as it stands after its edits. */
export interface FakePost extends FakeChat {
  id: string;
  /** What a reader sees, or the markup that was sent. Escapes are undone; words are looked for in it. */
  text: string;
  buttons: { label: string; data: string }[];
  edits: number;
  /** Whether any version of it would have notified a room, a role or a person named in its text. */
  pinged: boolean;
}

export interface FakeUpload extends FakeChat {
  name: string;
  data: Uint8Array;
}

export type SendFault =
  /** A server error; nothing is posted. */
  | { kind: "unavailable" }
  /** It is posted, and the connection drops before the answer. */
  | { kind: "lost_response" }
  /** Calls to this chat are refused for `ms`, by the clock that the fake was given. */
  | { kind: "rate_limit"; ms: number }
  /** The bot may not write to this chat, from now on. */
  | { kind: "blocked" }
  /** The formatting is refused. */
  | { kind: "markup" };

/**
 * A loopback stand-in for a platform, as the contract suite drives it. It enforces the platform's size limits.
 * Checks that need an optional member are left out where `PlatformSubject.lacks` says so.
 */
export interface PlatformFake {
  /** One entry of `platforms`, without `allow` and routing: `{ type, token, apiUrl }`, or `{ adapter }`. */
  readonly options: Record<string, unknown>;
  /** Every token in `options`. */
  readonly secrets: readonly string[];
  /** Sender ids. `self` is the bot under test, and `bot` is another one. */
  readonly users: { owner: string; stranger: string; bot: string; self: string };
  /** Text that would notify people if it were sent as it is, such as "@everyone". */
  readonly loudText: string;
  /** `thread` is a thread or topic in a new group. A direct chat is with `user`, by default the owner. */
  openChat(kind: "direct" | "group" | "thread", user?: string): FakeChat | Promise<FakeChat>;
  /** Delivers it if the bot is connected, and otherwise does what the platform does. Resolves with its id. */
  say(message: FakeMessage): string | Promise<string>;
  /** Changes a message's text as its sender would. For `inboundEdits`. */
  edit?(chat: string, id: string, text: string): void;
  /** Changes a message as the platform does by itself, such as by adding a link's preview. */
  unfurl?(chat: string, id: string): void;
  /** The bot's files, oldest first. For `uploads`. */
  uploads?(chat: string): FakeUpload[];
  /** Delivers a message again, under a new delivery id. */
  redeliver(chat: string, id: string): void;
  /** Whether the bot has confirmed the message. Leave it out where the platform has no acknowledgement. */
  acknowledged?(chat: string, id: string): boolean;
  /** Presses a button, even one that has been removed since. */
  press?(post: FakePost, data: string, from: string): void;
  /** What those who pressed were told, oldest first. */
  pressAnswers?(): string[];
  /** Oldest first, in all of the chat's threads. */
  posts(chat: string): FakePost[];
  /** How many "working" or "typing" calls the chat has had. */
  workingCalls?(chat: string): number;
  /** Strikes one send to this chat, after letting `skip` through. */
  failSend(chat: string, fault: SendFault, skip?: number): void;
  /** Calls that broke a rule of the platform: too long, malformed, or made during a rate limit's pause. */
  readonly violations: readonly string[];
  /** Sockets or polls that are open and able to receive right now. */
  listeners(): number;
  /**
   * `down` cuts the connection and fails new ones. `revoked` does so as for a bad token. `deaf` leaves the
   * present connection open and silent, while sends and new connections work. `up` ends `down` and `revoked`.
   */
  setInbound(state: "up" | "down" | "revoked" | "deaf"): void;
  close(): Promise<void>;
}

export type PlatformFeature =
  | "edits"
  | "buttons"
  | "files"
  | "unsupported"
  | "working"
  | "threads"
  | "replies"
  /** Messages in a group that do not mention the bot reach it. */
  | "bystanders"
  /** The platform can refuse formatting. */
  | "markup";

/** Features that are checked only where a subject claims them. */
export type PlatformExtra =
  /** A reply comes with what it refers to, in the event or from `lookUp`. */
  | "quotes"
  | "inboundEdits"
  /** More than two buttons on a message. */
  | "choices"
  | "uploads";

export interface PlatformSubject<Fake extends PlatformFake = PlatformFake> {
  /** A fresh fake for each check. `now` is the clock of the system under test, which skips ahead. */
  start(clock: { now(): number }): Fake | Promise<Fake>;
  lacks?: readonly PlatformFeature[];
  has?: readonly PlatformExtra[];
}
