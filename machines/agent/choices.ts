import { z } from "zod";
import type { Access } from "./access.js";
import { modeName, modeNeed } from "./modes.js";
import type { AgentCommand, AgentOption } from "./offers.js";
import type { Preset } from "./presets/preset.js";
import { type Opened, selectorOf, valuesOf } from "./updates.js";

const LONGEST_DESCRIPTION = 120;
const VALUES_NAMED = 50;

const Commands = z.array(
  z.object({
    name: z.string(),
    description: z.string().catch(""),
    input: z.object({ hint: z.string() }).optional().catch(undefined),
  }),
);

export const commandsOf = (announced: unknown): AgentCommand[] | undefined =>
  Commands.safeParse(announced).data?.map(({ name, description, input }) => ({ name, description, ...input }));

/** A skill's description can fill a page. */
export function briefly({ description, ...command }: AgentCommand): AgentCommand {
  const [line = ""] = description.split("\n");
  const brief = line.length > LONGEST_DESCRIPTION ? `${line.slice(0, LONGEST_DESCRIPTION - 1).trimEnd()}…` : line;
  return { ...command, description: brief };
}

export function optionsOf(opened: Opened): AgentOption[] {
  const [model, mode] = [selectorOf(opened, "model"), selectorOf(opened, "mode")];
  const others = (opened.configOptions ?? [])
    .filter(({ id, category }) => id !== model.option && id !== "mode" && category !== "mode")
    .map((option) => {
      const { id, name = id, category, currentValue: current } = option;
      return { id, name, category, current, values: valuesOf(option) };
    });
  const current = mode.current && modeName(mode.current);
  return [
    { id: "model", name: "Model", category: "model", current: model.current, values: model.offered },
    { id: "mode", name: "Mode", category: "mode", current, values: mode.offered.map(modeName) },
    ...others,
  ].filter(({ values }) => values.length > 0);
}

/** Agents name their effort differently, so `effort` also finds it by its category. */
export const findOption = (options: AgentOption[], id: string): AgentOption | undefined =>
  options.find((option) => option.id === id) ??
  options.find(({ category }) => id === "effort" && category === "thought_level");

export function listed(values: string[]): string {
  const more = values.length > VALUES_NAMED ? ` and ${values.length - VALUES_NAMED} more` : "";
  return values.slice(0, VALUES_NAMED).join(", ") + more;
}

/** Says what the agent offers instead, if it does not offer this. It completes "Agent NAME …". */
export function whyNotOffered(options: AgentOption[], id: string, value: string): string | undefined {
  const option = findOption(options, id);
  if (!option) {
    const known = options.length > 0 ? ` Its options are ${listed(options.map((each) => each.id))}.` : "";
    return `offers no choice of ${id}.${known}`;
  }
  if (option.values.includes(id === "mode" ? modeName(value) : value)) return undefined;
  return `does not offer the ${id} ${value}. It offers ${listed(option.values)}.`;
}

/** The least access under which an option may have this value. */
export function accessNeeded(preset: Preset, options: AgentOption[], id: string, value: string): Access {
  if (id === "mode") return modeNeed(preset, value);
  const safe = preset.guardOptions?.[id];
  if (safe !== undefined) return value === safe ? "read-only" : "full";
  return findOption(options, id)?.category === "permissions" ? "full" : "read-only";
}

/** The name of the command that a prompt's text begins with. */
export const commandIn = (text: string): string | undefined => /^\s*\/(\S+)/.exec(text)?.[1];
