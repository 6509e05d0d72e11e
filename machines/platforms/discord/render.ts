import { decodeHTMLStrict } from "entities/decode";
import type { MarkedToken, Token } from "marked";
import { alignTable, isName, languageOf, RULE, withTokens } from "../markdown.js";

export const DISCORD_LIMIT = 2000;
const DEEPEST_HEADING = 3;
const ZERO_WIDTH_SPACE = "\u200b";

/** Discord reads most Markdown by itself. This rewrites only what it would show wrongly. */
export const renderDiscord = (markdown: string): string => withTokens(markdown, rewriteAll)?.trimEnd() || markdown;

export const measureDiscord = (markdown: string): number => Math.max(renderDiscord(markdown).length, markdown.length);

const rewriteAll = (tokens: MarkedToken[]) => tokens.map(rewrite).join("");

function rewrite(token: MarkedToken): string {
  const lineEnds = token.raw.slice(token.raw.trimEnd().length).replace(/[^\n]/g, "");
  switch (token.type) {
    case "code":
      return fence(token.text, languageOf(token)) + lineEnds;
    case "table":
      return fence(alignTable(token), "") + lineEnds;
    case "heading": {
      const text = rewriteProse(token.text, token);
      return `${token.depth > DEEPEST_HEADING ? `**${text}**` : `${"#".repeat(token.depth)} ${text}`}${lineEnds}`;
    }
    case "hr":
      return RULE + lineEnds;
    default:
      return rewriteProse(token.raw, token);
  }
}

/** A piece of the source, and whether it is prose rather than code or an address. */
type Piece = [raw: string, isProse: boolean];

function piecesOf(nested: Token): Piece[] {
  const token = nested as MarkedToken;
  if (token.type === "list") return token.items.flatMap(piecesOf);
  if (token.type === "strong" && isName(token)) return [[token.raw, true]];
  if (token.type === "link" || token.type === "image") {
    const label = /^!?\[/.test(token.raw) ? token.tokens.flatMap(piecesOf) : [];
    return [...label, [token.href, false]];
  }
  return "tokens" in token && token.tokens ? token.tokens.flatMap(piecesOf) : [[token.raw, token.type === "text"]];
}

/** Pieces are found line by line, since those in lists and quotes have lost their indentation. */
function rewriteProse(source: string, token: MarkedToken): string {
  if (!/[_&]/.test(source)) return source;
  let text = "";
  let read = 0;
  for (const [raw, isProse] of piecesOf(token)) {
    for (const line of raw.split(/[\n\t]/).map((each) => each.trim())) {
      const at = source.indexOf(line, read);
      if (at < 0) continue;
      text += source.slice(read, at) + (isProse ? asProse(line) : line);
      read = at + line.length;
    }
  }
  return text + source.slice(read);
}

const escapeMarks = (text: string) => text.replace(/[\\*_~`|>#[\]]/g, "\\$&");

/** Discord knows no entities, and takes underscores inside a word for underlining or italics. */
const asProse = (text: string) =>
  text.replace(/&#?\w+;|_{2,}|_(?!\w)/g, (found) => {
    const decoded = decodeHTMLStrict(found);
    return found.startsWith("&") && decoded === found ? found : escapeMarks(decoded);
  });

/** Discord knows one length of fence, and closes it at any three backticks, even in the middle of a line. */
const fence = (code: string, language: string) =>
  `\`\`\`${language}\n${code.replace(/``(?=`)/g, `\`\`${ZERO_WIDTH_SPACE}`)}\n\`\`\``;
