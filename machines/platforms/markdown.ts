import { decodeHTMLStrict } from "entities/decode";
import { Marked, type MarkedToken, type Token, type Tokens } from "marked";
import stringWidth from "string-width";

export interface Style {
  bold?: true;
  italic?: true;
  strike?: true;
  code?: true;
  link?: string;
}

export interface Span extends Style {
  text: string;
}

/** Markdown without its nesting, which is as much structure as a chat message can show. */
export type Block = {
  /** A blank line stands before it. */
  spaced: boolean;
} & ({ kind: "text" | "quote"; spans: Span[] } | { kind: "code"; text: string; language: string });

interface Place {
  quoted: boolean;
  /** How many lists surround it. */
  depth: number;
}

export const RULE = "──────────";
const INDENT = "    ";
/** Wider tables wrap on a phone whatever we do, and padding them would only multiply their size. */
const WIDEST_COLUMN = 40;

/** HTML stays text. So do link definitions, whose uses may be in another part of the reply. */
const parser = new Marked({ tokenizer: { html: () => undefined, tag: () => undefined, def: () => undefined } });

/** Nothing in the result is markup any more, so it needs no escaping. */
export function readMarkdown(markdown: string): Block[] {
  const blocks = withTokens(markdown, (tokens) => readBlocks(tokens, { quoted: false, depth: 0 })) ?? [];
  return blocks.some((block) => shownBy(block).trim()) ? blocks : literally(markdown);
}

export const literally = (text: string): Block[] => [{ kind: "text", spaced: false, spans: [{ text }] }];

