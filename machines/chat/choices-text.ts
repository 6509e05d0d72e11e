import { findOption, listed } from "../agent/choices.js";
import type { AgentOption } from "../agent/offers.js";
import type { SessionStatus } from "../session/status.js";
import { describeUsage } from "../session/usage-wording.js";
import { literal } from "./split.js";

const LONGEST_LIST = 2000;
const NOT_CONNECTED = "Its agent lists and checks its choices at the next prompt.";

function optionsOf({ choices }: SessionStatus): AgentOption[] {
  if (!choices) return [];
  const { model: current, models: values, options } = choices;
  return [...(values.length > 0 ? [{ id: "model", name: "Model", current, values }] : []), ...options];
}

const offered = (values: string[]) => literal(listed(values), LONGEST_LIST);

/** One setting with its choices. `given` is the value that has just been set. */
export function settingText(status: SessionStatus, id: string, given: string | undefined): string {
  const name = literal(status.name);
  const option = findOption(optionsOf(status), id);
  const current = option?.current ?? (id === "model" ? status.model : given);
  const others = option && !given ? ` It offers ${offered(option.values)}.` : "";
  if (id === "model") return `${name} uses ${current ? literal(current) : "its agent's default model"}.${others}`;
  if (!option && status.choices && !given) return `The agent of ${name} offers no choice of ${literal(id)}.`;
  const now = current ? `the ${literal(id)} ${literal(current)}` : `its agent's default ${literal(id)}`;
  return `${name} uses ${now}.${status.choices ? others : ` ${NOT_CONNECTED}`}`;
}

export function choicesText(status: SessionStatus, prefix: string): string {
  if (!status.choices) return `${literal(status.name)} has not started yet. ${NOT_CONNECTED}`;
  const options = optionsOf(status).map(
    ({ id, current = "default", values }) => `- ${literal(id)} is ${literal(current)}; it offers ${offered(values)}`,
  );
  const commands = status.choices.commands.map(({ name }) => prefix + name);
  return [
    options.join("\n") || `The agent of ${literal(status.name)} offers no options.`,
    commands.length > 0 && `The agent's own commands: ${offered(commands)}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** A paragraph to follow a session's explanation, if its agent reports usage. */
export function usageText({ usage }: SessionStatus): string {
  const figures = describeUsage(usage);
  return figures && `\n\nSo far: ${figures}.`;
}
