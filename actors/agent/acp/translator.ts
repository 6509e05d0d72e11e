import { filter, firstValueFrom, race, Subject, timer } from "rxjs";
import type { z } from "zod";
import { type AgentAnswer, WITHDRAWN } from "../../../machines/agent/answer.js";
import type { PermissionRequest } from "../../../machines/agent/content.js";
import { type Form, isForm } from "../../../machines/agent/form.js";
import { askedCall, optionsOf, permissionRequest } from "../../../machines/agent/permission-request.js";
import type { LoanListener, PromptResult } from "../../../machines/agent/port.js";
import type { Preset } from "../../../machines/agent/presets/preset.js";
import { fileIn, type ToolEvent, toolEvent } from "../../../machines/agent/tool-event.js";
import {
  type Answered,
  type Block,
  mergeToolCall,
  type PermissionAsked,
  selectorOf,
  spendingIn,
  type ToolCall,
  textOf,
  Update,
} from "../../../machines/agent/updates.js";
import { isOwnTool } from "../../../machines/delegation/own-tool.js";
import { plainOption } from "../../../machines/session/permission-options.js";
import type { ConversationHandler } from "./client.js";
import type { Meter } from "./meter.js";
import { withPlanText } from "./plan-file.js";
import type { Reasons } from "./reasons.js";
import type { ConversationSettings } from "./settings.js";

/** How long a request waits for the arguments that it lacks. */
const ARGUMENTS_DEADLINE = 2000;
/** An error's message may be cut short, so only this much of it is compared. */
const ERROR_OPENING = 40;

const matches = (pattern: RegExp | undefined, meta: unknown) => Boolean(meta && pattern?.test(JSON.stringify(meta)));

/** What the agent has sent since the latest turn began. */
class TurnSoFar {
  readonly tools = new Map<string, { call: ToolCall; at: number }>();
  /** By call: its latest event, until the turn ends. */
  readonly told = new Map<string, ToolEvent>();
  /** The calls that are in progress or were, for an agent that asks early. */
  readonly begun = new Set<string>();
  lastText = "";
  /** The text since the agent flagged the turn as failed. */
  errorText: string | undefined;
  /** The latest chunk, while it may turn out to be the turn's error and no part of the reply. */
  suspect: string | undefined;
  messageId: string | undefined;
  /** Of the open message, if there is one. It is whole once its tokens are counted, or the model is asked anew. */
  message: "partial" | "whole" | undefined;
  /** A request was tried again after the latest text. It may be a sub-agent's, and then that message goes on. */
  wasRetried = false;
  /** A call has come, perhaps before the last words of that message. */
  isMessageEnding = false;
  /** The calls that are running a sub-agent. */
  readonly delegations = new Set<string>();
  denials = 0;
  /** Why a hook stopped the turn. */
  blocked: string | undefined;
}

/** Translates the ACP updates and permission requests of one conversation into events and questions for its session. */
export class UpdateTranslator implements ConversationHandler {
  mode: string | undefined;
  model: string | undefined;
  #title: string | undefined;
  /** Only between the opening of the conversation and the end of the loan. */
  #listener: LoanListener | undefined;
  #turn = new TurnSoFar();
  /** The notification that has come since the last update, from an agent that `announcesText`. */
  #announcement: unknown;
  readonly #begins = new Subject<string>();

  constructor(
    private readonly preset: Preset,
    private readonly meter: Meter,
    private readonly settings: Pick<ConversationSettings, "takeCommands" | "takeOptions">,
    private readonly reasons: Reasons,
    /** Then the server named `holdfast` is ours, and its tools need no approval. */
    private readonly delegates = false,
  ) {}

  get usedTools(): boolean {
    return this.#turn.tools.size > 0;
  }

  attach(listener: LoanListener, mode: string | undefined, model: string | undefined) {
    this.mode = mode;
    this.model = model;
    this.#listener = listener;
  }

  detach() {
    this.#releaseSuspect();
    this.#listener = undefined;
  }

  beginTurn() {
    this.#turn = new TurnSoFar();
    this.meter.beginTurn();
  }

