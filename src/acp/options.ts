import { isDeepStrictEqual } from "node:util";
import type { SessionConfigOption, SessionUpdate } from "@agentclientprotocol/sdk";
import { ACCESS_LEVELS } from "../../machines/agent/access.js";
import type { AgentOption } from "../../machines/agent/offers.js";
import type { Choices } from "../../machines/session/choices.js";
import type { SessionStatus } from "../../machines/session/status.js";
import { call } from "../cli/client.js";
import { withLastingDaemon } from "./daemon.js";
import type { Editor } from "./editor.js";

/** Apart from any id that an agent may have. */
const ACCESS = "holdfast.access";
/** Stands for a value that is left to the agent. */
const UNSET = "(default)";

export const titleOf = ({ name, title }: Pick<SessionStatus, "name" | "title">) => (title ? `${name}: ${title}` : name);

/** What the editor shows around a session's turns: its selectors, commands, title and usage. */
export class EditorOptions {
  /** The latest update of each kind that the editor has. */
  readonly #sent = new Map<string, SessionUpdate>();
  /** The status tells the values of options only once the agent has been connected. */
  readonly #chosen = new Map<string, string>();

  constructor(
    private readonly editor: Editor,
    /** The session's path. */
    private readonly session: string,
    /** What the same agent offered in another session, which stands in until it is connected for this one. */
    private readonly expected: Choices | undefined,
  ) {}

  /** For the response that opens the session. */
  describe(status: SessionStatus) {
    const configOptions = this.#configOptions(status);
    this.#sent.set("config_option_update", { sessionUpdate: "config_option_update", configOptions });
    const mode = this.#selectors(status).find(({ id }) => id === "mode");
    if (!mode) return { configOptions };
    const { currentValue: currentModeId, options } = selectOf(mode);
    this.#sent.set("current_mode_update", { sessionUpdate: "current_mode_update", currentModeId });
    const availableModes = options.map(({ value: id, name }) => ({ id, name }));
    return { configOptions, modes: { currentModeId, availableModes } };
  }

  async set(id: string, value: string) {
    const settings = id === ACCESS ? { access: value } : { options: { [id]: value === UNSET ? null : value } };
    const status = await withLastingDaemon(() => call<SessionStatus>("PATCH", this.session, settings));
    this.#chosen.set(id, value);
    await this.show(status);
    return { configOptions: this.#configOptions(status) };
  }

  /** Sends what has changed. */
  async show(status: SessionStatus): Promise<void> {
    for (const update of this.#updates(status)) {
      if (isDeepStrictEqual(update, this.#sent.get(update.sessionUpdate))) continue;
      this.#sent.set(update.sessionUpdate, update);
      await this.editor.update(update);
    }
  }

  *#updates(status: SessionStatus): Generator<SessionUpdate> {
    yield { sessionUpdate: "session_info_update", title: titleOf(status) };
    yield { sessionUpdate: "config_option_update", configOptions: this.#configOptions(status) };
    const currentModeId = this.#selectors(status).find(({ id }) => id === "mode")?.current;
    if (currentModeId) yield { sessionUpdate: "current_mode_update", currentModeId };
    const availableCommands = (status.choices ?? this.expected)?.commands.map(({ name, description, hint }) => ({
      name,
      description,
      ...(hint && { input: { hint } }),
    }));
    if (availableCommands) yield { sessionUpdate: "available_commands_update", availableCommands };
    const { contextUsed: used, contextSize: size, cost } = status.usage ?? {};
    if (used !== undefined && size) yield { sessionUpdate: "usage_update", used, size, ...(cost && { cost }) };
  }

  #configOptions(status: SessionStatus): SessionConfigOption[] {
    return this.#selectors(status).map(selectOf);
  }

  #selectors({ access, model, choices }: SessionStatus): AgentOption[] {
    const { models = [], options = [] } = choices ?? this.expected ?? {};
    return [
      { id: ACCESS, name: "Access", current: access, values: [...ACCESS_LEVELS] },
      { id: "model", name: "Model", category: "model", current: choices?.model ?? model, values: models },
      ...options.map((option) => (choices ? option : { ...option, current: this.#chosen.get(option.id) })),
    ].filter(({ values }) => values.length > 0);
  }
}

function selectOf({ id, name, category, current = UNSET, values }: AgentOption) {
  // An editor shows only the value, and "ask" or "on" alone says little.
  const label = (value: string) => (category === "model" && value !== UNSET ? value : `${name}: ${value}`);
  const offered = values.includes(current) ? values : [current, ...values];
  const options = offered.map((value) => ({ value, name: label(value) }));
  return { type: "select" as const, id, name, ...(category && { category }), currentValue: current, options };
}
