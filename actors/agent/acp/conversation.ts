import { setImmediate as nextTask, setTimeout as pause } from "node:timers/promises";
import type { Access } from "../../../machines/agent/access.js";
import { type ContentBlock, type Prompt, promptText, toBlocks } from "../../../machines/agent/content.js";
import { classify, isForgotten } from "../../../machines/agent/faults.js";
import { fittingServers } from "../../../machines/agent/fit.js";
import type { ConversationState, SentPrompt, Told } from "../../../machines/agent/handover.js";
import { AgentError, type LoanRequest, type PromptResult } from "../../../machines/agent/port.js";
import { Answered, Opened } from "../../../machines/agent/updates.js";
import { messageOf } from "../../../machines/errors.js";
import { uploadFolder } from "../../workspace/sandbox.js";
import { listConversations, projectFolders } from "../discover.js";
import { distrustWarning } from "../folder-trust.js";
import { agentPath, type Launch } from "../launch.js";
import { type AcpClient, RpcError } from "./client.js";
import { readLastEvent } from "./event-log.js";
import { Meter, sumOfTokens } from "./meter.js";
import { Reasons } from "./reasons.js";
import { ConversationSettings } from "./settings.js";
import { UpdateTranslator } from "./translator.js";
import { UploadFitter } from "./uploads.js";

/** How long an agent may take to write to its log what it has already said. */
const LOG_LAG = 500;

/** Continues the requested conversation, or starts a fresh one if there is none or the agent has lost it. */
export async function openConversation(client: AcpClient, planned: Launch, request: LoanRequest) {
  const { conversation: known, cwd } = request;
  const launch = {
    ...planned,
    mcpServers: fittingServers(planned.mcpServers, request, client.capabilities.mcpCapabilities ?? {}),
  };
  const { conversationMeta } = launch.preset;
  const _meta = conversationMeta && JSON.parse(JSON.stringify(conversationMeta).replace("{session}", request.session));
  const reopened = known && (await reopen(client, launch, known, _meta).catch(client.explain));
  if (reopened) return new AcpConversation(known, client, launch, request, reopened);
  const answer = await client
    .request("session/new", { cwd, mcpServers: launch.mcpServers, _meta })
    .catch(client.explain);
  const opened = Opened.parse(answer);
  const id = opened.sessionId;
  if (!id) throw new AgentError("agent_error", `Agent ${launch.name} started a conversation without an id.`);
  const charged = { conversation: id, total: 0, opening: 0 };
  return new AcpConversation(id, client, launch, { ...request, charged }, opened);
}

/** Nothing, if the conversation is definitely lost. Any doubt is an error, so that its identity is kept. */
async function reopen(
  client: AcpClient,
  launch: Launch,
  sessionId: string,
  _meta: unknown,
): Promise<Opened | undefined> {
  const { preset, cwd, mcpServers } = launch;
  const { loadSession, sessionCapabilities } = client.capabilities;
  const method = sessionCapabilities?.resume ? "session/resume" : loadSession ? "session/load" : undefined;
  if (!method) return undefined;
  try {
    return Opened.parse(await client.request(method, { sessionId, cwd, mcpServers, _meta }));
  } catch (error) {
    if (!(error instanceof RpcError)) throw error;
    if (isForgotten(error, preset)) return undefined;
    const listed = preset.confirmsLossByListing ? await listConversations(client, launch) : undefined;
    if (listed?.every(({ id }) => id !== sessionId)) return undefined;
    throw error;
  }
}

/** A conversation that is open in one agent process. */
export class AcpConversation {
  readonly translator: UpdateTranslator;
  isPrompting = false;
  #wasCancelled = false;
  readonly #reasons = new Reasons((text) => this.#steerReason(text));
  /** The last line of the agent's event log when the conversation was opened. */
  #logMark: string | undefined;
  readonly #settings: ConversationSettings;
  /** Given in the first turn, where somebody reads it. */
  #warning: string | undefined;
  readonly #meter: Meter;
  /** Hears of a turn's prompt before it is written. What it returns is called before its last byte. */
  onPrompt: ((request: string, wasCommand: boolean) => () => void) | undefined;
  /** Hears that a reason is about to be sent. What it returns is told what the agent has heard. */
  onTelling: (() => (told: Told) => void) | undefined;

