import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { marked } from "marked";
import { expect, test } from "vitest";

const filesIn = (folder: string, ending: string) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(ending))
    .map((name) => join(folder, name));

/** A page's links, and its anchors as GitHub makes them. */
function read(page: string) {
  const [links, anchors] = [[] as string[], [] as string[]];
  marked.walkTokens(marked.lexer(readFileSync(page, "utf8")), (token) => {
    if ((token.type === "link" || token.type === "image") && !/^\w+:/.test(token.href)) links.push(token.href);
    if (token.type !== "heading") return;
    const slug = token.text
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-");
    let anchor = slug;
    for (let repeat = 1; anchors.includes(anchor); repeat++) anchor = `${slug}-${repeat}`;
    anchors.push(anchor);
  });
  const targets = links.map((link) => {
    const [path, anchor] = link.split("#");
    return { link, anchor, file: path ? join(dirname(page), path) : page };
  });
  return { targets, anchors };
}

const names = ["README.md", "CHANGELOG.md", ...filesIn("docs", ".md"), ...filesIn("visualizations", ".md")];
const pages = new Map(names.map((page) => [page, read(page)]));

test("every link of the manual leads to a file, and to a heading if it names one", () => {
  const broken = [...pages].flatMap(([page, { targets }]) =>
    targets
      .filter(({ file, anchor }) => !existsSync(file) || (anchor && !pages.get(file)?.anchors.includes(anchor)))
      .map(({ link }) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test("every page can be reached from the README", () => {
  const reached = new Set(["README.md"]);
  for (const page of reached) for (const { file } of pages.get(page)?.targets ?? []) reached.add(file);
  expect(names.filter((page) => !reached.has(page))).toEqual([]);
});

test("every page that the source names exists", () => {
  const sources = ["src", "actors", "machines"].flatMap((folder) => filesIn(folder, ".ts"));
  const named = sources.flatMap((file) => readFileSync(file, "utf8").match(/docs\/[\w/-]+\.md/g) ?? []);
  expect(named).not.toEqual([]);
  expect(named.filter((page) => !pages.has(page))).toEqual([]);
});
