import { readFileSync } from "node:fs";
import { marked } from "marked";

/** What a fenced block tells its reader to do. */
export type GuideStep =
  | { kind: "command"; text: string; output?: string }
  | { kind: "configuration"; text: string; isAtTop: boolean }
  | { kind: "file"; text: string; path: string };

/** Splits at line ends that no backslash continues. */
const commandsIn = (text: string) => text.split(/(?<!\\)\n/).filter((line) => line && !line.startsWith("#"));

function stepsOfBlock(info: string, text: string): GuideStep[] {
  const path = /\bfile=(\S+)/.exec(info)?.[1];
  if (path) return [{ kind: "file", text, path }];
  if (/^toml( top)?$/.test(info)) return [{ kind: "configuration", text, isAtTop: info !== "toml" }];
  if (info === "sh") return commandsIn(text).map((command) => ({ kind: "command", text: command }));
  if (info !== "console" || !text.startsWith("$ ")) throw new Error(`No test can follow this block:\n${text}`);
  return text
    .split(/^\$ /m)
    .slice(1)
    .map((part) => {
      const [command] = commandsIn(part);
      return { kind: "command", text: command, output: part.slice(command.length).trim() };
    });
}

/**
 * The steps of a page, in order. A block is `sh` (commands), `console` (commands after `$ `, each with what it prints),
 * `toml` (added to the end of holdfast.toml), `toml top`, or has `file=PATH` (saved there).
 */
export function stepsOf(page: string): GuideStep[] {
  const steps: GuideStep[] = [];
  marked.walkTokens(marked.lexer(readFileSync(page, "utf8")), (token) => {
    if (token.type === "code") steps.push(...stepsOfBlock(token.lang ?? "", token.text));
  });
  return steps;
}

/** Takes out what differs from run to run: ids, dates, times, durations, and the widths of columns. */
const steady = (text: string) =>
  text
    .replace(/\b\d{8}-\d{6}\b|\b\d{4}-\d\d-\d\d\b|\b\d\d:\d\d(:\d\d)?\b/g, "TIME")
    .replace(/\b[\da-f]{8}(-[\da-f]{4,12}){4}\b|\b[\da-f]{6,40}\b/g, "ID")
    .replace(/\b\d+(\.\d+)?(ms|[smhd])( ?\d+[smh])*\b/g, "DURATION")
    .replace(/[ \t]+/g, " ")
    .replace(/ ?\n\s*/g, "\n")
    .trim();

/** Whether a screen reads as the page says. `…` stands for a part of a line or, alone on one, for any lines. */
export function readsAs(screen: string, shown: string): boolean {
  const literal = (text: string) => text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
  const line = (text: string) => (text === "…" ? "(.*\n)*" : `${text.split("…").map(literal).join(".*")}\n`);
  return new RegExp(`^${steady(shown).split("\n").map(line).join("")}$`).test(`${steady(screen)}\n`);
}
