import { describe, expect, test } from "vitest";
import { measureDiscord, renderDiscord } from "../../machines/platforms/discord/render.js";
import { readMarkdown, withTokens } from "../../machines/platforms/markdown.js";
import { measureSlack, plainSlack, renderSlack } from "../../machines/platforms/slack/render.js";
import {
  measureTelegram,
  plainTelegram,
  renderTelegram,
  TELEGRAM_LIMIT,
} from "../../machines/platforms/telegram/render.js";

const TABLE = "| File | Lines |\n|---|--:|\n| `a.ts` | 120 |";
const ALIGNED = "File  Lines\n----  -----\na.ts  120";
const SITE = "https://example.com";
const TOO_DEEP = ">".repeat(4000);

const shown = (markdown) => renderTelegram(markdown).text;
const spansOf = (markdown) => readMarkdown(markdown).flatMap(({ spans }) => spans);

function styled(markdown) {
  const { text, entities } = renderTelegram(markdown);
  return entities.map(({ type, offset, length }) => [type, text.slice(offset, offset + length)]);
}

describe("Markdown", () => {
  test.each([
    ["nested lists", "3. a\n   - b\n   - [x] c\n4. d", "3. a\n    • b\n    ☑ c\n4. d"],
    ["numbered tasks", "0. [ ] a\n1. [x] b", "0. ☐ a\n1. ☑ b"],
    ["tasks that stand apart", "- [ ] a\n\n- [x] b", "☐ a\n☑ b"],
    ["a fence in a list", "- run\n  ```sh\n  ls\n  ```\n- done", "• run\nls\n• done"],
    ["an item that is only code", "1. ```\n   ls\n   ```", "1. \nls"],
    ["an empty item", "- a\n-\n- b", "• a\n• \n• b"],
    ["a table", `Sizes:\n\n${TABLE}`, `Sizes:\n\n${ALIGNED}`],
    ["a rule", "a\n\n***\n\nb", "a\n\n──────────\n\nb"],
    ["line breaks", "a  \nb\\\nc\nd", "a\nb\nc\nd"],
    ["escapes", "\\*a\\*", "*a*"],
    ["HTML", "<div>\n**a** <b>c</b>\n</div>", "<div>\na <b>c</b>\n</div>"],
    ["names and types", "__init__.py has List<T> & ~x~", "__init__.py has List<T> & ~x~"],
    ["links that are not to the web", "[a](src/a.ts) [you](tg://user?id=1)", "a (src/a.ts) you (tg://user?id=1)"],
    ["a link that shows its target, or has none", "[`a.ts`](a.ts) [b]() [](c.ts)", "a.ts b c.ts"],
    ["a host without a dot", "[app](http://localhost:3000)", "app (http://localhost:3000)"],
    ["a link definition whose use is elsewhere", `Text\n\n[1]: ${SITE}`, `Text\n\n[1]: ${SITE}`],
    ["markup that shows nothing", "```\n```", "```\n```"],
    ["a character reference that shows nothing", "> &#32;", "> &#32;"],
    ["nesting too deep to parse", TOO_DEEP, TOO_DEEP],
  ])("loses nothing of %s", (_, markdown, text) => {
    expect(shown(markdown)).toBe(text);
  });

  test.each([
    ["\n\n# a\nb\n\n\n\nc\n", "a\nb\n\nc"],
    ["# a\n\nb", "a\n\nb"],
    ["a\nb\nc\n- d\n> e", "a\nb\nc\n• d\ne"],
    ["a\n```\nb\n```\n```\nc\n```\n\n|d|\n|-|", "a\nb\nc\n\nd\n-"],
    ["a\n\n```\n \n```\n\n#\n\nb", "a\n\nb"],
    ["a\n\n&#32;", "a\n\n "],
  ])("keeps one blank line where %j has any, and drops empty blocks", (markdown, text) => {
    expect(shown(markdown)).toBe(text);
  });

  test("has no blank line before its first block", () => {
    expect(readMarkdown("\n\na\n\nb").map(({ spaced }) => spaced)).toEqual([false, true]);
  });

  test.each([
    [
      "**a *b ~~c~~***",
      [
        { text: "a ", bold: true },
        { text: "b ", bold: true, italic: true },
        { text: "c", bold: true, italic: true, strike: true },
      ],
    ],
    ["a*b*c~~d~~", [{ text: "a" }, { text: "b", italic: true }, { text: "c" }, { text: "d", strike: true }]],
    ["a \\* b  \nc", [{ text: "a * b\nc" }]],
    ["__two words__", [{ text: "two words", bold: true }]],
    ["**__init__**", [{ text: "__init__", bold: true }]],
    ["__a __b__", [{ text: "__a __b__" }]],
    ["__call __init__ first__", [{ text: "call __init__ first", bold: true }]],
    ["__see __init____", [{ text: "see __init__", bold: true }]],
    ["____init__ first__", [{ text: "__init__ first", bold: true }]],
    ["*a*[]()*b*", [{ text: "ab", italic: true }]],
    [
      `![a *b*](${SITE})`,
      [
        { text: "a ", link: SITE },
        { text: "b", italic: true, link: SITE },
      ],
    ],
    [`![](${SITE})`, [{ text: SITE, link: SITE }]],
    [`<${SITE}/[a]*b*>`, [{ text: `${SITE}/[a]*b*`, link: `${SITE}/[a]*b*` }]],
    ["www.example.com", [{ text: "www.example.com", link: "http://www.example.com" }]],
    ["www.example.com/a[1]", [{ text: "www.example.com/a[1]", link: "http://www.example.com/a[1]" }]],
    ["*a* b\\*c", [{ text: "a", italic: true }, { text: " b*c" }]],
    ["me@example.com", [{ text: "me@example.com" }]],
    ["**[a](b.ts)**", [{ text: "a (b.ts)", bold: true }]],
  ])("reads the styles of %j", (markdown, spans) => {
    expect(spansOf(markdown)).toEqual(spans);
  });

  test.each([
    ["http://a.co", true],
    ["HTTPS://my-docs.example.co.uk:8443/a/b?c=d#e", true],
    ["https://example.com?q=1", true],
    ["ftp://example.com", false],
    ["tg://open?url=https://example.com", false],
    ["https://example.com@localhost", false],
    ["https://example.com:port", false],
    ["https://example.com/a b", false],
  ])("takes %s for a web address: %s", (address, isWeb) => {
    expect(spansOf(`[a](<${address}>)`)).toEqual([isWeb ? { text: "a", link: address } : { text: `a (${address})` }]);
  });

  test.each([
    ["c++", "c++"],
    ['ts title="a.ts"', "ts"],
    ["", ""],
    ["{r} setup", ""],
    ["src/a.ts", ""],
    ["x".repeat(33), ""],
  ])("takes the language of a fence marked %j to be %j", (mark, language) => {
    expect(readMarkdown(`\`\`\`${mark}\na\n\`\`\``)).toEqual([{ kind: "code", spaced: false, text: "a", language }]);
  });

  test.each([
    ["an empty column", "|a||b|\n|-|-|-|\n|1|", "a     b\n-  -  -\n1"],
    [
      "a long cell",
      `|a|b|\n|-|-|\n|${"x".repeat(50)}|1|`,
      `${"a".padEnd(42)}b\n${"-".repeat(40)}  -\n${"x".repeat(50)}  1`,
    ],
    ["a link that ends its cell", `|a|\n|-|\n|[b](${SITE})|`, `a\n${"-".repeat(23)}\nb (${SITE})`],
    ["a bare address", `|a|\n|-|\n|${SITE}|`, `a\n${"-".repeat(19)}\n${SITE}`],
    ["a link in two styles", `|a|\n|-|\n|[b **c**](${SITE}) d|`, `a\n${"-".repeat(27)}\nb c (${SITE}) d`],
  ])("aligns a table with %s", (_, markdown, text) => {
    expect(readMarkdown(markdown)).toEqual([{ kind: "code", spaced: false, text, language: "" }]);
  });

  test("does not take a fault in a renderer for deep nesting", () => {
    expect(() => withTokens("a", () => JSON.parse("{"))).toThrow(SyntaxError);
  });
});

