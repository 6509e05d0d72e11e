import { readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { parse, TomlDate, TomlError } from "smol-toml";
import { attempt, expandHome } from "../../actors/paths.js";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { doubtfulNumbers } from "./bare-numbers.js";

type Table = Record<string, unknown>;

export interface Configuration {
  /** Missing when there is no file, and the presets stand in as agents. */
  file: string | undefined;
  /** Whether `holdfast send` may start a daemon. */
  autostart: boolean;
  /** For `createSystem`, which validates them. */
  options: Table & { stateDir: string };
}

export const configFile = (stateDir: string) => join(stateDir, "holdfast.toml");

/** Reads a state directory's `holdfast.toml`, and anchors its relative paths beside it. */
export function loadConfiguration(stateDir: string): Configuration {
  const file = configFile(stateDir);
  const table = readTable(file);
  if (!table) return { file: undefined, autostart: true, options: { stateDir } };
  const { autostart = true, ...options } = table;
  if (typeof autostart !== "boolean") throw invalid(file, "autostart: expected true or false, without quotes");
  if ("stateDir" in options) throw invalid(file, "stateDir: set HOLDFAST_HOME instead; this file lives in it");
  const doubts = doubtfulNumbers(options);
  if (doubts.length > 0) throw invalid(file, doubts.join("; "));
  anchorPaths(options, dirname(file));
  return { file, autostart, options: { ...options, stateDir } };
}

const invalid = (file: string, problem: string) => new HoldfastError("invalid_options", `${file}: ${problem}`);

/** Says in which file a wrong option is. */
export const blame = (file: string | undefined) => (error: unknown) => {
  throw file && error instanceof HoldfastError && error.code === "invalid_options"
    ? invalid(file, error.message)
    : error;
};

function readTable(file: string): Table | undefined {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
    // The parser would keep a carriage return inside a string of several lines.
    return withDatesAsText(parse(text.replace(/\r\n?/g, "\n"))) as Table;
  } catch (error) {
    // The parser's message goes on to quote the lines around the mistake, which may hold a token.
    if (error instanceof TomlError) throw invalid(`${file}:${error.line}:${error.column}`, firstLine(error.message));
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT") return undefined;
    throw invalid(file, code === "ERR_ENCODING_INVALID_ENCODED_DATA" ? "save it as UTF-8" : messageOf(error));
  }
}

const firstLine = (text: string) => text.replace(/\n.*/s, "");
export const isTable = (value: unknown): value is Table =>
  typeof value === "object" && !!value && !Array.isArray(value);
const tablesIn = (value: unknown) => (isTable(value) ? Object.values(value).filter(isTable) : []);

/** A time without an offset has to stay one: as a `Date` it would pass for UTC. */
function withDatesAsText(value: unknown): unknown {
  if (value instanceof TomlDate) return value.toISOString();
  if (Array.isArray(value)) return value.map(withDatesAsText);
  if (!isTable(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, withDatesAsText(part)]));
}

function anchorPaths(options: Table, folder: string) {
  const anchor = (path: string) => resolve(folder, expandHome(path));
  const namesFile = (word: string) => /^(\.\.?|~)\//.test(word) && attempt(() => statSync(anchor(word)))?.isFile();
  const owners = [options.agents, options.sessions, options.platforms, options.schedules, options.workflows].flatMap(
    tablesIn,
  );
  for (const table of [...owners, ...owners.flatMap((owner) => tablesIn(owner.mcpServers))]) {
    const { cwd, eventLog, file, command, args, projects } = table;
    if (typeof cwd === "string" && cwd) table.cwd = anchor(cwd);
    if (typeof file === "string" && file) table.file = anchor(file);
    if (typeof eventLog === "string" && eventLog) table.eventLog = anchor(eventLog);
    if (typeof command === "string" && command.includes("/")) table.command = anchor(command);
    if (Array.isArray(projects))
      table.projects = projects.map((path) => (typeof path === "string" && path ? anchor(path) : path));
    if (Array.isArray(args))
      table.args = args.map((arg) => (typeof arg === "string" && namesFile(arg) ? anchor(arg) : arg));
  }
}
