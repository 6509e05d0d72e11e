import type { MessageEntity } from "grammy/types";
import { blockQuote } from "../content.js";

/** What Telegram's clients take out of typed text. They make italics of `__init__`. */
const MARKS: Partial<Record<MessageEntity["type"], string>> = {
  bold: "**",
  italic: "__",
  strikethrough: "~~",
  spoiler: "||",
};
/** Of two entities on the same characters, the earlier in this list is the outer one. */
const NESTING = ["blockquote", "expandable_blockquote", ...Object.keys(MARKS), "text_link"];

const depthOf = ({ type }: MessageEntity) => (NESTING.includes(type) ? NESTING.indexOf(type) : NESTING.length);

/** Puts back the marks that the client turned into entities, and takes out the bot's name if one is given. */
export function readText(written: string, entities: MessageEntity[] = [], username?: string) {
  const name = username && `@${username}`.toLowerCase();
  const isCommand = entities.some(({ type, offset }) => type === "bot_command" && offset === 0);
  const waiting = entities
    // A mark in front would make a prompt of a command.
    .filter(({ type, offset }) => !(isCommand && offset === 0 && type in MARKS))
    .sort((a, b) => a.offset - b.offset || b.length - a.length || depthOf(a) - depthOf(b));
  let mentions = 0;

  function read(start: number, end: number): string {
    let text = "";
    let at = start;
    for (let entity = waiting[0]; entity && entity.offset < end; entity = waiting[0]) {
      waiting.shift();
      const until = Math.min(end, entity.offset + entity.length);
      const before = mentions;
      const part = read(entity.offset, until);
      const namesBot = name && ["mention", "bot_command"].includes(entity.type) && part.toLowerCase().endsWith(name);
      text += written.slice(at, entity.offset);
      text += namesBot ? part.slice(0, -name.length) : asTyped(entity, mentions > before ? part.trim() : part);
      if (namesBot) mentions++;
      at = until;
    }
    return text + written.slice(at, end);
  }

  const text = read(0, written.length);
  return { text: mentions > 0 ? text.trim() : text, mentioned: mentions > 0 };
}

function asTyped(entity: MessageEntity, part: string): string {
  if (!part) return "";
  if (entity.type === "code") return `\`${part}\``;
  if (entity.type === "pre") return `\`\`\`${entity.language ?? ""}\n${part}\n\`\`\``;
  if (entity.type === "text_link") return `[${part}](${entity.url})`;
  if (entity.type.endsWith("blockquote")) return blockQuote(part);
  const mark = MARKS[entity.type] ?? "";
  return mark + part + mark;
}
