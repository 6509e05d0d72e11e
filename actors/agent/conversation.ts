import { setTimeout as pause } from "node:timers/promises";
import { type Prompt, toBlocks } from "../../machines/agent/content.js";
import { accountFault, causeOf, classify, isForgotten, METHOD_NOT_FOUND } from "../../machines/agent/faults.js";
import { assertMcpFits, fitBlock } from "../../machines/agent/fit.js";
import { chooseMode, isTooWide } from "../../machines/agent/modes.js";
import type { Access } from "../../machines/agent/options.js";
import { AgentError, type LoanRequest, type PromptResult, type Settings } from "../../machines/agent/port.js";
import { Answered, Opened, type Selector, selectorOf } from "../../machines/agent/updates.js";
import { messageOf } from "../../machines/errors.js";
import { listConversations } from "./discover.js";
import { Ear } from "./ear.js";
import { readLastEvent } from "./event-log.js";
import { agentPath, type Launch } from "./launch.js";
import { Meter } from "./meter.js";
import type { Tenant } from "./place.js";
import { type AgentProcess, isComplaint } from "./process.js";

/** How long an agent may take to write to its log what it has already said. */
const LOG_LAG = 500;
const START_TIME_PRECISION = 20;

/** One conversation of an ACP agent, for as long as one process holds it. */
export class Conversation implements Tenant {
  conversation: string | undefined;
  readonly ear: Ear;
  #process!: AgentProcess;
  #meter!: Meter;
  #opened: Opened = {};
  #prompting: Promise<unknown> | undefined;
  /** The log's last line when the conversation was opened. */
  #logMark: string | undefined;
  /** The turns since nothing was last seen running in the background. */
  #unchecked: { since: number; usedTools: boolean } | undefined;

  constructor(
    private readonly launch: Launch,
    private readonly request: LoanRequest,
    private readonly toolSilence: number,
  ) {
    this.conversation = request.conversation;
    this.ear = new Ear(launch.preset, request.listener);
  }

  get isPrompting(): boolean {
    return this.#prompting !== undefined;
  }

  get keepAlive() {
    return this.request.keepAlive;
  }

  get canSteer(): boolean {
    return Object(this.#process.greeting?._meta?.steering).supported === true;
  }

  /** The agent has moved to a mode that the session's access does not allow. */
  get isTooWide(): boolean {
    return isTooWide(this.launch.preset, this.request.settings, this.ear.mode);
  }

  /** Whether tools have run that may have left something behind. */
  get usedTools(): boolean {
    return this.#unchecked?.usedTools ?? false;
  }

  get #capabilities() {
    return this.#process.greeting?.agentCapabilities ?? {};
  }

  async open(process: AgentProcess) {
    this.#process = process;
    assertMcpFits(this.request.settings.mcpServers, this.#capabilities.mcpCapabilities ?? {}, this.launch.name);
    const where = { cwd: this.request.cwd, mcpServers: this.launch.mcpServers };
    const known = this.conversation;
    const reopened = known === undefined ? undefined : await this.#explained(this.#reopen(known, where));
    this.#opened = reopened ?? Opened.parse(await this.#explained(process.request("session/new", where)));
    const id = reopened ? known : this.#opened.sessionId;
    if (!id) throw new AgentError("agent_error", `Agent ${this.launch.name} started a conversation without an id.`);
    this.conversation = id;
    const { charged, listener } = this.request;
    const earlier = !reopened ? { total: 0, opening: 0 } : charged?.conversation === id ? charged : undefined;
    this.#meter = new Meter(this.launch.preset, earlier, (totals) =>
      listener.changed({ charged: { conversation: id, ...totals } }),
    );
    // Only now, because a load replays the history first.
    process.addressees.set(id, this.ear);
  }

