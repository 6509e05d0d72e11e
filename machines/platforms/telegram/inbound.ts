import type { CallbackQuery, MaybeInaccessibleMessage, Message, Update } from "grammy/types";
import type { Address, Inbound, InboundMessage, Quoted, Sender } from "../../chat/port.js";
import { type Content, forwarded, lines } from "../content.js";
import { authorOf, readContent } from "./content.js";
import { readText } from "./entities.js";

export interface TelegramBot {
  id: number;
  username: string;
}

/** Clients cut long text at a line end in the second half of the 4,096 characters that a message holds. */
const MAY_BE_SPLIT = 2000;

/** Telegram sends this when a person opens the bot, with a payload if they came by a link. */
const GREETING = /^\/start(\s+[\w-]{1,64})?$/;

export function readUpdate(update: Update, bot: TelegramBot): Inbound[] {
  const { message, edited_message: edited } = update;
  if (message?.migrate_to_chat_id) {
    return [{ type: "moved", chat: String(message.chat.id), to: String(message.migrate_to_chat_id) }];
  }
  if (message) return readMessage(message, bot);
  if (edited) return readEdit(edited, bot);
  if (update.callback_query) return readPress(update.callback_query);
  const member = update.my_chat_member;
  // Blocking the bot in a private chat looks the same, but is often undone a moment later.
  const removed =
    member && member.chat.type !== "private" && ["left", "kicked"].includes(member.new_chat_member.status);
  return removed ? [{ type: "left", chat: String(member.chat.id) }] : [];
}

function readPress({ id, from, message, data }: CallbackQuery): Inbound[] {
  const address = message ? addressOf(message) : { chat: String(from.id) };
  return [{ type: "press", ...address, id, sender: { id: String(from.id), name: from.first_name }, data: data ?? "" }];
}

/** A live location is edited by itself as it moves. */
function readEdit(message: Message, bot: TelegramBot): Inbound[] {
  if (message.location) return [];
  const editedAt = (message.edit_date ?? message.date) * 1000;
  return readMessage(message, bot).map(({ partial: _, ...content }) => ({ ...content, type: "edit", editedAt }));
}

function readMessage(message: Message, bot: TelegramBot): InboundMessage[] {
  const { mentioned, ...content } = readWhole(message, bot.username);
  const isEmpty = !mentioned && !content.text && !content.unsupported && content.attachments.length === 0;
  if (isEmpty) return [];
  const address = addressOf(message);
  // In a topic, a message that replies to nothing is reported as a reply to the topic's opening.
  const original = message.reply_to_message?.forum_topic_created ? undefined : message.reply_to_message;
  return [
    {
      type: "message",
      ...address,
      id: String(message.message_id),
      sender: senderOf(message),
      ...content,
      text: content.text.replace(GREETING, "/help"),
      direct: message.chat.type === "private",
      addressed: mentioned || original?.from?.id === bot.id,
      replyTo: original ? String(original.message_id) : address.thread,
      quoted: readQuoted(message),
      partial: message.media_group_id !== undefined || (message.text ?? message.caption ?? "").length >= MAY_BE_SPLIT,
    },
  ];
}

function readWhole(message: Message, username?: string): Content & { mentioned: boolean } {
  const { text, caption, entities, caption_entities, forward_origin: origin } = message;
  const typed = readText(text ?? caption ?? "", entities ?? caption_entities, username);
  const content = readContent(message);
  const whole = lines(typed.text, content.text);
  // The parts of a forwarded album that have no caption need no heading of their own.
  return { ...content, text: origin && whole ? forwarded(authorOf(origin), whole) : whole, mentioned: typed.mentioned };
}

function readQuoted({
  reply_to_message: original,
  external_reply: external,
  reply_to_story: story,
  quote,
}: Message): Quoted | undefined {
  const chosen = quote && readText(quote.text, quote.entities).text;
  if (story) return { author: story.chat.title ?? story.chat.first_name, text: "", unsupported: "a story" };
  if (external) {
    const content = readContent(external);
    return { ...content, author: authorOf(external.origin), text: lines(chosen, content.text) };
  }
  if (!original) return undefined;
  const { id, name = id } = senderOf(original);
  const source = { id: String(original.message_id), author: name };
  const topic = original.forum_topic_created;
  if (topic) return { ...source, text: `Topic: ${topic.name}`, opensThread: true };
  const { mentioned: _, ...content } = readWhole(original);
  return { ...source, ...content, text: chosen ?? content.text };
}

/** Ordinary replies carry a thread id too, and sending that one back fails. */
function addressOf({ chat, is_topic_message, message_thread_id }: MaybeInaccessibleMessage): Address {
  return { chat: String(chat.id), ...(is_topic_message && message_thread_id && { thread: String(message_thread_id) }) };
}

/** Anonymous administrators and channels all share one stand-in user, so the chat that speaks is their identity. */
function senderOf({ sender_chat, from, chat }: Message): Sender {
  if (sender_chat || !from) return { id: String((sender_chat ?? chat).id), name: sender_chat?.title };
  return { id: String(from.id), name: from.username ?? from.first_name, bot: from.is_bot };
}