  constructor(
    readonly id: string,
    private readonly client: AcpClient,
    private readonly launch: Launch,
    private readonly request: LoanRequest,
    opened: Opened,
    earlier?: { state: ConversationState; prompt?: SentPrompt | undefined },
  ) {
    const { charged, listener } = request;
    const meter = new Meter(launch.preset, charged?.conversation === id ? charged : undefined, (totals) =>
      listener.changed({ charged: { conversation: id, ...totals } }),
    );
    this.#settings = new ConversationSettings(id, client, launch, request.settings, listener, opened);
    this.#warning = distrustWarning(launch, id !== request.conversation);
    this.translator = new UpdateTranslator(launch.preset, meter, this.#settings, this.#reasons, !!request.tools);
    this.#meter = meter;
    // Only now, because a load replays the history first.
    if (!earlier) this.listen();
    else this.#restore(earlier.state, earlier.prompt !== undefined);
  }

  get state(): ConversationState {
    const { mode, model } = this.translator;
    return { ...this.#settings.state, mode, model, logMark: this.#logMark, meter: this.#meter.state };
  }

  listen() {
    this.client.listen(this.id, this.translator);
  }

  get canSteer(): boolean {
    return Object(this.client.greeting?._meta?.steering).supported === true;
  }

  /** The agent has moved to a mode or an option that the session's access does not allow. */
  get isTooWide(): boolean {
    return this.#settings.isTooWide(this.translator.mode);
  }

  async applySettings() {
    const { mode, model } = await this.#settings.apply();
    this.#logMark = (await this.#lastEvent())?.mark;
    this.translator.attach(this.request.listener, mode, model);
  }

  restrict(access: Access) {
    return this.#settings.restrict(access, this.translator.mode, (mode) => {
      this.translator.mode = mode;
    });
  }

  /** Whether the agent has ended the conversation since it was opened, without telling its client. */
  async wasShutDown(): Promise<boolean> {
    const last = await this.#lastEvent();
    return last?.type === "session.shutdown" && last.mark !== this.#logMark;
  }

  /** The turn goes on for as long as the agent stops without having been told why a person refused. */
  async prompt(prompt: Prompt): Promise<PromptResult> {
    this.#wasCancelled = false;
    const blocks = typeof prompt === "string" ? toBlocks(prompt) : await this.#fit(prompt);
    // While its files were being prepared, the agent had nothing to cancel.
    if (this.#wasCancelled) return { stopReason: "cancelled" };
    const wasCommand = this.#settings.admitCommand(promptText(prompt));
    const earlier = this.#reasons.takeEarlier(wasCommand);
    if (this.#warning) this.request.listener.output({ type: "notice", code: "agent_warning", message: this.#warning });
    this.#warning = undefined;
    const all = earlier ? [...blocks, ...toBlocks(earlier)] : blocks;
    const { onPrompt } = this;
    return this.#runTurn(() => this.#send(all, onPrompt && ((id) => onPrompt(id, wasCommand))), wasCommand);
  }

  /** Awaits a prompt that an earlier host sent, and those by which it has told reasons since. */
  resume({ request, wasCommand }: SentPrompt, told: readonly Told[]): Promise<PromptResult> {
    this.#reasons.resume(told);
    const requests = [request, ...told.flatMap(({ request }) => request ?? [])];
    const latest = requests.pop() as string;
    let earlierTokens: PromptResult["usage"];
    const awaitAll = async () => {
      const earlier = requests.map((id) => this.client.answerTo(id, () => this.translator.continueTurn()));
      const answers = await Promise.all([...earlier, this.client.answerTo(latest)]);
      for (const answer of answers.slice(0, -1)) {
        const usage = Answered.safeParse(answer).data?.usage;
        earlierTokens = sumOfTokens(earlierTokens, usage && this.#meter.tokens(usage));
      }
      // A refusal that was replayed together with the answer adds its reason first.
      await nextTask();
      return answers.at(-1);
    };
    return this.#runTurn(awaitAll, wasCommand).then((result) => ({
      ...result,
      usage: sumOfTokens(earlierTokens, result.usage),
    }));
  }

