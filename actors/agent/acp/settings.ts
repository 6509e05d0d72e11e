import type { Access } from "../../../machines/agent/access.js";
import {
  accessNeeded,
  commandIn,
  commandsOf,
  findOption,
  listed,
  optionsOf,
  whyNotOffered,
} from "../../../machines/agent/choices.js";
import { accountFault, causeOf, METHOD_NOT_FOUND } from "../../../machines/agent/faults.js";
import { chooseMode, isTooWide } from "../../../machines/agent/modes.js";
import { AgentError, type LoanListener, type Settings } from "../../../machines/agent/port.js";
import { Opened, type Selector, selectorOf } from "../../../machines/agent/updates.js";
import { isNarrower } from "../../../machines/session/access.js";
import type { Launch } from "../launch.js";
import { type AcpClient, RpcError } from "./client.js";

/** Applies a session's model, mode and options to one conversation, and keeps track of what the agent offers. */
export class ConversationSettings {
  #commands: string[] = [];
  /** Until then, a changed option is the agent's echo of ours. */
  #isApplied = false;

  constructor(
    private readonly id: string,
    private readonly client: AcpClient,
    private readonly launch: Launch,
    private settings: Settings,
    private readonly listener: LoanListener,
    private offered: Opened,
  ) {}

  get state() {
    return { offered: this.offered, commands: this.#commands };
  }

  /** In place of `apply`, where an earlier host has done that. */
  restore(commands: string[]) {
    this.#commands = commands;
    this.#isApplied = true;
  }

  /** Resolves to the mode and the model that the agent now has. */
  async apply() {
    const { model = this.settings.options?.model, options = {} } = this.settings;
    const { model: _, mode: wantedMode, ...others } = options;
    try {
      await this.#select("model", selectorOf(this.offered, "model"), model);
      if (wantedMode) this.#assertOffered("mode", wantedMode);
      for (const [id, value] of Object.entries(others)) await this.#applyOption(id, value);
      const mode = await this.#applyAccess(selectorOf(this.offered, "mode"));
      this.#isApplied = true;
      return { mode, model: model ?? selectorOf(this.offered, "model").current };
    } finally {
      // Also after a refusal, so that a person can see what to choose instead.
      this.listener.offered({ options: optionsOf(this.offered) });
    }
  }

  /** `moved` hears of the new mode before the agent does, whose echo is then no change. */
  async restrict(access: Access, current: string | undefined, moved: (mode: string | undefined) => void) {
    const { preset, name } = this.launch;
    if (this.settings.access === "full" && access !== "full" && (preset.guardEnv || preset.fixesModeForTurn)) {
      throw new AgentError("settings_refused", `Agent ${name} cannot give up full access in the middle of a turn.`);
    }
    this.settings = { ...this.settings, access };
    const modes = { ...selectorOf(this.offered, "mode"), current };
    moved(chooseMode(preset, this.settings, modes.offered) ?? current);
    // An agent need not report a change to these.
    for (const option of this.offered.configOptions ?? [])
      if (preset.guardOptions?.[option.id]) option.currentValue = undefined;
    await this.#applyAccess(modes);
  }

  /** The agent has moved to a mode or an option that the session's access does not allow. */
  isTooWide(mode: string | undefined): boolean {
    return isTooWide(this.launch.preset, this.settings, mode) || this.#brokenGuards().length > 0;
  }

  /** Whether a prompt is one of the agent's own commands. Throws if that would widen the access. */
  admitCommand(text: string): boolean {
    const command = commandIn(text);
    if (command === undefined) return false;
    const { access } = this.settings;
    if (access !== "full" && this.launch.preset.wideCommands?.includes(command.toLowerCase())) {
      const problem = `The command /${command} needs the access full, and the session has ${access}. Nothing was sent.`;
      throw new AgentError("settings_refused", problem);
    }
    return this.#commands.includes(command);
  }

  takeCommands(announced: unknown): void {
    const commands = commandsOf(announced);
    if (!commands) return;
    this.#commands = commands.map(({ name }) => name);
    this.listener.offered({ commands });
  }

  /** Takes an update or an answer that may hold all of the agent's options. */
  takeOptions(message: unknown): void {
    const { configOptions } = Opened.parse(message);
    if (!configOptions) return;
    const before = optionsOf(this.offered);
    this.offered = { ...this.offered, configOptions };
    if (!this.#isApplied) return;
    const options = optionsOf(this.offered);
    this.listener.offered({ options });
    // Or the next connection would undo what was chosen inside the agent, such as the end of planning.
    for (const id of Object.keys(this.settings.options ?? {})) {
      const { current } = findOption(options, id) ?? {};
      if (id !== "mode" && id !== "model" && current && current !== findOption(before, id)?.current)
        this.listener.changed({ options: { [id]: current } });
    }
  }

  #assertOffered(id: string, value: string) {
    const why = whyNotOffered(optionsOf(this.offered), id, value);
    if (!why) return;
    const fix = `Choose another, or take it back with \`holdfast set NAME ${id}=\`.`;
    throw new AgentError("settings_refused", `Agent ${this.launch.name} ${why} ${fix}`);
  }

  async #applyOption(id: string, value: string) {
    this.#assertOffered(id, value);
    const options = optionsOf(this.offered);
    const option = findOption(options, id);
    if (!option || isNarrower(this.settings.access, accessNeeded(this.launch.preset, options, id, value))) return;
    await this.#select(id, { option: option.id, current: option.current, offered: option.values }, value);
  }

  async #applyAccess(modes: Selector): Promise<string | undefined> {
    const { settings } = this;
    const { preset, name } = this.launch;
    const mode = chooseMode(preset, settings, modes.offered) ?? modes.current;
    if (isTooWide(preset, settings, mode)) {
      const offer = `no mode that fits the access ${settings.access}, only ${modes.offered.join(", ")}`;
      throw new AgentError("settings_refused", `Agent ${name} offers ${offer}.`);
    }
    await this.#select("mode", modes, mode);
    for (const [option, value] of this.#brokenGuards())
      await this.#select(option, { option, current: undefined, offered: [] }, value);
    return mode;
  }

  /** The options that have to be set for the agent to ask, each with its value. */
  #brokenGuards(): [string, string][] {
    const guards = this.settings.access === "full" ? {} : (this.launch.preset.guardOptions ?? {});
    return Object.entries(guards).filter(([guard, value]) =>
      this.offered.configOptions?.some(({ id, currentValue }) => id === guard && currentValue !== value),
    );
  }

  async #select(setting: string, { option, current, offered }: Selector, value: string | undefined) {
    if (value === undefined || value === current) return;
    const { id: sessionId, client, launch } = this;
    try {
      if (!option) return void (await client.request(`session/set_${setting}`, { sessionId, [`${setting}Id`]: value }));
      this.takeOptions(await client.request("session/set_config_option", { sessionId, configId: option, value }));
      for (const each of this.offered.configOptions ?? []) if (each.id === option) each.currentValue = value;
    } catch (error) {
      if (!(error instanceof RpcError)) throw error;
      const why = error.code === METHOD_NOT_FOUND ? `it offers no choice of ${setting}` : causeOf(error);
      const choices = offered.length > 0 ? ` It offers ${listed(offered)}.` : "";
      const refusal = `Agent ${launch.name} refused the ${setting} ${value}: ${why.replace(/\.$/, "")}.${choices}`;
      throw accountFault(error, launch, client.owner.now()) ?? new AgentError("settings_refused", refusal);
    }
  }
}
