import { type PlainCommand, parsePlainCommand } from "./plain-command.js";
import { LAUNCHERS, PROGRAMS, SYNONYMS, type Usage } from "./programs.js";
import { hasProtectedName } from "./protected-files.js";

/** Answers for the paths that a command names. */
export interface Reach {
  isInside(path: string): boolean;
  /** Inside, and no directory or protected file. */
  isOrdinaryFile(path: string): boolean;
}

const isWrittenInside = (path: string) => !/^[/~]|(^|\/)\.\.(\/|$)/.test(path);

/** Whatever a shell makes of this, it is still the same option. */
const FILE_FILTER = /^--(include|exclude|glob)=[\w.*]+$/;

const opensWith = (words: string[], opening: string[]) => opening.every((word, at) => word === words[at]);

/** The plain command in its usual spelling. */
function parse(line: string): PlainCommand | undefined {
  const command = parsePlainCommand(line);
  if (!command) return undefined;
  const values = command.words.map(({ value }) => value);
  const [spelling = [], usual = []] = SYNONYMS.find(([spelling]) => opensWith(values, spelling)) ?? [];
  const opening = usual.map((value) => ({ value, expands: false }));
  return { ...command, words: [...opening, ...command.words.slice(spelling.length)] };
}

/** Whether one of the `allowCommands` entries admits the command line. */
export function admits(entries: readonly string[] | undefined, line: string, reach: Reach): boolean {
  const command = entries?.length ? parse(line) : undefined;
  if (!entries || !command) return false;
  return entries.some((text) => {
    const entry = parse(text);
    if (!entry || !beginsWith(command, entry)) return false;
    const fixed = entry.words.length;
    if (command.words.slice(fixed).some(({ value, expands }) => expands && !FILE_FILTER.test(value))) return false;
    const words = command.words.map(({ value }) => value);
    const launcher = LAUNCHERS.find((each) => each.length < fixed && opensWith(words, each))?.length ?? 0;
    const paths = pathsOf(words.slice(launcher), fixed - launcher);
    if (!paths) return words.length === fixed;
    return paths.every(({ path, isChanged, isFixed }) => {
      // An entry may name any place outright, but a link must not take it elsewhere.
      if (isFixed) return !isWrittenInside(path) || reach.isInside(path);
      return isChanged ? reach.isOrdinaryFile(path) : reach.isInside(path);
    });
  });
}

/** Whether `entries` admit all that the entry `narrower` does. */
export const covers = (entries: readonly string[] | undefined, narrower: string): boolean =>
  !!entries?.includes(narrower) ||
  admits(entries, narrower, {
    isInside: isWrittenInside,
    isOrdinaryFile: (path) => isWrittenInside(path) && !hasProtectedName(path),
  });

const beginsWith = ({ variables, words }: PlainCommand, entry: PlainCommand) =>
  variables.join("\0") === entry.variables.join("\0") &&
  entry.words.every(({ value, expands }, at) => value === words[at]?.value && expands === words[at].expands);

interface NamedPath {
  path: string;
  isChanged: boolean;
  /** The entry itself names it. */
  isFixed: boolean;
}

const lookUp = (table: Record<string, Usage>, name = "") => (Object.hasOwn(table, name) ? table[name] : undefined);

/** The paths that a command names, or nothing unless every word is understood. The first `fixed` are the entry's. */
function pathsOf(words: string[], fixed: number): NamedPath[] | undefined {
  let usage = lookUp(PROGRAMS, words[0]);
  if (!usage) return undefined;
  let { never } = usage;
  const operands: { path: string; isFixed: boolean }[] = [];
  const given = new Set<string>();
  let optionsEnded = false;
  let optionFollowsOperand = false;
  for (let at = 1; at < words.length; at++) {
    const word = words[at] ?? "";
    if (word === "--" && !optionsEnded) optionsEnded = true;
    else if (word.startsWith("-")) {
      const option = readOptions(word, optionsEnded ? usage.passedOn : usage.options);
      if (!option) return undefined;
      // Were it no value after all, it would be an option that nobody has checked.
      if (option.takesNext && /^-[^\d ]/.test(words[++at] ?? "")) return undefined;
      for (const name of option.names) given.add(name);
      optionFollowsOperand ||= operands.length > 0 && option.names.some(givesPattern);
    } else if (usage.subcommands) {
      usage = lookUp(usage.subcommands, word);
      if (!usage || (usage.acts && at >= fixed)) return undefined;
      never = usage.never ?? never;
    } else operands.push({ path: word, isFixed: at < fixed });
  }
  if (words.slice(fixed).some((word) => never?.test(word))) return undefined;
  if (usage.pattern && (optionFollowsOperand || ![...given].some(givesPattern))) {
    // With `-e` further on, the first operand is a pattern to some versions and a path to others.
    const first = optionFollowsOperand ? operands[0] : operands.shift();
    if (first && !usage.pattern.test(first.path)) return undefined;
  }
  if (!usage.operands) return operands.every(({ isFixed }) => isFixed) ? [] : undefined;
  const isChanged = usage.operands === "changed";
  // A path can follow a colon, as in `HEAD:../file`.
  const spellings = (path: string) => new Set([path, path.slice(path.indexOf(":") + 1)]);
  return (usage.operands === "text" ? [] : operands).flatMap(({ path, isFixed }) =>
    [...spellings(path)].map((each) => ({ path: each, isChanged, isFixed })),
  );
}

/** With one of these, every operand is a path. */
const givesPattern = (option: string) => ["-e", "--regexp", "--files"].includes(option);

/** The options in one word, such as `--stat=80` or `-rnA3`. Nothing if one is not listed. */
function readOptions(word: string, options = ""): { names: string[]; takesNext: boolean } | undefined {
  const listed = options.split(/\s+/);
  const has = (name: string, suffixes: string[]) => suffixes.some((suffix) => listed.includes(name + suffix));
  if (/^-\d+$/.test(word) && has("-0", [""])) return { names: [], takesNext: false };
  if (has(word, [""]) && /\w$/.test(word)) return { names: [word], takesNext: false };
  const [name = "", value] = word.split("=", 2);
  if (name.length > 2 && has(name, ["=", "?"]))
    return { names: [name], takesNext: value === undefined && has(name, ["="]) };
  // A program with long options after a single dash joins no short ones.
  if (word === "-" || /(^|\s)-\w\w/.test(options)) return undefined;
  const names: string[] = [];
  for (const letter of word.slice(1)) {
    const short = `-${letter}`;
    names.push(short);
    if (has(short, ["=", "?"])) return { names, takesNext: names.length === word.length - 1 && has(short, ["="]) };
    if (!has(short, [""])) return undefined;
  }
  return { names, takesNext: false };
}