  async #runTurn(send: () => Promise<unknown>, wasCommand: boolean): Promise<PromptResult> {
    const { translator } = this;
    let failure: string | undefined;
    translator.beginTurn();
    this.isPrompting = true;
    try {
      let result = await this.#resultOf(send());
      for (;;) {
        const reasons = this.#wasCancelled ? [] : this.#reasons.take();
        if (reasons.length === 0) return { ...result, wasCommand };
        translator.continueTurn();
        const told = this.onTelling?.();
        const sending = told && ((request: string) => () => told({ reasons, request }));
        const next = await this.#resultOf(this.#send(toBlocks(reasons.join("\n\n")), sending));
        result = { ...next, usage: sumOfTokens(result.usage, next.usage) };
      }
    } catch (error) {
      failure = messageOf(error);
      throw error;
    } finally {
      translator.endTurn(failure);
      this.isPrompting = false;
    }
  }

  async steer(prompt: Prompt): Promise<boolean> {
    if (!this.isPrompting || !this.canSteer) return false;
    try {
      // A command runs as a turn of its own.
      if (this.#settings.admitCommand(promptText(prompt))) return false;
      // Without this, a steer that arrives as the turn ends would start a turn that nobody awaits.
      const _meta = { steering: { idleBehavior: "promptRequired" } };
      const blocks = typeof prompt === "string" ? toBlocks(prompt) : await this.#fit(prompt);
      if (!this.isPrompting) return false;
      const params = { sessionId: this.id, prompt: blocks, _meta };
      const { outcome } = Object(await this.client.request("_session/steering", params));
      return outcome !== "promptRequired" && outcome !== "failed";
    } catch (error) {
      return error instanceof AgentError && error.reason === "agent_exited";
    }
  }

  async #steerReason(text: string): Promise<boolean> {
    const told = this.onTelling?.();
    const wasTaken = await this.steer(text);
    told?.({ reasons: wasTaken ? [text] : [] });
    return wasTaken;
  }

  cancel(how?: "regardless") {
    this.#wasCancelled = true;
    if (!this.isPrompting && how !== "regardless") return;
    this.client.notify("session/cancel", { sessionId: this.id });
    this.client.withdrawQuestions(this.id);
  }

  /** The session hears nothing more. Can be repeated. */
  detach() {
    this.translator.detach();
    this.#wasCancelled = true;
    if (this.client.handlers.get(this.id) !== this.translator) return;
    this.client.handlers.delete(this.id);
    this.client.withdrawQuestions(this.id);
  }

  #restore({ commands, mode, model, logMark, meter }: ConversationState, isPrompting: boolean) {
    this.#settings.restore(commands);
    this.#meter.restore(meter);
    [this.#logMark, this.#warning, this.isPrompting] = [logMark, undefined, isPrompting];
    this.translator.attach(this.request.listener, mode, model);
  }

  #send(prompt: ContentBlock[], sending?: (id: string) => () => void) {
    return this.client.request("session/prompt", { sessionId: this.id, prompt }, sending);
  }

  async #resultOf(response: Promise<unknown>): Promise<PromptResult> {
    const { client, launch, translator } = this;
    const answer = Answered.safeParse(await response.catch(client.explain)).data;
    if (!answer) throw new AgentError("agent_error", `Agent ${launch.name} ended the turn without a stop reason.`);
    const wasCut = answer.stopReason === "cancelled";
    const message = wasCut ? undefined : await this.#confirmed(translator.failure());
    if (message) throw classify({ message }, launch, client.owner.now());
    await this.#reasons.promptEnded(wasCut);
    return translator.resultOf(answer);
  }

  #fit(blocks: ContentBlock[]) {
    const { launch, request, client } = this;
    const { readsOnlyOwnFolders, conversationFiles: layout } = launch.preset;
    const save = async (name: string, bytes: Buffer) => {
      const [ownFolder] = readsOnlyOwnFolders && layout ? await projectFolders(launch, layout) : [];
      return request.saveUpload(name, bytes, launch.sandbox ? uploadFolder(launch.sandbox, ownFolder) : ownFolder);
    };
    return new UploadFitter(client.capabilities.promptCapabilities ?? {}, launch.preset, save).fit(blocks);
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
    return template ? readLastEvent(agentPath(template, this.launch, this.id)) : undefined;
  }
}