  /** A further prompt of the same turn. */
  continueTurn() {
    this.#endMessage();
    this.#turn.denials = 0;
  }

  endTurn(failure: string | undefined) {
    const turn = this.#turn;
    if (turn.suspect && failure?.includes(turn.suspect.trim().slice(0, ERROR_OPENING))) turn.suspect = undefined;
    this.#releaseSuspect();
    turn.errorText = undefined;
    turn.delegations.clear();
    turn.told.clear();
    this.meter.endTurn();
  }

  /** The error that the agent reported as ordinary text. */
  failure(): string | undefined {
    const { errorText, lastText } = this.#turn;
    if (errorText !== undefined) return errorText.trim() || "The turn failed, and the agent did not say why.";
    return this.preset.failureText?.test(lastText) ? lastText : undefined;
  }

  resultOf({ stopReason, usage }: z.output<typeof Answered>): PromptResult {
    // Agents leave the calls of a cancelled turn as they were.
    if (stopReason === "cancelled") for (const tool of this.#turn.tools.values()) tool.call.status = "failed";
    // An agent may call a turn cancelled because a permission was refused, although nobody cancelled it.
    const ending = stopReason === "cancelled" && this.#turn.denials > 0 ? "end_turn" : stopReason;
    return { stopReason: ending, usage: usage && this.meter.tokens(usage), blocked: this.#turn.blocked };
  }

  /** A call that has been silent for longer than `patience` was probably just never marked as ended. */
  hasRunningTool(patience: number): boolean {
    const tools = [...this.#turn.tools.values()];
    return tools.some(({ call, at }) => call.status === "in_progress" && performance.now() - at < patience);
  }

  update(raw: unknown) {
    const listener = this.#listener;
    const { sessionUpdate, content, messageId, availableCommands, _meta } = Object(raw);
    const textMeta = this.#announcement ?? _meta;
    this.#announcement = undefined;
    if (sessionUpdate === "available_commands_update") return this.settings.takeCommands(availableCommands);
    if (sessionUpdate === "config_option_update") this.settings.takeOptions(raw);
    if (!listener) return;
    // Nearly every update is a chunk of text, and a schema would double its cost.
    if (sessionUpdate === "agent_message_chunk" && typeof content?.text === "string")
      return this.#text(content.text, messageId, textMeta);
    const update = Update.safeParse(raw).data;
    switch (update?.sessionUpdate) {
      case "agent_message_chunk":
        if (!fileIn(update.content)) this.#text(textOf(update.content), messageId, _meta);
        return this.#passOnFile(update.content, this.#parentOf(_meta));
      case "agent_thought_chunk":
        return this.#thought(textOf(update.content), _meta);
      case "tool_call":
      case "tool_call_update":
        if (!matches(this.preset.subAgentMeta, _meta)) this.#noteCall(update.toolCallId);
        return this.#toolUpdate(update, _meta);
      case "plan":
        return listener.output({ type: "plan", entries: update.entries });
      case "usage_update": {
        if (this.preset.retryMeta) this.#turn.message &&= "whole";
        const cost = update.cost && this.meter.cost(update.cost, this.usedTools || this.#turn.lastText !== "");
        const usage = { contextUsed: update.used, contextSize: update.size, ...(cost && { cost }) };
        return listener.output({ type: "usage", usage });
      }
      case "notice":
        return this.#notice([update.title, update.description].filter(Boolean).join("\n"), update.severity !== "info");
      case "current_mode_update":
        return this.#change({ mode: update.currentModeId });
      case "config_option_update":
        return this.#change({ mode: selectorOf(update, "mode").current, model: selectorOf(update, "model").current });
      case "session_info_update":
        if (matches(this.preset.failureMeta, _meta)) this.#turn.errorText ??= "";
        return this.#change({ title: update.title });
    }
  }

  extension(params: unknown) {
    const { announcesText, spendingField, modelRequests } = this.preset;
    if (matches(modelRequests?.fresh, params)) this.#turn.message &&= "whole";
    if (matches(modelRequests?.retried, params)) this.#turn.wasRetried = true;
    if (announcesText) this.#announcement = params;
    const spent = spendingField && this.#listener && spendingIn(params, spendingField);
    if (typeof spent === "number") this.meter.spent(spent);
    if (matches(this.preset.blockedExtension, params)) this.#turn.blocked ??= "A hook ended it after a tool call.";
  }

  async permission(asked: PermissionAsked, withdrawn: AbortSignal, key: string): Promise<AgentAnswer> {
    if (!this.#listener) return WITHDRAWN;
    const { toolCall: request } = asked;
    if (!matches(this.preset.subAgentMeta, request._meta)) this.#noteCall(request.toolCallId);
    const { tools, begun } = this.#turn;
    const id = request.toolCallId;
    const isEarly = this.preset.asksEarly?.includes(request.kind ?? "other") && !begun.has(id);
    if (isEarly)
      await firstValueFrom(race(this.#begins.pipe(filter((each) => each === id)), timer(ARGUMENTS_DEADLINE)));
    if (withdrawn.aborted || !this.#listener) return WITHDRAWN;
    const call = askedCall(tools.get(id)?.call, request, this.preset);
    tools.set(id, { call, at: performance.now() });
    const question = { ...withPlanText(permissionRequest(call, this.preset), this.preset), options: optionsOf(asked) };
    const hasArguments = !isEarly || begun.has(id);
    const isOwn = this.delegates && hasArguments && isOwnTool(this.preset, call, request._meta);
    const yes = isOwn ? plainOption(question.options, true) : undefined;
    if (yes !== undefined) return { answer: "allowed", option: yes };
    // Without its arguments, a command's directory is unknown, and `allowCommands` must not admit it.
    return this.#ask(hasArguments ? question : { ...question, kind: "other" }, withdrawn, key);
  }

  form(form: Form, withdrawn: AbortSignal, key: string): Promise<AgentAnswer> {
    this.#endMessage();
    return this.#ask(form, withdrawn, key);
  }

  async #ask(request: PermissionRequest | Form, withdrawn: AbortSignal, key: string): Promise<AgentAnswer> {
    const turn = this.#turn;
    const result = (await this.#listener?.ask(request, withdrawn, key)) ?? WITHDRAWN;
    if (result.answer === "denied" || result.answer === "expired") turn.denials++;
    if (!result.reason) return result;
    if (isForm(request)) this.reasons.add(request.message, result.reason, false);
    else this.reasons.add(request.command ?? request.title, result.reason, request.kind === "switch_mode");
    return result;
  }

  #text(text: string, messageId: unknown, meta: unknown) {
    if (!text) return;
    const { preset } = this;
    const turn = this.#turn;
    const mode = preset.modeText?.exec(text)?.[1];
    if (mode) return this.#change({ mode });
    if (preset.asideText?.test(text)) return this.#listener?.output({ type: "thought", text: `${text}\n` });
    if (preset.retryNotice?.test(text)) this.#endMessage(turn.message === "partial");
    if (preset.noticeText?.test(text)) return this.#notice(text, text.startsWith("Warning"));
    if (matches(preset.warningMeta, meta)) return this.#notice(text, true);
    if (turn.delegations.size > 0 || matches(preset.subAgentMeta, meta)) return this.#thought(text, meta);
    turn.lastText = text;
    if (turn.errorText !== undefined) {
      turn.errorText += text;
      return;
    }
    this.#releaseSuspect();
    if (typeof messageId === "string") {
      const isNew = messageId !== (turn.messageId ?? messageId);
      if (isNew && turn.wasRetried && !turn.isMessageEnding) this.#beginAgain();
      else if (isNew) this.#endMessage();
      turn.messageId = messageId;
      turn.wasRetried = false;
    } else if (turn.isMessageEnding) this.#endMessage();
    if (matches(preset.retryMeta, meta)) this.#beginAgain();
    turn.message ??= "partial";
    if ((preset.failureText ?? preset.errorText)?.test(text)) turn.suspect = text;
    else this.#listener?.output({ type: "text", text });
  }

  #thought(text: string, meta: unknown) {
    const parent = this.#parentOf(meta) ?? this.#onlyDelegation;
    this.#listener?.output({ type: "thought", text, ...(parent && { parent }) });
  }

  /** The call that runs the sub-agent which an update is marked as coming from. */
  #parentOf(meta: unknown): string | undefined {
    const mark = meta ? this.preset.subAgentMeta?.exec(JSON.stringify(meta)) : undefined;
    return mark ? (mark[1] ?? this.#onlyDelegation) : undefined;
  }

  /** Of several sub-agents at once, nothing says which one speaks. */
  get #onlyDelegation(): string | undefined {
    const { delegations } = this.#turn;
    return delegations.size === 1 ? [...delegations][0] : undefined;
  }

  #toolUpdate(update: ToolCall, meta: unknown) {
    const { told } = this.#turn;
    const id = update.toolCallId;
    const parent = this.#parentOf(meta);
    const event = toolEvent(this.#track(update), told.get(id), parent === id ? undefined : parent);
    told.set(id, event);
    this.#listener?.output(event);
    for (const { content } of update.content ?? []) if (content) this.#passOnFile(content, id);
  }

  #passOnFile(block: Block, parent: string | undefined) {
    const file = fileIn(block);
    if (file) this.#listener?.output({ ...file, parent });
    else if (block.type === "resource_link" && block.uri)
      this.#listener?.output({ type: "link", uri: block.uri, parent });
  }

  #releaseSuspect() {
    const text = this.#turn.suspect;
    this.#turn.suspect = undefined;
    if (text) this.#listener?.output({ type: "text", text });
  }

  #endMessage(isBroken = false) {
    this.#turn.isMessageEnding = false;
    this.#turn.message = undefined;
    this.#releaseSuspect();
    this.#listener?.output({ type: "message_end", ...(isBroken && { isBroken }) });
  }

  /** A stream can also break before its first word, and the message before that is sound. */
  #beginAgain() {
    const isBroken = this.#turn.message === "partial";
    this.#endMessage(isBroken);
    if (isBroken) this.#notice("The model's message broke off, and begins again.", false);
  }

  /** Only a new call ends a message: news of one that runs in the background can come in the middle of a word. */
  #noteCall(id: string) {
    const turn = this.#turn;
    if (turn.tools.has(id)) return;
    if (this.preset.callsOvertakeText && turn.messageId !== undefined) turn.isMessageEnding = true;
    else this.#endMessage();
  }

