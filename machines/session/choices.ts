import type { Access } from "../agent/access.js";
import { accessNeeded, findOption, listed, whyNotOffered } from "../agent/choices.js";
import { chooseMode } from "../agent/modes.js";
import type { AgentCommand, AgentOption, Offers } from "../agent/offers.js";
import type { AgentOptions, Overrides } from "../agent/options.js";
import type { Settings } from "../agent/port.js";
import { presetOf } from "../agent/presets/index.js";
import { HoldfastError } from "../errors.js";
import { isNarrower } from "./access.js";
import type { SessionRecord } from "./records.js";

/** What a session's agent offered when it was last connected. Each `current` is what the next turn gets. */
export interface Choices {
  models: string[];
  model?: string | undefined;
  options: AgentOption[];
  commands: AgentCommand[];
}

export type Chosen = SessionRecord["chosen"];

/** What was last chosen inside the agent goes before the settings. */
export const withChosen = (settings: Settings, { options, ...chosen }: Chosen): Settings => ({
  ...settings,
  ...chosen,
  ...(options && { options: { ...settings.options, ...options } }),
});

export const mergeChosen = (earlier: Chosen, change: Chosen): Chosen => ({
  ...earlier,
  ...change,
  ...(change.options && { options: { ...earlier.options, ...change.options } }),
});

export function choicesOf({ options, commands }: Offers, agent: AgentOptions | undefined, settings: Settings): Choices {
  const wanted = new Map(Object.entries(settings.options ?? {}).map(([id, value]) => [findOption(options, id), value]));
  const preset = presetOf(agent ?? {});
  function currentOf(option: AgentOption) {
    if (option.id === "mode") return chooseMode(preset, settings, option.values);
    const value = wanted.get(option);
    const fits = value && !isNarrower(settings.access, accessNeeded(preset, options, option.id, value));
    return fits ? value : settings.access === "full" ? undefined : preset.guardOptions?.[option.id];
  }
  const models = findOption(options, "model");
  return {
    models: models?.values ?? [],
    model: settings.model ?? models?.current,
    options: options
      .filter((option) => option !== models)
      .map((option) => ({ ...option, current: currentOf(option) ?? option.current })),
    commands,
  };
}

export interface Chooser {
  agentName: string;
  agent: AgentOptions | undefined;
  /** The session's access once the change is made. */
  access: Access;
  /** Missing until the agent has been connected. It then checks the values itself, before the first prompt. */
  offers: Offers | undefined;
}

/** Refuses a model or an option that the agent does not offer, or that would do more unasked than the access allows. */
export function assertChoosable({ model, options: wanted = {} }: Overrides, chooser: Chooser): void {
  const { agentName, agent, access, offers } = chooser;
  const preset = presetOf(agent ?? {});
  const options = offers?.options ?? [];
  function assertOffered(id: string, value: string) {
    const why = offers && whyNotOffered(options, id, value);
    if (why) throw new HoldfastError("invalid_argument", `Agent ${agentName} ${why}`);
  }
  const models = findOption(options, "model");
  const changesModel = model !== undefined && model !== models?.current;
  if (changesModel && models && model !== agent?.model && !preset.unlistedModels?.test(model))
    assertOffered("model", model);
  for (const [id, value] of Object.entries(wanted)) {
    // Each model has options of its own.
    if (id === "mode" || !changesModel) assertOffered(id, value);
    const need = accessNeeded(preset, options, id, value);
    if (!isNarrower(access, need) || agent?.run) continue;
    const fits = (other: string) => !isNarrower(access, accessNeeded(preset, options, id, other));
    const fitting = findOption(options, id)?.values.filter(fits) ?? [];
    const instead = fitting.length > 0 ? ` It can have ${listed(fitting)}.` : "";
    const problem = `The ${id} ${value} needs the access ${need}, and the session has ${access}.${instead}`;
    throw new HoldfastError("invalid_argument", problem);
  }
}
