import { type Command, InvalidArgumentError, Option } from "commander";
import type { Budget } from "../../../machines/session/budget.js";
import type { Choices } from "../../../machines/session/choices.js";
import type { SessionStatus } from "../../../machines/session/status.js";
import { call, route } from "../client.js";
import { inertLine, JSON_FLAG, type JsonFlag, print, table } from "../output.js";
import { repeated } from "./flags.js";

type OptionValues = Record<string, string | null>;

export interface SettingFlags {
  model?: string;
  effort?: string;
  option?: OptionValues;
  access?: string;
  allowCommand?: string[];
  afterInterruption?: string;
  sandbox?: boolean;
  delegate?: boolean;
  budget?: Budget;
}

function addAssignment(text: string, earlier: OptionValues = {}): OptionValues {
  const [, id, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (!id) throw new InvalidArgumentError("Expected ID=VALUE, such as mode=plan. Without a value, it is taken back.");
  return { ...earlier, [id]: value || null };
}

function addLimit(text: string, earlier: Budget = {}): Budget {
  const [, kind, amount] = /^(tokens|cost)=(\d+(?:\.\d+)?)$/.exec(text) ?? [];
  if (text === "none") return {};
  if (!kind) throw new InvalidArgumentError("Expected tokens=COUNT, cost=AMOUNT or none, such as cost=2.50.");
  return { ...earlier, [kind]: Number(amount) };
}

export const BUDGET_FLAG = [
  "--budget <limit>",
  "tokens=COUNT, cost=AMOUNT or none, with its children; repeatable",
  addLimit,
] as const;

/** The flags that change a session's settings. */
export const withSettingFlags = (command: Command) =>
  command
    .option("--model <model>", "the agent's model")
    .option("--effort <effort>", "how hard the model thinks")
    .option("-o, --option <id=value>", "one of the agent's own options, such as mode=plan; repeatable", addAssignment)
    .addOption(new Option("--access <level>", "what it may do unasked").choices(["read-only", "ask", "edit", "full"]))
    .option("--allow-command <command>", "a command that it may run unasked; repeatable", repeated)
    .option("--sandbox", "let it write only in its directory, and hide your keys")
    .option("--no-sandbox", "turn that off")
    .option("--delegate", "let it start other sessions, and hear their results")
    .option("--no-delegate", "turn that off")
    .option(...BUDGET_FLAG)
    .addOption(
      new Option("--after-interruption <what>", "what follows an interrupted turn").choices([
        "next",
        "hold",
        "continue",
      ]),
    );

/** The argument of `set` that the flags stand for. Nothing if there are none. */
export function settingsFrom({
  model,
  effort,
  option,
  access,
  allowCommand,
  afterInterruption,
  sandbox,
  delegate,
  budget,
}: SettingFlags) {
  const options = (option || effort) && { ...option, ...(effort && { effort }) };
  const settings = {
    model,
    options,
    access,
    allowCommands: allowCommand,
    afterInterruption,
    sandbox,
    delegate,
    budget,
  };
  return Object.values(settings).some((value) => value !== undefined) ? settings : undefined;
}

export function setCommand(program: Command) {
  withSettingFlags(program.command("set"))
    .description("change a session's model, mode, effort or access; alone, list the choices")
    .argument("<name>", "the session")
    .argument("[id=value...]", "the agent's own options, such as mode=plan; `mode=` takes one back", addAssignment)
    .option(...JSON_FLAG)
    .action(async (name: string, assigned: OptionValues | [], flags: SettingFlags & JsonFlag) => {
      const settings = settingsFrom(
        Array.isArray(assigned) ? flags : { ...flags, option: { ...flags.option, ...assigned } },
      );
      const status = await call<SessionStatus>(settings ? "PATCH" : "GET", route`/v1/sessions/${name}`, settings);
      await print(flags, status, () => describeSettings(status, !settings));
    });
}

function describeSettings(
  { name, access, allowCommands, model, choices }: SessionStatus,
  withCommands: boolean,
): string {
  const rows = [
    ["access", access, "read-only, ask, edit, full"],
    ...(allowCommands ?? []).map((command) => ["allow-command", inertLine(command), ""]),
    ["model", choices?.model ?? model ?? "", choices?.models.join(", ") ?? ""],
    ...(choices?.options ?? []).map(({ id, current = "", values }) => [id, current, values.join(", ")]),
  ];
  const settings = table([["SETTING", "NOW", "CHOICES"], ...rows]);
  if (!choices) return `${settings}\nThe agent lists and checks its choices when ${name} next connects to it.`;
  return withCommands && choices.commands.length > 0 ? `${settings}\n\n${describeCommands(choices)}` : settings;
}

const describeCommands = ({ commands }: Choices) =>
  table([["COMMAND", ""], ...commands.map(({ name, description }) => [`/${name}`, inertLine(description)])]);