  #notice(message: string, isWarning: boolean) {
    // After work, it is an old notice that compacting has replayed.
    const isIdle = !this.usedTools && !this.#turn.lastText;
    if (isIdle && this.preset.blockedNotice?.test(message)) this.#turn.blocked = message.trim();
    this.#listener?.output({ type: "notice", code: isWarning ? "agent_warning" : "agent_info", message });
  }

  #track(update: ToolCall): ToolCall {
    const { tools, delegations } = this.#turn;
    const call = mergeToolCall(tools.get(update.toolCallId)?.call, update);
    // Inputs and outputs can be whole files, and a turn can make thousands of calls.
    const { toolCallId, title, kind, status } = call;
    const hasEnded = status === "completed" || status === "failed";
    const { subAgentArgument } = this.preset;
    if (hasEnded) delegations.delete(toolCallId);
    else if (subAgentArgument && Object(call.rawInput)[subAgentArgument]) delegations.add(toolCallId);
    tools.set(toolCallId, { call: hasEnded ? { toolCallId, title, kind, status } : call, at: performance.now() });
    if (status === "in_progress" && this.preset.asksEarly) {
      this.#turn.begun.add(toolCallId);
      this.#begins.next(toolCallId);
    }
    return call;
  }

  #change({ mode = this.mode, model = this.model, title = this.#title }: Parameters<LoanListener["changed"]>[0]) {
    const change = {
      ...(mode !== this.mode && { mode }),
      ...(model !== this.model && { model }),
      ...(title !== this.#title && { title }),
    };
    [this.mode, this.model, this.#title] = [mode, model, title];
    if (Object.keys(change).length > 0) this.#listener?.changed(change);
  }
}