describe("Telegram", () => {
  test("places entities by UTF-16 offsets, and keeps code out of other styles", () => {
    expect(styled(`😀 **bold \`code\`** [site](${SITE})\n\n> *one*\n>\n> two\n\n\`\`\`ts\nlet a;\n\`\`\``)).toEqual([
      ["bold", "bold "],
      ["code", "code"],
      ["text_link", "site"],
      ["blockquote", "one\n\ntwo"],
      ["italic", "one"],
      ["pre", "let a;"],
    ]);
  });

  test("gives a link its address, and code its language if it has one", () => {
    expect(renderTelegram(`[\`a\`](${SITE}) ~~b~~\n\`\`\`ts\nc\n\`\`\`\n\n    d`).entities).toStrictEqual([
      { type: "text_link", offset: 0, length: 1, url: SITE },
      { type: "strikethrough", offset: 2, length: 1 },
      { type: "pre", offset: 4, length: 1, language: "ts" },
      { type: "pre", offset: 7, length: 1 },
    ]);
  });

  test("ends a quote where other text begins", () => {
    expect(styled("> a\n\nb\n\n> c")).toEqual([
      ["blockquote", "a"],
      ["blockquote", "c"],
    ]);
  });

  test.each([
    ["Add **@types/node** for me@example.com", ["code @types", "bold /node"]],
    ["@ab, @c, é@name, 1@name, a_@name", ["code @ab"]],
    ["`npm i @types/node`", ["code npm i @types/node"]],
    [`[ask @alice](${SITE})`, ["text_link ask @alice"]],
    ["Ask @**alice and** @b*obby*", ["code @", "code alice", "bold  and", "code @b", "code obby"]],
  ])("keeps the names in %j inert and fit for copying", (markdown, entities) => {
    expect(styled(markdown).map((entity) => entity.join(" "))).toEqual(entities);
  });

  test("breaks a name invisibly in plain text, and measures for that", () => {
    expect(plainTelegram("*@alice* @bob a@b.co")).toEqual({ text: "*@\u2060alice* @\u2060bob a@b.co", entities: [] });
    expect(measureTelegram("**@alice**")).toBe(11);
  });

  test("measures text that grows in rendering by its new length", () => {
    expect(measureTelegram("---")).toBe(10);
  });

  test("has text with more entities than Telegram keeps split, by how many there are", () => {
    expect(measureTelegram("`a` ".repeat(100))).toBeLessThan(TELEGRAM_LIMIT);
    expect(measureTelegram("`a` ".repeat(101))).toBeGreaterThan(TELEGRAM_LIMIT);
    expect(measureTelegram("`a` ".repeat(200))).toBe(2 * TELEGRAM_LIMIT);
  });

  test("sends such text plain if it is not split, with its names still inert", () => {
    expect(renderTelegram(`${"`a` ".repeat(99)}@alice`).entities).toHaveLength(100);
    expect(renderTelegram(`${"`a` ".repeat(100)}@alice`)).toEqual({
      text: `${"a ".repeat(100)}@\u2060alice`,
      entities: [],
    });
  });
});

