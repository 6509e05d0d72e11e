import type { AutocompleteItem } from "@earendil-works/pi-tui";
import { COMMANDS, type Command, isSetting, type ScreenCommand } from "../../machines/chat/routing.js";
import { commandList } from "../../machines/chat/wording.js";
import type { SessionStatus } from "../../machines/session/status.js";
import { oneLine } from "./text.js";

/** The commands of chat platforms. The terminal has its own words for those that depend on where they are typed. */
const MEANINGS: Record<Command, string> = {
  ...COMMANDS,
  ...({
    help: "the commands and keys",
    sessions: "the dashboard",
    use: "NAME: switch to a session",
    approve: "allow what is asked",
    deny: "REASON: refuse what is asked, and tell the agent why",
    answer: "TEXT: answer the question",
  } satisfies Partial<Record<ScreenCommand, string>>),
};

const KEYS = [
  "`Enter`: send; during a turn, queue",
  "`Ctrl+S`: send into the running turn",
  "`Shift+Enter`, `Alt+Enter`, `Ctrl+J`: a new line",
  "`Esc`: cancel the running turn",
  "`Alt+↑`: take back the last queued prompt",
  "`↑`, `↓`: earlier prompts",
  "`Tab`: complete; go between a question and your prompt",
  "`PgUp`, `PgDn`, the wheel: scroll. Hold `Shift` to select text",
  "`Ctrl+O`: all output, diffs and thoughts",
  "`Ctrl+G`: the next session that needs you",
  "`←`: the dashboard",
  "`Ctrl+D`: leave; the work goes on",
];

export const HELP = [
  commandList("/", MEANINGS),
  "Any other command goes to the agent.",
  KEYS.map((key) => `- ${key}`).join("\n"),
].join("\n\n");

/** Holdfast's commands and the agent's, or after a command, its possible arguments. */
export function completionsOf(
  typed: string,
  status: SessionStatus | undefined,
  names: () => string[],
): AutocompleteItem[] {
  const { commands = [], models = [], options = [] } = status?.choices ?? {};
  const [, command] = /^\/(\S+) /.exec(typed) ?? [];
  if (!command) {
    const own = Object.entries(MEANINGS).map(([name, description]) => ({ name, description }));
    return [...own, ...commands.filter(({ name }) => !Object.hasOwn(MEANINGS, name))].map(({ name, description }) => {
      const value = `/${oneLine(name)}`;
      return { value, label: value, description: oneLine(description) };
    });
  }
  const settings = [{ id: "model", values: models }, ...options];
  const choices = () =>
    command === "set"
      ? settings.flatMap(({ id, values }) => values.map((value) => `${id} ${value}`))
      : (settings.find(({ id }) => id === command)?.values ?? []);
  const values = command === "use" ? names() : isSetting(command as Command) ? choices() : [];
  return values.map(oneLine).map((value) => ({ value: `/${command} ${value}`, label: value }));
}
