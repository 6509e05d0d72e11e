import type { EditorTheme, MarkdownTheme } from "@earendil-works/pi-tui";

type Style = (text: string) => string;

const plain: Style = (text) => text;
const attribute =
  (on: number, off: number): Style =>
  (text) =>
    `\x1b[${on}m${text}\x1b[${off}m`;
/** One of the terminal's own colours, which suit its background. No meaning rests on a colour alone. */
const colour = (code: number) => (process.env.NO_COLOR ? plain : attribute(code, 39));

export const bold = attribute(1, 22);
export const dim = attribute(2, 22);
export const italic = attribute(3, 23);
export const inverse = attribute(7, 27);
export const red = colour(31);
export const green = colour(32);
export const yellow = colour(33);
export const blue = colour(34);
export const cyan = colour(36);

export const MARKDOWN_THEME: MarkdownTheme = {
  heading: cyan,
  link: blue,
  linkUrl: dim,
  code: process.env.NO_COLOR ? (text) => `\`${text}\`` : cyan,
  codeBlock: cyan,
  highlightCode: (code, language) =>
    code.split("\n").map((line) => (language === "diff" ? diffStyle(line) : cyan)(line)),
  codeBlockBorder: dim,
  quote: plain,
  quoteBorder: dim,
  hr: dim,
  listBullet: dim,
  bold,
  italic,
  strikethrough: attribute(9, 29),
  underline: attribute(4, 24),
};

export const EDITOR_THEME: EditorTheme = {
  borderColor: dim,
  selectList: { selectedPrefix: cyan, selectedText: cyan, description: dim, scrollInfo: dim, noMatch: dim },
};

export const diffStyle = (line: string): Style =>
  /^(---|\+\+\+) /.test(line) ? bold : line.startsWith("+") ? green : line.startsWith("-") ? red : plain;
