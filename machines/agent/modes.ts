import { ACCESS_LEVELS, type Access } from "./access.js";
import type { Settings } from "./port.js";
import type { Preset } from "./presets/preset.js";

const ASKING = ["default", "ask"];

/**
 * For agents without a preset: the names that are customary. Wherever it can, an agent stays in the mode
 * that asks. Holdfast then answers by the session's access, so a narrowed access holds from the next question.
 */
const USUAL_MODES: Record<Access, string[]> = {
  "read-only": ["read-only", "readOnly", "plan", ...ASKING],
  ask: ASKING,
  edit: ASKING,
  full: ASKING,
};

const USUAL_NEEDS: Record<string, Access> = {
  "read-only": "read-only",
  readOnly: "read-only",
  plan: "read-only",
  default: "ask",
  ask: "ask",
  // A mode that accepts edits does not ask about protected files.
  edit: "full",
  acceptEdits: "full",
  autoEdit: "full",
  auto: "full",
  autopilot: "full",
  full: "full",
  "full-access": "full",
  bypassPermissions: "full",
  yolo: "full",
};

export interface Choice {
  current: string | undefined;
  offered: string[];
}

/** Some agents' ids are addresses that end in `#` and a name. */
export const modeName = (mode: string) => mode.slice(mode.lastIndexOf("#") + 1);
const needOf = ({ modeNeeds }: Preset, mode: string) =>
  modeNeeds ? (modeNeeds[modeName(mode)] ?? "full") : USUAL_NEEDS[modeName(mode)];
const exceeds = (need: Access, access: Access) => ACCESS_LEVELS.indexOf(need) > ACCESS_LEVELS.indexOf(access);

/** The least access under which a mode may be chosen. One that is not known may do anything. */
export const modeNeed = (preset: Preset, mode: string): Access => needOf(preset, mode) ?? "full";

/** Read-only modes withhold the shell altogether, so `allowCommands` needs the mode that asks. */
const levelOf = ({ access, allowCommands }: Settings): Access =>
  access === "read-only" && allowCommands?.length ? "ask" : access;

/** Whether a mode is known to do more unasked than the settings allow. */
export function isTooWide(preset: Preset, settings: Settings, mode: string | undefined): boolean {
  const need = mode === undefined ? undefined : needOf(preset, mode);
  // A mode that asks is never too wide, since the answer can be no.
  return need !== undefined && exceeds(need, "ask") && exceeds(need, settings.access);
}

/** The mode to be in, or nothing if the agent offers none that is known to fit. */
export function chooseMode(preset: Preset, settings: Settings, offered: string[]): string | undefined {
  const wanted = [settings.mode, settings.options?.mode].flatMap((mode) =>
    mode && !exceeds(modeNeed(preset, mode), settings.access) ? mode : [],
  );
  const names = [...wanted, ...(preset.modes ?? USUAL_MODES)[levelOf(settings)]];
  return names.flatMap((name) => offered.filter((id) => modeName(id) === modeName(name)))[0];
}
