import { unescaped } from "./uri.js";

const FENCE = /^\s*(```|~~~)/;
const CODE_SPAN = /`[^`]*`/g;
/** An inline link's destination: in angle brackets, or with at most one level of parentheses. */
const DESTINATION = /\]\( ?(?:<([^<>]{1,1000})>|((?:[^\s()]|\([^\s()]{0,100}\)){1,1000}))(?: "[^"]{0,200}")? ?\)/g;

/** The destinations of the links and images in Markdown, outside its code. */
export function linksIn(markdown: string): string[] {
  if (!markdown.includes("](")) return [];
  const found = new Set<string>();
  let fence: string | undefined;
  for (const line of markdown.split("\n")) {
    const mark = FENCE.exec(line)?.[1];
    if (mark && (fence ?? mark) === mark) fence = fence ? undefined : mark;
    else if (!fence) {
      for (const [, bracketed, bare] of line.replace(CODE_SPAN, "").matchAll(DESTINATION))
        found.add(bracketed ?? bare ?? "");
    }
  }
  return [...found];
}

/** Nothing for an address, or for a link to a line, which cites a file rather than hands it over. */
export function pathInLink(link: string): string | undefined {
  const path = link.replace(/^(file:(\/\/(localhost)?)?|sandbox:)(?=\/)/, "");
  return /^[a-z][\w+.-]*:|#|:\d+$/i.test(path) ? undefined : unescaped(path);
}
