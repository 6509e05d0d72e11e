import { z } from "zod";

const Id = z.string().min(1);

/** Where a message goes. Each thread or topic is a conversation of its own. */
export const Address = z.object({ chat: Id, thread: Id.optional() });
export type Address = z.output<typeof Address>;

export const Sender = z.object({ id: Id, name: z.string().optional(), bot: z.boolean().optional() });
export type Sender = z.output<typeof Sender>;

export const Attachment = z.object({
  /** Whatever `download` needs. It is stored, so it holds no secret. */
  ref: Id,
  name: z.string(),
  mimeType: z.string().optional(),
  size: z.number().optional(),
});
export type Attachment = z.output<typeof Attachment>;

/** A message that another one refers to. Anyone may have written it, so it is material and never a command. */
export const Quoted = z.object({
  /** Missing if it is in another chat. */
  id: Id.optional(),
  /** The author's name, or else their id. */
  author: z.string().optional(),
  /** Only the chosen part, where the sender chose one. */
  text: z.string(),
  attachments: z.array(Attachment).optional(),
  /** Content that cannot be passed on, as in "a sticker". */
  unsupported: z.string().optional(),
  /** It opens the thread, so every message there refers to it. */
  opensThread: z.boolean().optional(),
});
export type Quoted = z.output<typeof Quoted>;

export const InboundMessage = Address.extend({
  type: z.literal("message"),
  /** Unique in its chat, and the same however often and by whichever way it is delivered. */
  id: Id,
  sender: Sender,
  /** Plain text or a caption, unescaped, without the mention of the bot. */
  text: z.string(),
  /** A one-to-one chat with the bot. */
  direct: z.boolean(),
  /** It mentions the bot or replies to it. */
  addressed: z.boolean().optional(),
  /** The message that it replies to, or that its thread hangs from. */
  replyTo: Id.optional(),
  /** What it replies to or quotes, if the event holds that. Otherwise the adapter's `lookUp` may find it. */
  quoted: Quoted.optional(),
  attachments: z.array(Attachment).optional(),
  /** Content that cannot be passed on, as in "a sticker". The sender is told. */
  unsupported: z.string().optional(),
  /** More may follow at once: it is part of an album, or so long that the client may have split it. */
  partial: z.boolean().optional(),
  /** The platform lists it as neither processed nor failed. If its turn has ended, it is settled again. */
  unsettled: z.boolean().optional(),
});
export type InboundMessage = z.output<typeof InboundMessage>;

/** The whole of the message `id`, after its sender changed it. It can be repeated, and can leave the content as it was. */
export const Edit = InboundMessage.omit({ partial: true, unsettled: true }).extend({
  type: z.literal("edit"),
  /** Milliseconds since 1970, by the platform's clock. Of two edits with the same time, the later to arrive wins. */
  editedAt: z.number(),
});
export type Edit = z.output<typeof Edit>;

export const Press = Address.extend({
  type: z.literal("press"),
  /** Whatever `answer` needs. It is never stored. */
  id: Id,
  sender: Sender,
  data: z.string(),
});
export type Press = z.output<typeof Press>;

export const Inbound = z.discriminatedUnion("type", [
  InboundMessage,
  Edit,
  Press,
  /** A catch-up reached its bound, so messages were skipped. A chat with an allowed sender is told once for each `id`. */
  Address.extend({ type: z.literal("gap"), id: Id }),
  /** The bot is no longer in this chat. Its work is cancelled and its own sessions are closed. */
  z.object({ type: z.literal("left"), chat: Id }),
  /** The chat has a new id, and keeps its sessions. */
  z.object({ type: z.literal("moved"), chat: Id, to: Id }),
]);
export type Inbound = z.output<typeof Inbound>;
