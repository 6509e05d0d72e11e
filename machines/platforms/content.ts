import { escapeMentions } from "../agent/mentions.js";
import type { Attachment } from "../chat/port.js";

/** What a message holds, whether it is the one received or the one that it refers to. */
export interface Content {
  text: string;
  attachments: Attachment[];
  unsupported: string | undefined;
}

export const lines = (...parts: (string | false | null | undefined)[]): string => parts.filter(Boolean).join("\n");

/** For what the sender did not type. It is there to be read, and the marks keep it from being taken for a command. */
export const blockQuote = (text: string): string => (text === "" ? "" : escapeMentions(text).replace(/^/gm, "> "));

export const forwarded = (author: string | null | undefined, text: string): string =>
  lines(author ? `Forwarded from ${escapeMentions(author)}:` : "Forwarded message:", blockQuote(text));

export const poll = (question: string, answers: string[]): string =>
  lines(`Poll: ${question}`, ...answers.map((answer) => `- ${answer}`));

export const labelled = (label: string | null | undefined, url: string | null | undefined): string =>
  label && url && label !== url ? `${label} (${url})` : label || url || "";

export function table(rows: string[][]): string {
  const row = (cells: string[]) =>
    `| ${cells.map((cell) => cell.replaceAll("|", "\\|").replaceAll("\n", " ")).join(" | ")} |`;
  const [header, ...body] = rows;
  return header ? [header, header.map(() => "---"), ...body].map(row).join("\n") : "";
}

/** Names each kind once, for `unsupported`. */
export const listKinds = (kinds: (string | false | null | undefined)[]): string | undefined =>
  [...new Set(kinds.filter(Boolean))].join(" or ") || undefined;