describe("Slack", () => {
  const text = (text) => ({ type: "text", text });

  test("renders rich text, in which control sequences are only text", () => {
    const rendered = renderSlack(`# Plan\n<!channel> [site](${SITE})\n\n\`\`\`ts\na < b\n\`\`\``);
    expect(rendered.text).toBe("Plan\n&lt;!channel&gt; site\na &lt; b");
    expect(rendered.blocks[0].elements).toEqual([
      {
        type: "rich_text_section",
        elements: [
          { ...text("Plan"), style: { bold: true } },
          text("\n"),
          text("<!channel> "),
          { type: "link", url: SITE, text: "site" },
        ],
      },
      { type: "rich_text_preformatted", language: "ts", elements: [text("a < b")] },
    ]);
  });

  test("sets quotes and code apart from the text around them", () => {
    expect(renderSlack("> a\n>\n> b\n\nc\n\n    d").blocks[0].elements).toStrictEqual([
      { type: "rich_text_quote", elements: [text("a"), text("\n\n"), text("b")] },
      { type: "rich_text_section", elements: [text("c")] },
      { type: "rich_text_preformatted", elements: [text("d")] },
    ]);
  });

  test("reads no markup in plain text", () => {
    expect(plainSlack("**a** &lt;")).toEqual({
      text: "**a** &amp;lt;",
      blocks: [{ type: "rich_text", elements: [{ type: "rich_text_section", elements: [text("**a** &lt;")] }] }],
    });
  });

  test("notifies with the first 300 characters, and no half of one", () => {
    expect(renderSlack("😀".repeat(200)).text).toBe("😀".repeat(150));
    expect(renderSlack(`a${"😀".repeat(200)}`).text).toBe(`a${"😀".repeat(149)}`);
  });

  test.each([
    ["each element", "a **b** c", 5 + 3 * 30],
    ["the address of a link", `[a](${SITE})`, 1 + SITE.length + 30],
    ["code", "```\nabc\n```", 3 + 30],
    ["markup, which the plain form would show", "\\*".repeat(50), 100],
  ])("counts %s", (_, markdown, size) => {
    expect(measureSlack(markdown)).toBe(size);
  });
});

