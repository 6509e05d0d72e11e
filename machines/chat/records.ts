import { z } from "zod";
import { KeptFile } from "../session/events.js";
import { InboundMessage } from "./inbound.js";

const ReplyTo = z.object({ message: z.string(), sender: z.string() }).optional();

/** What the outbox holds. Text is split into parts when it reaches the head of its chat's queue. */
export const Payload = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("text"),
    thread: z.string().optional(),
    text: z.string(),
    /** It is one part of a text that has been split. */
    fitted: z.boolean().optional(),
    plain: z.boolean().optional(),
    buttons: z
      .array(z.object({ label: z.string(), data: z.string(), style: z.enum(["primary", "danger"]) }))
      .optional(),
    replyTo: ReplyTo,
    silent: z.boolean().optional(),
    /** If the message that it replaces cannot be edited, it is not worth a new one. */
    editOnly: z.boolean().optional(),
  }),
  KeptFile.omit({ mimeType: true }).extend({
    kind: z.literal("file"),
    thread: z.string().optional(),
    replyTo: ReplyTo,
    sessionId: z.string(),
  }),
  z.object({ kind: z.literal("receipt"), message: z.string(), failure: z.string().optional() }),
]);
export type Payload = z.output<typeof Payload>;
export type FilePayload = Extract<Payload, { kind: "file" }>;
export type TextPayload = Extract<Payload, { kind: "text" }>;

/** The parts of a payload. Only the last has the buttons, and notifies. */
export const toParts = (payload: TextPayload, texts: readonly string[]): TextPayload[] =>
  texts.map((text, index) => ({
    ...payload,
    text,
    fitted: true,
    buttons: index === texts.length - 1 ? payload.buttons : undefined,
    silent: payload.silent || index < texts.length - 1,
  }));

/** One that was joined from `pieces` keeps them, since each can be edited. */
export const StoredInbound = InboundMessage.extend({ pieces: z.array(InboundMessage).optional() });
export type StoredInbound = z.output<typeof StoredInbound>;

/** What an edit can change. */
export type MessageContent = Pick<InboundMessage, "text" | "attachments" | "unsupported">;

/** A stored message that is not done with. */
export const Received = z.object({
  seq: z.number(),
  bot: z.string(),
  message: StoredInbound,
  /** Fixed before the prompt is sent, so that no restart can send it anywhere else. */
  sessionId: z.string().optional(),
  /** How often it has been started over after an interruption. */
  reruns: z.number(),
  /** The conversation that its `new` ends, or "" for none. Stored before the reset, so that no restart ends another. */
  retires: z.string().optional(),
  /** The session that an owner's `NAME:` means. It is looked up at each start, and not stored. */
  addressee: z.string().optional(),
});
export type Received = z.output<typeof Received>;

/** What is remembered about a chat or thread. */
export interface Route {
  /** The id of its own session. */
  own?: string | undefined;
  /** The name of the session that `use` chose. */
  chosen?: string | undefined;
  /** The id of the session that the platform's `stop` paused. */
  held?: string | undefined;
  /** The id of the session whose conversation has been given the message that opens this thread. */
  openedFor?: string | undefined;
  /** Prompts from bots since a person last spoke. */
  botTurns: number;
}

/** Several pieces as the one message that their sender meant. It keeps the first one's identity. */
export function joinPieces([first, ...rest]: readonly [InboundMessage, ...InboundMessage[]]): StoredInbound {
  const all = [first, ...rest];
  const unsupported = new Set(all.flatMap((piece) => piece.unsupported ?? []));
  return {
    ...first,
    text: all.flatMap(({ text }) => text || []).join("\n"),
    attachments: all.flatMap((piece) => piece.attachments ?? []),
    addressed: all.some((piece) => piece.addressed),
    unsupported: [...unsupported].join(" and ") || undefined,
    quoted: all.find((piece) => piece.quoted)?.quoted,
    partial: false,
    ...(rest.length > 0 && { pieces: all }),
  };
}
