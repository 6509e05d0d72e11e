import { homedir } from "node:os";
import { truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { inert } from "../cli/output.js";
import { bold, dim } from "./style.js";

/** Longer than any screen is wide. Measuring costs more than in proportion to a line's length. */
const LONGEST_LINE = 2000;

/** Somebody else's text, for several lines. */
export const shown = (text: string) => inert(text).replaceAll("\t", "    ");

/** The start of somebody else's text, for one line. */
export const oneLine = (text: string) => inert(text.slice(0, LONGEST_LINE).replace(/\s+/g, " ").trim());

const STYLES = new RegExp(`${"\x1b"}\\[[\\d;]*m`, "g");
/** ASCII and the screens' own marks. Most lines have nothing else, and need no search for graphemes and emoji. */
const ONE_CELL_EACH = /^[ -~·–…‖←↑↓↳∴─│┆├└○●✓✗❯]*$/;

export function widthOf(line: string): number {
  const text = line.replace(STYLES, "");
  return ONE_CELL_EACH.test(text) ? text.length : visibleWidth(line);
}

export const fit = (line: string, width: number) =>
  widthOf(line) > width ? truncateToWidth(line, Math.max(0, width), "…") : line;

export function cell(text: string, width: number, align: "left" | "right" = "left"): string {
  const fitted = fit(text, width);
  const padding = " ".repeat(Math.max(0, width - widthOf(fitted)));
  return align === "left" ? fitted + padding : padding + fitted;
}

/** `right` is kept whole, as long as it leaves `left` a third of the line. */
export function spread(left: string, right: string, width: number): string {
  const end = fit(right, Math.max(Math.floor((width * 2) / 3), width - widthOf(left) - 2));
  return end ? `${cell(left, width - widthOf(end) - 2)}  ${end}` : fit(left, width);
}

/** Breaks an unstyled line at the edge and drops nothing, not even a space: for commands, code and output. */
export function fold(line: string, width: number): string[] {
  const lines: string[] = [];
  let [current, used] = ["", 0];
  for (const character of line) {
    const size = character < "\x7f" ? 1 : widthOf(character);
    if (used + size > width && current) {
      lines.push(current);
      [current, used] = ["", 0];
    }
    current += character;
    used += size;
  }
  return [...lines, current];
}

/** Breaks unstyled prose between words. */
export const wrap = (text: string, width: number): string[] =>
  text
    .split("\n")
    .flatMap((line) => (line.length > LONGEST_LINE ? fold(line, width) : wrapTextWithAnsi(line, Math.max(2, width))));

/** Puts `mark` before the first line, and indents the others as far. */
export const marked = (mark: string, lines: string[]) =>
  lines.map((line, index) => (index === 0 ? mark : " ".repeat(widthOf(mark))) + line);

export function rule(title: string, width: number, style = dim): string {
  const start = fit(`${style("──")}${title && ` ${title} `}`, width);
  return start + style("─".repeat(Math.max(0, width - widthOf(start))));
}

export type Hint = [key: string, meaning: string];

/** As many as fit, so the most useful come first. */
export function hints(all: (Hint | false | undefined)[], width: number): string {
  const given = all.filter((hint) => !!hint);
  let used = -2;
  const fitting = given.filter(([key, meaning]) => {
    used += key.length + meaning.length + 3;
    return used <= width;
  });
  return fitting.map(([key, meaning]) => `${bold(key)} ${dim(meaning)}`).join("  ");
}

export const plural = (count: number, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const shortPath = (path: string) =>
  oneLine(`${path}/`.startsWith(`${homedir()}/`) ? `~${path.slice(homedir().length)}` : path);
