import type { Argument, Command, Option } from "commander";
import { questionsInTree } from "../../machines/session/questions-in-tree.js";
import { shortId } from "../../machines/session/short-id.js";
import { call } from "./client.js";
import { daemonHistory, fromHistory, idOf } from "./read/history.js";

const TURNS_OFFERED = 20;
/** A shell inserts a completion as it is, and a turn's id can be any text. */
const PLAIN_WORD = /^[\p{L}\p{M}\p{N}._-]+$/u;

/** What the last of these words can become. They are those after `holdfast`. */
export async function complete(program: Command, words: string[]): Promise<string[]> {
  const typed = words.at(-1) ?? "";
  // Bash makes three words of `--access=full`, and zsh and fish one.
  if (typed === "=") return complete(program, [...words, ""]);
  const [, flag, value = ""] = /^(--[\w-]+)=(.*)$/s.exec(typed) ?? [];
  if (flag) return (await complete(program, [...words.slice(0, -1), flag, value])).map((word) => `${flag}=${word}`);
  let command = program;
  let awaited: Option | undefined;
  const operands: string[] = [];
  for (const word of words.slice(0, -1)) {
    const subcommand = command.commands.find((it) => it.name() === word);
    if (awaited) awaited = word === "=" ? awaited : undefined;
    else if (word.startsWith("-"))
      awaited = command.options.find((it) => it.required && [it.long, it.short].includes(word));
    else if (subcommand) command = subcommand;
    else operands.push(word);
  }
  const found = await candidates(command, awaited, operands, typed).catch(() => []);
  return [...new Set(found)].filter((word) => word.startsWith(typed) && PLAIN_WORD.test(word));
}

async function candidates(command: Command, awaited: Option | undefined, operands: string[], typed: string) {
  const help = command.createHelp();
  if (awaited) return awaited.argChoices ?? valuesOf(awaited.name(), operands);
  if (typed.startsWith("-")) return help.visibleOptions(command).flatMap(({ long }) => long ?? []);
  if (command.commands.length > 0)
    return operands.length > 1 ? [] : help.visibleCommands(command).map((it) => it.name());
  const declared = command.registeredArguments;
  const argument = declared[operands.length] ?? declared.find(({ variadic }) => variadic);
  return argument ? (argument.argChoices ?? valuesOf(kindOf(command, argument), operands)) : [];
}

/** A `name` is a session's, but under a command such as `schedule`. `adopt` and `schedule add` take a new one. */
function kindOf(command: Command, argument: Argument) {
  if (!/^names?$/.test(argument.name())) return argument.name();
  if (["adopt", "add"].includes(command.name())) return "";
  return command.parent?.parent ? command.parent.name() : "session";
}

async function valuesOf(kind: string, [name = ""]: string[]): Promise<string[]> {
  const namesAt = async (path: string) => (await call<{ name: string }[]>("GET", path)).map((it) => it.name);
  switch (kind) {
    case "session":
      return (await fromHistory((history) => history.sessions()))[0].map((it) => it.name);
    case "turn": {
      const [id, history] = await fromHistory((history) => idOf(history, name));
      return (await history.turns(id, { newest: true, limit: TURNS_OFFERED })).map((it) => shortId(it.id));
    }
    case "question":
      return questionsInTree(await daemonHistory.session(name)).map(({ id }) => id);
    case "agent":
      return agentNames();
    case "run-id":
      return (await call<{ id: string }[]>("GET", "/v1/workflow-runs?limit=50")).map(({ id }) => id);
    case "workflow":
      return (await configured("workflows")) ?? [];
    case "schedule":
    case "platform":
    case "node":
      return namesAt(`/v1/${kind}s`);
    default:
      return [];
  }
}

/** The names in one table of the configuration, if it has that. */
async function configured(table: string) {
  const { isTable, loadConfiguration } = await import("../config/file.js");
  const { stateDirectory } = await import("../../actors/state-directories.js");
  const found = loadConfiguration(stateDirectory()).options[table];
  return isTable(found) ? Object.keys(found) : undefined;
}

const agentNames = async () =>
  (await configured("agents")) ?? [...(await import("../../machines/agent/presets/index.js")).PRESET_NAMES];
