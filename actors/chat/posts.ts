import type { Address } from "../../machines/chat/inbound.js";
import type { TextPayload } from "../../machines/chat/records.js";
import { joinIds } from "../../machines/chat/routing.js";
import type { MessageKey } from "../store/chat.js";
import type { Post } from "../store/chat-outbox.js";

/** No restart changes a key, so whatever is said about a message is said once. */
export const keyOf = ({ bot, message }: MessageKey, purpose: string) => joinIds(purpose, bot, message.chat, message.id);

export const textPost = (
  key: string,
  { chat, thread }: Address,
  payload: Omit<TextPayload, "kind" | "thread">,
  rest: Omit<Post, "key" | "chat" | "payload"> = {},
): Post => ({ key, chat, payload: { kind: "text", thread, ...payload }, ...rest });

export const receiptPost = (key: MessageKey, failure?: string): Post => ({
  key: keyOf(key, "receipt"),
  chat: key.message.chat,
  payload: { kind: "receipt", message: key.message.id, failure },
});

/** All that it takes to answer a message. It is small, so it can be kept after the message has ended. */
export interface Origin {
  bot: string;
  to: Address;
  replyTo: NonNullable<TextPayload["replyTo"]>;
  sessionId: string | undefined;
  /** The session is beyond the reach of the chat's other senders, so they cannot answer its questions. */
  isForOwners?: boolean | undefined;
}

export type PostOptions = Pick<TextPayload, "silent" | "editOnly"> & Pick<Post, "replaces">;

export function replyPost(origin: Origin, purpose: string, text: string, options: PostOptions = {}): Post {
  const { bot, to, replyTo, sessionId } = origin;
  const { replaces, ...flags } = options;
  const key = keyOf({ bot, message: { chat: to.chat, id: replyTo.message } }, purpose);
  return textPost(key, to, { text, replyTo, ...flags }, { replaces, sessionId });
}
