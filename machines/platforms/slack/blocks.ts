import { z } from "zod";
import { blockQuote, lines, table } from "../content.js";
import { escapeSlack } from "./render.js";

/** A block, an element or a text object. Slack adds kinds often, so each is read by the fields that it has. */
const Node = z.record(z.string(), z.unknown()).catch({});

/** The fields that hold what is shown, in the order in which it is. */
const SHOWN = [
  ...[
    "label",
    "title",
    "subtitle",
    "caption",
    "hero_image",
    "text",
    "body",
    "subtext",
    "description",
    "details",
    "output",
  ],
  ...["fields", "elements", "blocks", "child_blocks", "tasks", "sources", "accessory", "actions"],
];
const WITHOUT_CONTENT = ["divider", "actions", "context_actions", "rich_text", "section", "context"];
const STYLES = { code: "`", bold: "*", italic: "_", strike: "~" };

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const wordsOf = (value: unknown) => (typeof value === "string" || typeof value === "number" ? String(value) : "");

export const typeOf = (block: unknown): string => wordsOf(Node.parse(block).type);

/** The blocks in the form of a message's `text`, and the kinds of those that gave nothing. */
export function readBlocks(blocks: unknown[]): { text: string; omitted: string[] } {
  const texts = blocks.map(read);
  const unread = blocks.map(typeOf).filter((type, index) => !texts[index] && !WITHOUT_CONTENT.includes(type));
  return { text: lines(...texts), omitted: unread.map((type) => `a block of the kind "${type}"`) };
}

function read(value: unknown): string {
  if (Array.isArray(value)) return lines(...value.map(read));
  if (typeof value !== "object" || value === null) return escapeSlack(wordsOf(value));
  const node = Node.parse(value);
  const inline = () => listOf(node.elements).map(readInline).join("").replace(/\n$/, "");
  switch (node.type) {
    case "mrkdwn":
      return wordsOf(node.text);
    case "plain_text":
      return wordsOf(node.text).replaceAll("<", "&lt;").replaceAll(">", "&gt;");
    case "raw_number":
      return read(node.text ?? node.value);
    case "rich_text_section":
      return inline();
    case "rich_text_quote":
      return blockQuote(inline());
    case "rich_text_preformatted":
      return `\`\`\`\n${inline()}\n\`\`\``;
    case "rich_text_list": {
      const indent = "  ".repeat(Math.min(8, Math.max(0, Number(node.indent) || 0)));
      const sign = (index: number) => (node.style === "ordered" ? `${(Number(node.offset) || 0) + index + 1}.` : "-");
      return lines(...listOf(node.elements).map((item, index) => `${indent}${sign(index)} ${read(item)}`));
    }
    case "table":
    case "data_table":
      return lines(read(node.caption), table(listOf(node.rows).map((row) => listOf(row).map(read))));
    case "button":
      return node.url ? link(read(node.text), node.url) : "";
    case "image":
      return `Image: ${link(read(node.title) || read(node.alt_text), node.image_url ?? Node.parse(node.slack_file).url)}`;
    default:
      return lines(...SHOWN.map((field) => read(node[field])), read(node.url ?? node.title_url ?? node.video_url));
  }
}

const link = (label: string, url: unknown) => (url && label ? `${label} (${read(url)})` : label || read(url));

function readInline(value: unknown): string {
  const node = Node.parse(value);
  if (node.type === "user" || node.type === "usergroup") return `<@${read(node.user_id ?? node.usergroup_id)}>`;
  if (node.type === "channel") return `<#${read(node.channel_id)}>`;
  if (node.type === "broadcast") return `<!${read(node.range)}>`;
  if (node.type === "emoji") return `:${read(node.name)}:`;
  const text = link(node.text === node.url ? "" : read(node.text ?? node.fallback ?? node.value), node.url);
  const style = Node.parse(node.style);
  return Object.entries(STYLES).reduce((inner, [name, mark]) => (style[name] ? mark + inner + mark : inner), text);
}
