import type { APIMessage, APIMessageComponentInteraction } from "discord-api-types/v10";
import type { Edit, InboundMessage, Press, Quoted } from "../../chat/port.js";
import { isFromBot, readContent } from "./content.js";

export interface DiscordBot {
  id: string;
  /** Each server gives a bot a role of the same name, and people pick either when they mention it. */
  roles: ReadonlySet<string>;
}

const REPLY = 19;
/** Ordinary messages, replies, and apps' answers to commands. The rest are notices. */
const WRITTEN_TYPES = [0, REPLY, 20, 23];

/** A thread is a channel with an id of its own, so it needs no `thread`. */
export function readMessage(message: APIMessage, direct: boolean, bot: DiscordBot): InboundMessage | undefined {
  if (!WRITTEN_TYPES.includes(message.type)) return undefined;
  const { author, content, referenced_message: original } = message;
  const isBot = (id: string) => id === bot.id || bot.roles.has(id);
  const unmentioned = content.replace(/<@[!&]?(\d+)>/g, (mention, id) => (isBot(id) ? "" : mention));
  const mentioned = unmentioned !== content;
  return {
    type: "message",
    chat: message.channel_id,
    id: message.id,
    sender: { id: author.id, name: author.username, bot: isFromBot(message) },
    ...readContent(message, mentioned ? unmentioned.trim() : unmentioned),
    direct,
    addressed: mentioned || original?.author.id === bot.id,
    // A forward has a reference too, to a message in any chat.
    replyTo: original?.id ?? (message.type === REPLY ? message.message_reference?.message_id : undefined),
    quoted: original ? readQuoted(original) : undefined,
  };
}

/** A link's preview and a pin update a message too, but set no `edited_timestamp`. */
export function readEdit(message: APIMessage, direct: boolean, bot: DiscordBot): Edit | undefined {
  if (!message.edited_timestamp || message.author.id === bot.id) return undefined;
  const read = readMessage(message, direct, bot);
  return read && { ...read, type: "edit", editedAt: Date.parse(message.edited_timestamp) };
}

export const readQuoted = (message: APIMessage): Quoted => ({
  id: message.id,
  author: message.author.username,
  ...readContent(message),
});

/** Its id is the interaction's webhook, through which it is answered. */
export function readPress(interaction: APIMessageComponentInteraction): Press | undefined {
  const user = interaction.member?.user ?? interaction.user;
  if (!user) return undefined;
  return {
    type: "press",
    chat: interaction.message.channel_id,
    id: `${interaction.application_id}/${interaction.token}`,
    sender: { id: user.id, name: user.username },
    data: interaction.data.custom_id,
  };
}