test("decodes entities once, outside code", () => {
  expect(readMarkdown("&copy; &#38;lt; &amp;lt; \\&lt; &copy `&lt;` [a](https://a.co/?b&amp;c)")[0].spans).toEqual([
    { text: "© &lt; &lt; &lt; &copy " },
    { text: "&lt;", code: true },
    { text: " " },
    { text: "a", link: "https://a.co/?b&c" },
  ]);
});

test("aligns a table by the width at which its cells are shown", () => {
  const [{ text }] = readMarkdown("| a | b |\n|-|-|\n| 数据库 | 1 |\n| ✅ | 2 |\n| e\u0301 | 3 |");
  expect(text.split("\n")).toEqual(["a       b", "------  -", "数据库  1", "✅      2", "e\u0301       3"]);
});

describe("Discord", () => {
  test.each([
    `## Plan\n\n- **one**\n  - two\n\n\`\`\`ts\nlet a;\n\`\`\`\n\n> quote\n\n[1]: ${SITE}`,
    "### Three\n```\n``a``\n```\nEnd",
    TOO_DEEP,
  ])("leaves alone what it reads natively, or what cannot be parsed (%#)", (markdown) => {
    expect(renderDiscord(markdown)).toBe(markdown);
  });

  test.each([
    ["tables and deep headings", `#### Sizes\n${TABLE}\n\nEnd`, `**Sizes**\n\`\`\`\n${ALIGNED}\n\`\`\`\n\nEnd`],
    ["underlined headings", "Plan\n====  \n\nEnd\n\n", "# Plan\n\nEnd"],
    ["rules", "  a\n\n***  \nb", "  a\n\n──────────\nb"],
    ["other forms of code", "~~~sh x=1\nls\n~~~\n\n    pwd", "```sh\nls\n```\n\n```\npwd\n```"],
    ["underscores in names", "foo__bar__ __init__.py snake_case", "foo\\_\\_bar\\_\\_ \\_\\_init\\_\\_.py snake_case"],
    [
      "names in lists, quotes and headings, but not in code or addresses",
      "# a__b__\n- `a__b__` a__b__\n  - **c__d__** https://a.co/a__b__c\n\n> [e__f](https://a.co/e__f) e__f",
      "# a\\_\\_b\\_\\_\n- `a__b__` a\\_\\_b\\_\\_\n  - **c\\_\\_d\\_\\_** https://a.co/a__b__c\n\n> [e\\_\\_f](https://a.co/e__f) e\\_\\_f",
    ],
    ["entities", "&copy; &#42;a&ast; &amp;lt; &nope; `&lt;`", "© \\*a\\* &lt; &nope; `&lt;`"],
    ["a fence in a fence", "````\n```a\n````", "```\n``\u200b`a\n```"],
  ])("rewrites %s", (_, markdown, text) => {
    expect(renderDiscord(markdown)).toBe(text);
  });

  test("lets no backticks in a command end its code block", () => {
    const shown = renderDiscord("`````sh\necho ```` harmless ``` ; rm -r x\n`````");
    expect(shown.split("```")).toEqual(["", expect.stringContaining("rm -r x"), ""]);
  });

  test("measures the longer of the rewritten and the plain form", () => {
    expect(measureDiscord(TABLE.replace("120", "1".repeat(30)))).toBeGreaterThan(TABLE.length + 30);
    expect(measureDiscord("-".repeat(80))).toBe(80);
  });
});
