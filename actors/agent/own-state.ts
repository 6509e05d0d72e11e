import { homedir } from "node:os";
import { resolve } from "node:path";
import type { Preset } from "../../machines/agent/presets/preset.js";

const DEFAULTS: Record<string, string> = {
  XDG_CACHE_HOME: ".cache",
  XDG_CONFIG_HOME: ".config",
  XDG_DATA_HOME: ".local/share",
  XDG_STATE_HOME: ".local/state",
};

/** Where an agent with this environment keeps its login, its conversations and its caches. */
export function statePlacesOf({ state = [] }: Preset, env: Record<string, string | undefined>): string[] {
  const home = env.HOME ?? homedir();
  return state.flatMap((choices) => {
    const paths = choices.split("|").flatMap((path) => {
      const [, variable, rest = ""] = /^(?:\$(\w+)|~)(.*)/.exec(path) ?? [];
      const start = variable ? env[variable] || DEFAULTS[variable] : home;
      return start ? resolve(home, start + rest) : [];
    });
    return paths.slice(0, 1);
  });
}
