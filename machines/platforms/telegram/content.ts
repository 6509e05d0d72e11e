import type { Message, MessageOrigin, RichBlock, RichText } from "grammy/types";
import type { Attachment } from "../../chat/port.js";
import { blockQuote, type Content, labelled, lines, listKinds, poll, table } from "../content.js";

const UNSUPPORTED = {
  sticker: "a sticker",
  game: "a game",
  story: "a story",
  paid_media: "paid media",
  live_photo: "the video of a live photo",
  invoice: "an invoice",
  giveaway: "a giveaway",
  giveaway_winners: "a giveaway",
} satisfies Partial<Record<keyof Message, string>>;

/** All that a message holds beside its text or caption. A reply to another chat describes its original in this form too. */
export function readContent(message: Partial<Message>): Content {
  const { poll: asked, contact, venue, location, dice, checklist, rich_message, reply_markup } = message;
  const omitted = Object.entries(UNSUPPORTED).flatMap(([kind, name]) => (kind in message ? name : []));
  if (asked?.media || asked?.explanation_media || asked?.options.some(({ media }) => media))
    omitted.push("the media of a poll");
  const text = lines(
    asked &&
      lines(
        poll(
          asked.question,
          asked.options.map((option) => option.text),
        ),
        asked.description,
        asked.explanation,
      ),
    contact && lines(`Contact: ${fullName(contact)}, ${contact.phone_number}`, contact.vcard),
    venue && `Place: ${venue.title}, ${venue.address}`,
    location && `Location: ${location.latitude}, ${location.longitude}`,
    dice && `Dice: ${dice.emoji} ${dice.value}`,
    checklist && `Checklist: ${checklist.title}`,
    ...(checklist?.tasks ?? []).map((task) => `- [${task.completion_date ? "x" : " "}] ${task.text}`),
    rich_message && readBlocks(rich_message.blocks, omitted),
    ...(reply_markup?.inline_keyboard.flat() ?? []).map((key) => "url" in key && labelled(key.text, key.url)),
  );
  return { text, attachments: attachmentsOf(message), unsupported: listKinds(omitted) };
}

export function authorOf(origin: MessageOrigin): string | undefined {
  if (origin.type === "user") return origin.sender_user.username ?? origin.sender_user.first_name;
  if (origin.type === "hidden_user") return origin.sender_user_name;
  return (origin.type === "chat" ? origin.sender_chat : origin.chat).title;
}

const fullName = ({ first_name, last_name }: { first_name: string; last_name?: string }) =>
  last_name ? `${first_name} ${last_name}` : first_name;

/** An animation comes as a document too. */
function attachmentsOf(message: Partial<Message>): Attachment[] {
  const photo = (message.photo ?? message.live_photo?.photo)?.at(-1);
  if (photo) return [{ ref: photo.file_id, name: "photo.jpg", mimeType: "image/jpeg", size: photo.file_size }];
  return (["document", "audio", "video", "voice", "video_note"] as const).flatMap((kind) => {
    const file: { file_id: string; file_name?: string; mime_type?: string; file_size?: number } | undefined =
      message[kind];
    return file
      ? [{ ref: file.file_id, name: file.file_name ?? kind, mimeType: file.mime_type, size: file.file_size }]
      : [];
  });
}

/** Adds to `omitted` what has no text. */
const readBlocks = (blocks: RichBlock[], omitted: string[]): string =>
  lines(...blocks.map((block) => lines(readBlock(block, omitted), readCaption(block))));

function readBlock(block: RichBlock, omitted: string[]): string {
  switch (block.type) {
    case "divider":
    case "anchor":
      return "";
    case "pre":
      return `\`\`\`${block.language ?? ""}\n${readInline(block.text)}\n\`\`\``;
    case "table":
      return table(block.cells.map((row) => row.map((cell) => readInline(cell.text))));
    case "list":
      return lines(
        ...block.items.map(({ label, has_checkbox, is_checked, blocks }) => {
          const box = has_checkbox ? `[${is_checked ? "x" : " "}] ` : "";
          return `${label} ${box}${readBlocks(blocks, omitted)}`;
        }),
      );
    case "blockquote":
      return blockQuote(readBlocks(block.blocks, omitted));
    case "details":
      return lines(readInline(block.summary), readBlocks(block.blocks, omitted));
    case "mathematical_expression":
      return block.expression;
  }
  if ("blocks" in block) return readBlocks(block.blocks, omitted);
  if ("text" in block) return readInline(block.text);
  omitted.push(`the ${block.type.replaceAll("_", " ")} in a rich message`);
  return "";
}

function readCaption(block: RichBlock): string {
  if (block.type === "table") return readInline(block.caption);
  return lines("caption" in block && readInline(block.caption?.text), "credit" in block && readInline(block.credit));
}

function readInline(text: RichText = ""): string {
  if (typeof text === "string") return text;
  if (Array.isArray(text)) return text.map((part) => readInline(part)).join("");
  if (text.type === "code") return `\`${readInline(text.text)}\``;
  if (text.type === "url") return labelled(readInline(text.text), text.url);
  if (text.type === "custom_emoji") return text.alternative_text;
  if (text.type === "mathematical_expression") return text.expression;
  return "text" in text ? readInline(text.text) : "";
}
