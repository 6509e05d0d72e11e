import bash from "highlight.js/lib/languages/bash";
import c from "highlight.js/lib/languages/c";
import css from "highlight.js/lib/languages/css";
import go from "highlight.js/lib/languages/go";
import ini from "highlight.js/lib/languages/ini";
import java from "highlight.js/lib/languages/java";
import javascript from "highlight.js/lib/languages/javascript";
import json from "highlight.js/lib/languages/json";
import python from "highlight.js/lib/languages/python";
import rust from "highlight.js/lib/languages/rust";
import sql from "highlight.js/lib/languages/sql";
import typescript from "highlight.js/lib/languages/typescript";
import xml from "highlight.js/lib/languages/xml";
import yaml from "highlight.js/lib/languages/yaml";
import { createLowlight } from "lowlight";
import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";

const lowlight = createLowlight({
  bash,
  c,
  css,
  go,
  ini,
  java,
  javascript,
  json,
  python,
  rust,
  sql,
  typescript,
  xml,
  yaml,
});
type Highlighted = ReturnType<typeof lowlight.highlight>["children"][number];

/** Longer code would hold up the page, and stays plain. */
const LONGEST_HIGHLIGHTED = 20_000;
const FIRST_CHARACTERS = 300_000;
/** More lines than this stay plain, since each coloured line is an element. */
const MOST_COLOURED_LINES = 10_000;

const nodesOf = (nodes: Highlighted[]): ComponentChildren[] =>
  nodes.map((node) =>
    node.type === "element" ? (
      <span class={[node.properties.className].flat().join(" ")}>{nodesOf(node.children)}</span>
    ) : (
      node.type === "text" && node.value
    ),
  );

export function Code({ text, language }: { text: string; language: string }) {
  const shown = useMemo(() => {
    const isKnown = lowlight.registered(language) && text.length <= LONGEST_HIGHLIGHTED;
    return isKnown ? nodesOf(lowlight.highlight(language, text).children) : text;
  }, [text, language]);
  return language === "diff" ? <Diff text={text} /> : <pre class="code">{shown}</pre>;
}

function kindOf(line: string, index: number, lines: string[]) {
  const isHeader = (at: number) => lines[at]?.startsWith("--- ") && lines[at + 1]?.startsWith("+++ ");
  if (line.startsWith("diff ") || isHeader(index) || isHeader(index - 1)) return "file";
  return { "+": "added", "-": "removed", "@": "hunk" }[line.charAt(0)];
}

export function Diff({ text }: { text: string }) {
  const shown = useMemo(() => {
    const lines = text.split(/(?<=\n)/);
    if (lines.length > MOST_COLOURED_LINES) return text;
    return lines.map((line, index) => <span class={kindOf(line, index, lines)}>{line}</span>);
  }, [text]);
  return <pre class="code diff">{shown}</pre>;
}

/** A text from its beginning. Of a very long one, the rest comes on request. */
export function Long({ text, children }: { text: string; children(text: string): ComponentChildren }) {
  const [length, setLength] = useState(FIRST_CHARACTERS);
  return (
    <>
      {children(text.slice(0, length))}
      {text.length > length && (
        <button type="button" class="more" onClick={() => setLength(length * 2)}>
          Show more of the remaining {(text.length - length).toLocaleString()} characters
        </button>
      )}
    </>
  );
}
