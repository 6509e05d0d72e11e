import { type APIChannel, type APIMessage, ChannelType, Routes } from "discord-api-types/v10";
import type { InboundMessage, Quoted } from "../../../machines/chat/port.js";
import { lines } from "../../../machines/platforms/content.js";
import { readQuoted } from "../../../machines/platforms/discord/inbound.js";
import { unlessRejected } from "../common/http.js";
import type { DiscordRest } from "./rest.js";

const THREADS = [ChannelType.PublicThread, ChannelType.PrivateThread, ChannelType.AnnouncementThread];

/** The message that this one replies to, or else the one that opens its thread. */
export async function findQuoted(
  rest: DiscordRest,
  message: InboundMessage,
  signal: AbortSignal,
): Promise<Quoted | undefined> {
  const { chat, id, direct, replyTo, quoted } = message;
  const read = async (channel: string, wanted: string) => {
    const found = await rest
      .call<APIMessage>("get", Routes.channelMessage(channel, wanted), { signal })
      .catch(unlessRejected);
    return found && readQuoted(found);
  };
  if (quoted || replyTo) return quoted ?? read(chat, replyTo ?? "");
  if (direct) return undefined;
  const channel = await rest.call<APIChannel>("get", Routes.channel(chat), { signal }).catch(unlessRejected);
  if (!channel || !THREADS.includes(channel.type) || !("parent_id" in channel)) return undefined;
  // A thread has the id of its first message, which is in the parent channel or, for a forum's post, in the thread.
  const first = id === chat ? undefined : ((await read(channel.parent_id ?? chat, chat)) ?? (await read(chat, chat)));
  return { ...first, id: chat, text: lines(`Thread: ${channel.name}`, first?.text), opensThread: true };
}
