import { z } from "zod";
import type { Edit, InboundMessage, Press, Quoted } from "../../chat/port.js";
import { Body, readContent, Words } from "./content.js";

/** Slack's clients split text at 4,000 characters, or at a line end before that. */
const MAY_BE_SPLIT = 3000;

const Timestamp = z.string().regex(/^\d+\.\d+$/);

export const Profile = z.object({ display_name: Words, real_name: Words, name: Words });

export const nameOf = (profile: z.output<typeof Profile> | null | undefined): string | undefined =>
  profile?.display_name || profile?.real_name || profile?.name || undefined;

/** Other subtypes are edits, deletions and notices. */
const Message = Body.extend({
  subtype: z.enum(["file_share", "thread_broadcast", "me_message", "bot_message"]).optional(),
  ts: Timestamp,
  thread_ts: z.string().optional(),
  parent_user_id: z.string().optional(),
  user: z.string().optional(),
  username: Words,
  user_profile: Profile.nullish().catch(null),
  bot_profile: Profile.nullish().catch(null),
});
type Message = z.output<typeof Message>;

const Changed = z.object({
  subtype: z.literal("message_changed"),
  message: z.looseObject({ edited: z.object({ ts: Timestamp }) }),
  previous_message: z.looseObject({ text: Words, edited: z.object({ ts: Words }).optional() }).optional(),
});

const senderName = (message: Message) => message.username ?? nameOf(message.bot_profile ?? message.user_profile);

/** Reads an event or an entry of a channel's history. One mention comes as two events with the same `ts`. */
export function readMessage(raw: unknown, chat: string, self: string): InboundMessage | undefined {
  const message = Message.safeParse(raw).data;
  const sender = message?.user ?? message?.bot_id;
  if (!message || !sender) return undefined;
  const thread = message.thread_ts === message.ts ? undefined : message.thread_ts;
  const { mentioned, ...content } = readContent(message, self);
  return {
    type: "message",
    chat,
    thread,
    id: message.ts,
    sender: { id: sender, name: senderName(message), bot: Boolean(message.bot_id) },
    ...content,
    direct: isDirect(chat),
    addressed: mentioned || (thread !== undefined && message.parent_user_id === self),
    replyTo: thread,
    partial: message.text.length >= MAY_BE_SPLIT,
  };
}

/** A link's preview and a new reply change a message too, but leave its `edited` and its text as they were. */
export function readEdit(raw: unknown, chat: string, self: string): Edit | undefined {
  const { message, previous_message: previous } = Changed.safeParse(raw).data ?? {};
  if (!message || (previous?.edited?.ts === message.edited.ts && previous.text === message.text)) return undefined;
  const read = readMessage(message, chat, self);
  if (!read || read.sender.id === self) return undefined;
  const { partial: _, ...content } = read;
  return { ...content, type: "edit", editedAt: Math.floor(Number(message.edited.ts) * 1000) };
}

/** The message that a thread hangs from, with the id of an author whose name it does not give. */
export function readRoot(raw: unknown): { quoted: Quoted; unnamed: string | undefined } | undefined {
  const message = Message.safeParse(raw).data;
  if (!message) return undefined;
  const { mentioned: _, ...content } = readContent(message);
  const name = senderName(message);
  const quoted = { id: message.ts, author: name ?? message.user ?? message.bot_id, ...content, opensThread: true };
  return { quoted, unnamed: name ? undefined : message.user };
}

export const isDirect = (chat: string): boolean => /^[DUW]/.test(chat);

const BlockActions = z.object({
  type: z.literal("block_actions"),
  trigger_id: z.string(),
  user: z.object({ id: z.string(), username: z.string().optional() }),
  channel: z.object({ id: z.string() }),
  message: z.object({ ts: z.string(), thread_ts: z.string().optional() }).optional(),
  actions: z.array(z.object({ value: z.string() })),
});

export function readPresses(raw: unknown): Press[] {
  const parsed = BlockActions.safeParse(raw);
  if (!parsed.success) return [];
  const { trigger_id: id, user, channel, message, actions } = parsed.data;
  const thread = message?.thread_ts === message?.ts ? undefined : message?.thread_ts;
  const sender = { id: user.id, name: user.username };
  return actions.map(({ value }) => ({ type: "press", chat: channel.id, thread, id, sender, data: value }));
}
