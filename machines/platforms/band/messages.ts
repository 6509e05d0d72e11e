import { z } from "zod";
import type { InboundMessage } from "../../chat/inbound.js";
import { Id } from "./frames.js";

/** A message has no known limit, but an event, which stands in when nobody can be mentioned, holds 16,384. */
export const BAND_LIMIT = 16_000;

const MENTION = /@\[\[([\w-]+)\]\]/g;
const LEADING_MENTIONS = /^(?:\s*@\[\[[\w-]+\]\])*\s*/;

const Mention = z.object({ id: z.string(), handle: z.string().nullish(), name: z.string().nullish() });

export const Message = z.object({
  id: Id,
  content: z.string(),
  message_type: z.string(),
  sender_id: z.string().min(1),
  sender_type: z.string(),
  sender_name: z.string().nullish(),
  /** Only where a deployment has turned file transfer on. */
  attachments: z.array(z.unknown()).nullish().catch(null),
  metadata: z
    .object({
      mentions: z.array(Mention).nullish().catch(null),
      delivery_status: z
        .record(z.string(), z.object({ status: z.string().nullish() }))
        .nullish()
        .catch(null),
    })
    .nullish(),
});
export type Message = z.output<typeof Message>;

/** Band lists a failed message for ever. It has had its turn, and its sender was told. */
export function isWaiting({ message_type, metadata }: Message, agentId: string): boolean {
  const status = metadata?.delivery_status?.[agentId]?.status;
  return message_type === "text" && status !== "failed" && status !== "processed";
}

/** Band passes on only what mentions the agent. A sender that is not known to be a person counts as a bot. */
export const toInbound = (message: Message, room: string, agentId: string): InboundMessage => ({
  type: "message",
  chat: room,
  id: message.id,
  sender: { id: message.sender_id, name: message.sender_name ?? undefined, bot: message.sender_type !== "User" },
  text: readText(message, agentId),
  unsupported: message.attachments?.length ? "a file on Band" : undefined,
  direct: false,
  addressed: true,
});

/** Mentions become handles. Those in front go if they are the agent's own, or stand before a command. */
function readText({ content, metadata }: Message, agentId: string): string {
  const names = new Map(metadata?.mentions?.map(({ id, handle, name }) => [id, handle ?? name]));
  const [leading = ""] = LEADING_MENTIONS.exec(content) ?? [];
  const rest = content.slice(leading.length);
  const others = /^[/!][a-z]/i.test(rest) ? "" : leading.replaceAll(`@[[${agentId}]]`, "").trimStart();
  return (others + rest).replace(MENTION, (token, id: string) =>
    names.has(id) ? `@${names.get(id)?.replace(/^@/, "") ?? id}` : token,
  );
}

/**
 * A word joiner keeps a quoted mention inert. Band puts the real one in front of the text,
 * where it would break a fence, a heading, a list or a table on the same line.
 */
export function renderBand(markdown: string): string {
  const inert = markdown.replace(/@(?=\[\[[\da-f-]{36}\]\])/gi, "@\u2060");
  return /^(\s|```|~~~|[#>|]|[-*+]\s|\d+[.)]\s)/.test(inert) ? `\n\n${inert}` : inert;
}