  async configure() {
    const { settings } = this.request;
    const models = selectorOf(this.#opened, "model");
    await this.#select("model", models, settings.model);
    const mode = await this.#applyAccess(settings, selectorOf(this.#opened, "mode"));
    this.#logMark = (await this.#lastEvent())?.mark;
    this.ear.startListening(mode, settings.model ?? models.current, this.#meter);
  }

  async restrict(access: Access) {
    const { preset, name } = this.launch;
    const settings = { ...this.request.settings, access };
    const wasFull = this.request.settings.access === "full";
    if (wasFull && access !== "full" && (preset.guardEnv || preset.fixesModeForTurn)) {
      throw new AgentError("settings_refused", `Agent ${name} cannot give up full access in the middle of a turn.`);
    }
    const modes = { ...selectorOf(this.#opened, "mode"), current: this.ear.mode };
    // The agent's echo of the new mode is then no change.
    this.ear.mode = chooseMode(preset, settings, modes.offered) ?? modes.current;
    await this.#applyAccess(settings, modes);
  }

  /** Whether the agent has ended the conversation since it was opened, without a word to us. */
  async wasShutDown(): Promise<boolean> {
    const last = await this.#lastEvent();
    return last?.type === "session.shutdown" && last.mark !== this.#logMark;
  }

  async prompt(prompt: Prompt): Promise<PromptResult> {
    const { connection } = this.#process;
    const params = { sessionId: this.conversation, prompt: this.#fit(prompt) };
    // What a shared process started since a turn without tools is some other session's.
    if (!this.#unchecked || (this.launch.shared && !this.usedTools)) {
      this.#unchecked = { since: performance.now(), usedTools: false };
    }
    connection.forgetDiagnostics();
    this.ear.beginTurn();
    let failure: string | undefined;
    try {
      this.#prompting = this.#process.request("session/prompt", params);
      const answer = Answered.safeParse(await this.#explained(this.#prompting)).data;
      if (!answer)
        throw new AgentError("agent_error", `Agent ${this.launch.name} ended the turn without a stop reason.`);
      const message = answer.stopReason === "cancelled" ? undefined : await this.#confirmed(this.ear.failure());
      if (message) throw classify({ message }, this.launch, this.#process.owner.now());
      return { ...this.ear.resultOf(answer), diagnostics: () => this.#process.diagnostics() };
    } catch (error) {
      failure = messageOf(error);
      throw error;
    } finally {
      this.ear.endTurn(failure);
      this.#prompting = undefined;
      if (this.#unchecked) this.#unchecked.usedTools ||= this.ear.usedTools;
    }
  }

  async steer(prompt: Prompt): Promise<boolean> {
    if (!this.isPrompting || !this.canSteer) return false;
    try {
      // Without this, a steer that arrives as the turn ends would start a turn that nobody awaits.
      const _meta = { steering: { idleBehavior: "promptRequired" } };
      const params = { sessionId: this.conversation, prompt: this.#fit(prompt), _meta };
      const { outcome } = Object(await this.#process.request("_session/steering", params));
      return outcome !== "promptRequired" && outcome !== "failed";
    } catch (error) {
      return error instanceof AgentError && error.reason === "agent_exited";
    }
  }

  cancel(how?: "regardless") {
    if (!this.isPrompting && how !== "regardless") return;
    this.#process.connection.notify("session/cancel", { sessionId: this.conversation });
    this.ear.withdrawQuestions();
  }

  hasBackgroundWork(): boolean {
    if (this.#process.phase === "ending") return false;
    if (this.ear.hasRunningTool(this.toolSilence)) return true;
    if (!this.#unchecked || (this.launch.shared && !this.usedTools)) return false;
    const { connection } = this.#process;
    const started = connection.tree.busySince(performance.now() - this.#unchecked.since + START_TIME_PRECISION);
    const isServer = ({ group }: { group: number }) => this.launch.preset.detachesCommands && group === connection.pid;
    if (started.some((row) => row.pid !== connection.pid && !isServer(row))) return true;
    if (!this.isPrompting) this.#unchecked = undefined;
    return false;
  }

  leave() {
    this.ear.stopListening();
    const { addressees } = this.#process ?? {};
    if (addressees?.get(this.conversation ?? "") === this.ear) addressees.delete(this.conversation ?? "");
  }

  /** Nothing, if the conversation is definitely lost. Any doubt is an error, so that its identity is kept. */
  async #reopen(sessionId: string, where: { cwd: string }): Promise<Opened | undefined> {
    const { loadSession, sessionCapabilities } = this.#capabilities;
    const method = sessionCapabilities?.resume ? "session/resume" : loadSession ? "session/load" : undefined;
    if (!method) return undefined;
    try {
      return Opened.parse(await this.#process.request(method, { sessionId, ...where }));
    } catch (error) {
      if (!isComplaint(error)) throw error;
      const { preset } = this.launch;
      if (isForgotten(error, preset)) return undefined;
      const listed = preset.confirmsLossByListing ? await listConversations(this.#process, where.cwd) : undefined;
      if (listed?.every(({ id }) => id !== sessionId)) return undefined;
      throw error;
    }
  }

  /** Resolves to the mode that the agent is now in. */
  async #applyAccess(settings: Settings, modes: Selector): Promise<string | undefined> {
    const { preset, name } = this.launch;
    const mode = chooseMode(preset, settings, modes.offered) ?? modes.current;
    if (isTooWide(preset, settings, mode)) {
      const offer = `no mode that fits the access ${settings.access}, only ${modes.offered.join(", ")}`;
      throw new AgentError("settings_refused", `Agent ${name} offers ${offer}.`);
    }
    await this.#select("mode", modes, mode);
    for (const [option, value] of Object.entries(settings.access === "full" ? {} : (preset.guardOptions ?? {}))) {
      const offered = this.#opened.configOptions?.find(({ id }) => id === option);
      if (offered) await this.#select(option, { option, current: offered.currentValue, offered: [] }, value);
    }
    return mode;
  }

  async #select(setting: string, { option, current, offered }: Selector, value: string | undefined) {
    if (value === undefined || value === current) return;
    const sessionId = this.conversation;
    try {
      if (option) await this.#process.request("session/set_config_option", { sessionId, configId: option, value });
      else await this.#process.request(`session/set_${setting}`, { sessionId, [`${setting}Id`]: value });
    } catch (error) {
      if (!isComplaint(error)) throw error;
      const why = error.code === METHOD_NOT_FOUND ? `it offers no choice of ${setting}` : causeOf(error);
      const choices = offered.length > 0 ? ` It offers ${offered.slice(0, 30).join(", ")}.` : "";
      const refusal = `Agent ${this.launch.name} refused the ${setting} ${value}: ${why}.${choices}`;
      throw accountFault(error, this.launch, this.#process.owner.now()) ?? new AgentError("settings_refused", refusal);
    }
  }

  #fit(prompt: Prompt) {
    return toBlocks(prompt).map((block) =>
      fitBlock(block, this.#capabilities.promptCapabilities ?? {}, this.launch.name),
    );
  }

  #explained<Value>(request: Promise<Value>): Promise<Value> {
    return request.catch((error) => {
      throw isComplaint(error) ? classify(error, this.launch, this.#process.owner.now()) : error;
    });
  }

  /** A model, too, can end its reply with the words of an error. The agent's log tells the two apart. */
  async #confirmed(failure: string | undefined): Promise<string | undefined> {
    const { failureEvent } = this.launch.preset;
    if (!failure || !failureEvent) return failure;
    for (const giveUp = performance.now() + LOG_LAG; performance.now() < giveUp; await pause(20)) {
      const last = await this.#lastEvent();
      if (!last || last.type === failureEvent) return failure;
    }
    return undefined;
  }

  #lastEvent() {
    const template = this.request.agent.eventLog ?? this.launch.preset.eventLog;
    return template ? readLastEvent(agentPath(template, this.launch, this.conversation)) : undefined;
  }
}
