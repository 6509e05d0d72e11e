import { Markdown } from "@earendil-works/pi-tui";
import type { TranscriptEvent } from "../../machines/session/events.js";
import type { ToolEvent } from "../../machines/session/tool-output.js";
import { bold, cyan, diffStyle, dim, green, italic, MARKDOWN_THEME, red, yellow } from "./style.js";
import { fit, fold, marked, oneLine, plural, shown, wrap } from "./text.js";

const { stripVTControlCharacters } = process.getBuiltinModule("node:util");

export interface Look {
  width: number;
  /** Thoughts, output and diffs are shown whole. */
  isExpanded: boolean;
}

/** A part of a conversation. It is drawn only when it comes into sight, and again only when it has changed. */
export class Block<Content = unknown> {
  #content: Content;
  #drawn: (Look & { lines: string[] }) | undefined;
  readonly #draw: (look: Look) => string[];

  constructor(content: Content, draw: (content: Content, look: Look) => string[]) {
    this.#content = content;
    this.#draw = (look) => draw(this.#content, look);
  }

  get content(): Content {
    return this.#content;
  }

  set content(content: Content) {
    this.#content = content;
    this.#drawn = undefined;
  }

  lines(look: Look): string[] {
    if (this.#drawn?.width !== look.width || this.#drawn.isExpanded !== look.isExpanded)
      this.#drawn = { ...look, lines: this.#draw(look) };
    return this.#drawn.lines;
  }
}

/** How many lines are shown until the person asks for all. */
const SHORT = { prompt: 12, output: 4, diff: 24 };

const more = (count: number) => dim(`… ${plural(count, "more line")} (Ctrl+O)`);

function head(lines: string[], most: number, { isExpanded }: Look): string[] {
  return isExpanded || lines.length <= most + 1 ? lines : [...lines.slice(0, most), more(lines.length - most)];
}

export const promptBlock = (text: string, mark = "❯") =>
  new Block(text, (text, look) => {
    const lines = head(wrap(shown(text.trim()), look.width - 2).map(bold), SHORT.prompt, look);
    return text ? ["", ...marked(`${cyan(mark)} `, lines)] : [];
  });

function markdown(text: string, width: number): string[] {
  try {
    return new Markdown(text, 0, 0, MARKDOWN_THEME).render(Math.max(2, width));
  } catch {
    // Nesting that is deep enough overflows the parser's stack.
    return wrap(text, width);
  }
}

/** The indent keeps the agent's words from passing for a prompt, a question or a remark of Holdfast's. */
export const textBlock = (text: string, isContinued = false) =>
  new Block(text, (text, { width }) => {
    const lines = markdown(shown(text.replace(/^\n+/, "").trimEnd()), width - 2).map((line) => `  ${line}`);
    return isContinued || lines.length === 0 ? lines : ["", ...lines];
  });

/** The answer to a slash command, in Markdown. */
export const replyBlock = (text: string) =>
  new Block(text, (text, { width }) => ["", ...markdown(shown(text), width - 2).map((line) => `${dim("┆")} ${line}`)]);

export const thoughtBlock = (text: string) =>
  new Block(text, (text, { width, isExpanded }) => {
    const latest = () => text.slice(text.trimEnd().lastIndexOf("\n") + 1);
    const lines = isExpanded ? wrap(shown(text.trim()), width - 2) : [fit(oneLine(latest()), width - 2)];
    return ["", ...marked(dim("∴ "), lines.map(italic).map(dim))];
  });

export const remarkBlock = (mark: string, text: string, style = dim) =>
  new Block(text, (text, { width }) => marked(`${style(mark)} `, wrap(shown(text), width - 2).map(style)));

export const gapBlock = () => new Block(undefined, () => [""]);

const TOOL_MARKS = { pending: yellow("○"), in_progress: cyan("●"), completed: green("✓"), failed: red("✗") };

/** Without a program's colours, its overwritten lines of progress, and the fence that some agents put around it. */
function outputLines(output: string): string[] {
  const lines = stripVTControlCharacters(output).trimEnd().split(/\r?\n/);
  const isFenced = lines.length > 1 && lines[0]?.startsWith("```") && /^`{3,}$/.test(lines.at(-1) ?? "");
  return output.trim() ? (isFenced ? lines.slice(1, -1) : lines).map((line) => line.replace(/^.*\r(?=.)/s, "")) : [];
}

function drawOutput({ output = "", kind, status }: ToolEvent, width: number, isExpanded: boolean): string[] {
  const lines = outputLines(output);
  if (isExpanded) return lines.flatMap((line) => fold(shown(line), width)).map(dim);
  if (kind === "read" && status !== "failed" && lines.length > 1) return [dim(`${lines.length} lines (Ctrl+O)`)];
  const hidden = lines.length > SHORT.output + 1 ? lines.length - SHORT.output : 0;
  const last = lines.slice(hidden).map((line) => dim(fit(shown(line.slice(0, 2 * width)), width)));
  return hidden > 0 ? [more(hidden), ...last] : last;
}

function drawDiff(diff: string, width: number, look: Look, cwd: string): string[] {
  const lines = diff.replace(/\n$/, "").split(/\r?\n/);
  const isHeading = (at: number) => lines[at]?.startsWith("--- ") && lines[at + 1] === `+++ ${lines[at].slice(4)}`;
  const drawn = lines.flatMap((line, at) => {
    if (isHeading(at)) return [];
    const text = isHeading(at - 1) ? line.slice(4).replace(`${cwd}/`, "") : line;
    return fold(shown(text), width).map(diffStyle(line));
  });
  return head(drawn, SHORT.diff, look);
}

export const toolBlock = (call: ToolEvent, cwd: string) =>
  new Block(call, (call, look) => {
    const indent = call.parent ? "  " : "";
    const width = look.width - indent.length - 4;
    const title = call.title.replaceAll(`${cwd}/`, "");
    const heading = look.isExpanded ? wrap(shown(title), width) : [fit(oneLine(title), width + 2)];
    // While it is pending, its question shows the diff.
    const diff = call.diff && call.status !== "pending" ? drawDiff(call.diff, width, look, cwd) : [];
    const saysNoMore = diff.length > 0 && call.status === "completed" && !look.isExpanded;
    const body = [...diff, ...(saysNoMore ? [] : drawOutput(call, width, look.isExpanded))];
    const lines = [...marked(`${TOOL_MARKS[call.status]} `, heading), ...body.map((line) => `  ${dim("│")} ${line}`)];
    return lines.map((line) => indent + line);
  });

export type Plan = (TranscriptEvent & { type: "plan" })["entries"];

const PLAN_MARKS = { pending: "[ ] ", in_progress: cyan("[>] "), completed: green("[x] ") };
const PLAN_STYLES = { pending: String, in_progress: bold, completed: dim };

export const planBlock = (plan: Plan) =>
  new Block(plan, (plan, { width }) => [
    "",
    ...plan.flatMap(({ content, status }) =>
      marked(`  ${PLAN_MARKS[status]}`, wrap(oneLine(content), width - 6).map(PLAN_STYLES[status])),
    ),
  ]);
