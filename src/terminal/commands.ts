import type { AutocompleteItem } from "@earendil-works/pi-tui";
import { COMMANDS, type Command, isSetting, type ScreenCommand } from "../../machines/chat/routing.js";
import type { SessionStatus } from "../../machines/session/status.js";
import { oneLine } from "./text.js";

/** The commands of chat platforms. The terminal has its own words for those that depend on where they are typed. */
export const MEANINGS: Record<Command, string> = {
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
