import type { PermissionOption, PermissionRequest } from "./content.js";
import { diffOf } from "./diff.js";
import type { Preset } from "./presets/preset.js";
import { mergeToolCall, type PermissionAsked, shellWord, type ToolCall, textOf } from "./updates.js";

const PATH_FIELD =
  /^(file_?path|file_?name|path|(old|new|move|notebook|source|destination)_?path|source|destination)$/i;

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** The call that a request asks about. A request may repeat only some arguments, and leave out the directory. */
export function askedCall(known: ToolCall | undefined, request: unknown, preset: Preset): ToolCall {
  const call = mergeToolCall(known, request);
  const isAboutPlace = preset.outsideArgument && Object(call.rawInput)[preset.outsideArgument] !== undefined;
  if (isAboutPlace && call.kind === "other" && (known?.kind === "read" || known?.kind === "search"))
    call.kind = known.kind;
  if (!isRecord(known?.rawInput) || !isRecord(call.rawInput)) return call;
  return { ...call, rawInput: { ...known.rawInput, ...call.rawInput } };
}

export function permissionRequest(call: ToolCall, preset: Preset): PermissionRequest {
  const { title = "A tool", kind: told = "other", content = [], locations = [], rawInput } = call;
  const kind = told === "other" && preset.planTitle?.test(title) ? "switch_mode" : told;
  const fields = isRecord(rawInput) ? rawInput : {};
  const named = Object.entries(fields).flatMap(([field, value]) => (PATH_FIELD.test(field) ? [value] : []));
  const mentioned = [...[...locations, ...content].map(({ path }) => path), ...named];
  const paths = [...new Set(mentioned.filter((path) => typeof path === "string"))];
  const isCommand = kind === "execute";
  const given = commandLine(fields.command ?? fields.cmd);
  const command = isCommand ? (given ?? (preset.commandInTitle ? title : undefined)) : undefined;
  const diff = typeof fields.diff === "string" ? fields.diff : diffOf(content);
  const text = content.flatMap((part) => (part.content ? textOf(part.content) : [])).join("\n\n");
  const opening = isCommand ? preset.directoryText?.exec(text) : undefined;
  const plan = kind === "switch_mode" && typeof fields.plan === "string" ? fields.plan : undefined;
  const detail = text.slice(opening?.[0].length) || plan;
  const cwd = [fields.workdir, fields.dir_path, fields.cwd, opening?.[1]].find((each) => typeof each === "string");
  const hasInput = isRecord(rawInput) ? Object.keys(rawInput).length > 0 : rawInput !== undefined;
  return {
    title,
    kind,
    ...(command && { command }),
    ...(cwd && { cwd }),
    ...(paths.length > 0 && { paths }),
    ...(diff && { diff }),
    ...(detail && { detail }),
    ...(hasInput && { input: rawInput }),
  };
}

export function optionsOf({ options }: PermissionAsked): PermissionOption[] {
  const distinct = new Map(options.map(({ optionId: id, name, kind }) => [id, { id, label: name || id, kind }]));
  return [...distinct.values()];
}

function commandLine(command: unknown): string | undefined {
  if (typeof command === "string") return command;
  return Array.isArray(command) ? command.map((word) => shellWord(String(word))).join(" ") : undefined;
}
