import { decodeHTMLStrict } from "entities/decode";
import type { MarkedToken, Token, Tokens } from "marked";
import { type ComponentChildren, h } from "preact";
import { useRef } from "preact/hooks";
import { languageOf, withTokens } from "../../../machines/platforms/markdown.js";
import { Code } from "./code.js";

const SAFE_LINK = /^(https?|mailto):/i;
/** Text that is appended can still change this many blocks at the end, as a table's second row does. */
const OPEN_BLOCKS = 3;

const nodesOf = (tokens: Token[] = []): ComponentChildren[] => (tokens as MarkedToken[]).map(nodeOf);

/** Every node is made here, so nothing that an agent writes becomes markup, and no image is loaded. */
function nodeOf(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "heading":
      return h(`h${Math.min(6, token.depth + 2)}`, {}, nodesOf(token.tokens));
    case "paragraph":
      return <p>{nodesOf(token.tokens)}</p>;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, {}, nodesOf(token.tokens));
    case "hr":
    case "br":
      return h(token.type, {});
    case "code":
      return <Code text={token.text} language={languageOf(token).toLowerCase()} />;
    case "codespan":
      return <code>{token.text}</code>;
    case "list":
      return token.ordered ? (
        <ol start={Number(token.start)}>{nodesOf(token.items)}</ol>
      ) : (
        <ul>{nodesOf(token.items)}</ul>
      );
    case "list_item":
      return <li>{nodesOf(token.tokens)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return tableOf(token);
    case "link":
    case "image": {
      const label = token.text ? nodesOf(token.tokens) : token.href;
      if (!SAFE_LINK.test(token.href)) return <span title={token.href}>{label}</span>;
      return (
        <a href={token.href} title={token.href} target="_blank" rel="noreferrer">
          {label}
        </a>
      );
    }
    case "text":
      return token.tokens ? nodesOf(token.tokens) : decodeHTMLStrict(token.raw);
    case "escape":
      return token.text;
    default:
      return token.type === "space" ? null : token.raw;
  }
}

function tableOf({ header, rows }: Tokens.Table) {
  const cellsOf = (tag: string, cells: Tokens.TableCell[]) =>
    cells.map(({ align, tokens }) => h(tag, { style: { textAlign: align } }, nodesOf(tokens)));
  return (
    <div class="grid">
      <table>
        <tbody>
          <tr>{cellsOf("th", header)}</tr>
          {rows.map((row) => (
            <tr>{cellsOf("td", row)}</tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** While a reply streams, only its last blocks are read again. */
export function Markdown({ text }: { text: string }) {
  const settled = useRef({ text: "", nodes: [] as ComponentChildren[] });
  const whole = text.replace(/\r\n?/g, "\n");
  if (!whole.startsWith(settled.current.text)) settled.current = { text: "", nodes: [] };
  const before = settled.current;
  const rest = whole.slice(before.text.length);
  const nodes = withTokens(rest, (tokens) => {
    const all = nodesOf(tokens);
    const closed = tokens.slice(0, -OPEN_BLOCKS).map(({ raw }) => raw);
    if (rest.startsWith(closed.join("")))
      settled.current = {
        text: before.text + closed.join(""),
        nodes: [...before.nodes, ...all.slice(0, closed.length)],
      };
    return all;
  });
  return <div class="reply markdown">{[...before.nodes, ...(nodes ?? [<p>{rest}</p>])]}</div>;
}