/** Gives nothing for input that is nested too deeply to parse. */
export function withTokens<Result>(markdown: string, read: (tokens: MarkedToken[]) => Result): Result | undefined {
  try {
    return read(parser.lexer(markdown) as MarkedToken[]);
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

export const textOf = (spans: Span[]): string => spans.map((span) => span.text).join("");

export const shownBy = (block: Block): string => (block.kind === "code" ? block.text : textOf(block.spans));

export const languageOf = (code: Tokens.Code): string => /^[\w#+.-]{1,32}(?!\S)/.exec(code.lang ?? "")?.[0] ?? "";

/** No platform has tables in ordinary messages, so they become aligned text for a code block. */
export function alignTable({ header, rows }: Tokens.Table): string {
  const cells = [header, ...rows].map((row) => row.map((cell) => spellOut(readSpans(cell.tokens, {}))));
  const widths = header.map((_, column) =>
    Math.min(
      WIDEST_COLUMN,
      cells.reduce((widest, row) => Math.max(widest, stringWidth(row[column] ?? "")), 1),
    ),
  );
  cells.splice(
    1,
    0,
    widths.map((width) => "-".repeat(width)),
  );
  const pad = (cell: string, column: number) =>
    cell + " ".repeat(Math.max(0, (widths[column] ?? 0) - stringWidth(cell)));
  const align = (row: string[]) => row.map(pad).join("  ");
  return cells.map((row) => align(row).trimEnd()).join("\n");
}

const spellOut = (spans: Span[]) =>
  spans
    .map(({ text, link }, index) =>
      link && link !== text && link !== spans[index + 1]?.link ? `${text} (${link})` : text,
    )
    .join("");

function readBlocks(tokens: Token[], place: Place): Block[] {
  const blocks: Block[] = [];
  let previous = "";
  for (const token of tokens as MarkedToken[]) {
    const [first, ...rest] = readBlock(token, place);
    if (first) blocks.push({ ...first, spaced: blocks.length > 0 && endsInBlankLine(previous) }, ...rest);
    previous = first ? token.raw : previous + token.raw;
  }
  return blocks;
}

const endsInBlankLine = (raw: string) => raw.slice(raw.trimEnd().length).split("\n").length > 2;

function readBlock(token: MarkedToken, place: Place): Block[] {
  switch (token.type) {
    case "space":
    case "checkbox":
      return [];
    case "code":
      return token.text.trim() ? [{ kind: "code", spaced: false, text: token.text, language: languageOf(token) }] : [];
    case "table":
      return [{ kind: "code", spaced: false, text: alignTable(token), language: "" }];
    case "blockquote":
      return readBlocks(token.tokens, { ...place, quoted: true });
    case "list":
      return token.items.flatMap((item, index) => readItem(item, token.ordered && Number(token.start) + index, place));
    case "heading":
      return paragraph(readSpans(token.tokens, { bold: true }), place);
    case "hr":
      return paragraph([{ text: RULE }], place);
    case "paragraph":
    case "text":
      return paragraph(readSpans(token.tokens ?? [token], {}), place);
    default:
      return paragraph([{ text: token.raw.trimEnd() }], place);
  }
}

function paragraph(spans: Span[], { quoted }: Place): Block[] {
  return spans.length > 0 ? [{ kind: quoted ? "quote" : "text", spaced: false, spans }] : [];
}

function readItem(item: Tokens.ListItem, number: number | false, place: Place): Block[] {
  const box = item.task ? [item.checked ? "☑" : "☐"] : [];
  const signs = number === false ? [box[0] ?? "•"] : [`${number}.`, ...box];
  const marker = { text: `${INDENT.repeat(place.depth)}${signs.join(" ")} ` };
  const blocks = readBlocks(item.tokens, { ...place, depth: place.depth + 1 });
  const [first, ...rest] = blocks;
  if (!first || first.kind === "code") return [...paragraph([marker], place), ...blocks];
  return [{ ...first, spans: [marker, ...first.spans] }, ...rest];
}

function readSpans(tokens: Token[], style: Style): Span[] {
  const spans: Span[] = [];
  for (const span of (tokens as MarkedToken[]).flatMap((token) => readSpan(token, style))) {
    const last = spans.at(-1);
    if (last && STYLES.every((name) => last[name] === span[name])) last.text += span.text;
    else if (span.text) spans.push(span);
  }
  return spans;
}

/** Among programmers, __init__ is a name. */
export const isName = ({ raw }: Tokens.Strong): boolean => /^__\w+__$/.test(raw);

const STYLES = ["bold", "italic", "strike", "code", "link"] as const;

function readSpan(token: MarkedToken, style: Style): Span[] {
  const asWritten = [{ ...style, text: token.raw }];
  switch (token.type) {
    case "strong":
      return isName(token) ? asWritten : readSpans(token.tokens, { ...style, bold: true });
    case "em":
      return readSpans(token.tokens, { ...style, italic: true });
    case "del":
      return token.raw.startsWith("~~") ? readSpans(token.tokens, { ...style, strike: true }) : asWritten;
    case "codespan":
      return [{ ...style, code: true, text: token.text }];
    case "link":
    case "image":
      return readLink(token, style);
    case "br":
      return [{ ...style, text: "\n" }];
    case "checkbox":
      return [];
    case "text":
      return [{ ...style, text: decodeHTMLStrict(token.raw) }];
    case "escape":
      return [{ ...style, text: token.text }];
    default:
      return asWritten;
  }
}

/** Only web addresses become links: other schemes can mention people, and platforms refuse hosts without a dot. */
function readLink({ href: written, text, tokens, raw }: Tokens.Link | Tokens.Image, style: Style): Span[] {
  const isBare = !text || !/^!?\[/.test(raw);
  const href = isBare ? written : decodeHTMLStrict(written);
  const isWeb = /^https?:\/\/[\w-]+(\.[\w-]+)+(:\d+)?([/?#]\S*)?$/i.test(href);
  if (isBare) return [{ ...style, text: text || href, ...(isWeb && { link: href }) }];
  if (isWeb) return readSpans(tokens, { ...style, link: href });
  const label = readSpans(tokens, style);
  return !href || textOf(label) === href ? label : [...label, { ...style, text: ` (${href})` }];
}
