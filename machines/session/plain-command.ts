import { type CommandArgument, parse, type Redirection } from "unbash";

export interface Word {
  /** Without its quotes. */
  value: string;
  /** The shell replaces it, as it does a glob or `~`. */
  expands: boolean;
}

/** One program with its arguments. */
export interface PlainCommand {
  /** The variables that are set in front of it, as written. */
  variables: string[];
  words: Word[];
}

/** Characters. The parser reads a line again for each level of nesting. */
const LONGEST_LINE = 32_000;
/** Shells differ over control characters and continued lines. */
const AMBIGUOUS = /[^\P{Cc}\t\n]|[\p{Zl}\p{Zp}]|\\\n/u;
/** Outside quotes, for bash or zsh: a glob, a home directory or a program's path. */
const EXPANDING = /[*?[]|^[~=^]|[=:]~/;
/** Redirections that touch no file. Not `&>`, after which `sh` starts a second command. */
const HARMLESS_REDIRECTION = /^(?:[12]?>&[12]|[12]?>>? ?\/dev\/null|< ?\/dev\/null)$/;

/** Nothing for a line that is malformed, runs a second command, redirects to a file or substitutes anything. */
export function parsePlainCommand(line: string): PlainCommand | undefined {
  if (line.length > LONGEST_LINE || AMBIGUOUS.test(line)) return undefined;
  const { commands, errors } = parse(line);
  const command = commands[0]?.command;
  if (errors?.length || command?.type !== "Command" || !command.name) return undefined;
  // The parser is tolerant, so nothing but blanks may lie around the pieces that it found.
  const pieces = [...command.prefix, command.name, ...command.suffix];
  const gaps = pieces.map(({ end }, at) => line.slice(end, pieces[at + 1]?.pos));
  if (/[^ \t\n]/.test(line.slice(0, pieces[0]?.pos) + gaps.join(""))) return undefined;
  const isHarmless = ({ pos, end }: Redirection) => HARMLESS_REDIRECTION.test(line.slice(pos, end));
  if (!command.redirects.every(isHarmless)) return undefined;
  const words = [command.name, ...command.args].map(wordOf);
  const variables = command.prefix.flatMap((part) => (part.type === "Assignment" ? part.text : []));
  return words.every((word) => word !== undefined) ? { variables, words } : undefined;
}

function wordOf(word: CommandArgument): Word | undefined {
  if (word.type !== "Word") return undefined;
  /** The word with `_` for whatever is quoted. */
  let bare = "";
  for (const part of word.parts ?? [{ type: "Literal", text: word.text } as const]) {
    if (part.type === "Literal" || part.type === "Glob") bare += part.text.replace(/\\./gs, "_");
    else if (part.type === "SingleQuoted") bare += "_";
    // zsh expands more after a `$` than the parser knows of.
    else if (part.type === "DoubleQuoted" && !/`|\$(?!"$)/.test(part.text.replace(/\\./gs, "_"))) bare += "_";
    else return undefined;
  }
  if (/[$`()\\]/.test(bare)) return undefined;
  const braced = bare.includes("{") ? bare.slice(bare.indexOf("{"), bare.lastIndexOf("}") + 1) : "";
  return { value: word.value, expands: EXPANDING.test(bare) || /,|\.\./.test(braced) };
}
