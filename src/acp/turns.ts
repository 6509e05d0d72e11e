import { pathToFileURL } from "node:url";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import type { TurnEntry } from "../../actors/session/api.js";
import { toBlocks } from "../../machines/agent/content.js";
import type { FollowedEvent } from "../../machines/session/events.js";
import type { Outcome } from "../../machines/session/outcome.js";
import { describeEnding } from "../../machines/session/outcome-wording.js";
import { headingChange, type ToolEvent } from "../../machines/session/tool-output.js";
import { call, route } from "../cli/client.js";
import { codeOf } from "../cli/failure.js";
import { whenBack } from "../cli/send/reconnect.js";
import { textBlock, toolContent, toolKind } from "./content.js";
import type { Editor } from "./editor.js";

/** Shows a session's turns in the editor, whoever began them. */
export class EditorTurns {
  /** The turn that the editor sees running. */
  running: string | undefined;
  /** The unfinished turns whose prompt the editor has. */
  readonly #prompted = new Set<string>();
  /** The calls that the editor has, by its id for them, until their turn ends. */
  readonly #tools = new Map<string, ToolEvent & { turn?: string | undefined }>();

  constructor(
    private readonly editor: Editor,
    /** The session's path. */
    private readonly session: string,
  ) {}

  /** For a prompt that was typed in this editor. */
  omitPrompt(turn: string): void {
    this.#prompted.add(turn);
  }

  async show(event: FollowedEvent): Promise<void> {
    const { editor } = this;
    const { turn } = event;
    switch (event.type) {
      case "accepted":
        // A steer that joins the running turn never starts.
        if (turn && event.mode === "steer" && this.running) await this.#showPrompt(turn);
        return;
      case "started":
        this.running = turn;
        return turn ? this.#showPrompt(turn) : undefined;
      case "text":
        // What is said between turns comes again whole, as `activity`.
        return turn ? this.#say(textBlock(event.text)) : undefined;
      case "activity":
        return this.#say(textBlock(`\n\n${event.text}`));
      case "thought":
        return editor.update({ sessionUpdate: "agent_thought_chunk", content: textBlock(event.text) });
      case "file": {
        const { name, mimeType, size, path } = event;
        return this.#say({ type: "resource_link", name, mimeType, size, uri: pathToFileURL(path).href });
      }
      case "tool":
        return this.#showTool(event);
      case "plan": {
        const entries = event.entries.map((entry) => ({ ...entry, priority: "medium" as const }));
        return editor.update({ sessionUpdate: "plan", entries });
      }
      case "notice":
        // The session's status explains a block, and names its cure.
        if (event.code === "blocked") return;
        return editor.tell(event.message, ["resumed", "agent_info"].includes(event.code) ? "info" : "warning");
    }
  }

  /** `isAwaited` says that the editor learns the outcome from the response to its prompt. */
  async end(turn: string, outcome: Outcome, isAwaited: boolean): Promise<void> {
    const hasRun = this.running === turn;
    if (hasRun) this.running = undefined;
    const isWithdrawn = outcome.kind === "cancelled" && !hasRun;
    if (!isWithdrawn) await this.#showPrompt(turn);
    this.#prompted.delete(turn);
    for (const [toolCallId, tool] of this.#tools) {
      if (tool.turn !== turn) continue;
      this.#tools.delete(toolCallId);
      if (outcome.kind !== "completed" && (tool.status === "pending" || tool.status === "in_progress"))
        await this.editor.update({ sessionUpdate: "tool_call_update", toolCallId, status: "failed" });
    }
    if (isAwaited || isWithdrawn || outcome.joined || outcome.kind === "completed") return;
    await this.editor.tell(describeEnding(outcome), outcome.kind === "cancelled" ? "info" : "error");
  }

  #say(content: ContentBlock) {
    return this.editor.update({ sessionUpdate: "agent_message_chunk", content });
  }

  async #showPrompt(turn: string) {
    if (this.#prompted.has(turn)) return;
    this.#prompted.add(turn);
    try {
      const { prompt } = await whenBack(() => call<TurnEntry>("GET", this.session + route`/turns/${turn}`));
      for (const content of toBlocks(prompt) as ContentBlock[])
        await this.editor.update({ sessionUpdate: "user_message_chunk", content, messageId: turn });
    } catch (error) {
      // The rest of the turn is still worth showing.
      if (codeOf(error) !== "not_found")
        await this.editor.tell("The prompt of this turn could not be read.", "warning");
    }
  }

  #showTool(tool: ToolEvent & { turn?: string | undefined }) {
    // An agent may use an id again in a later turn.
    const toolCallId = `${tool.turn ?? ""}/${tool.id}`;
    const earlier = this.#tools.get(toolCallId);
    this.#tools.set(toolCallId, tool);
    const changed = headingChange(earlier, tool);
    const update = {
      toolCallId,
      title: tool.title,
      kind: toolKind(tool.kind),
      status: tool.status,
      ...("input" in changed && { rawInput: tool.input }),
      ...("locations" in changed && { locations: tool.locations?.map(locationOf) ?? [] }),
      ...(("diff" in changed || tool.output !== earlier?.output) && { content: toolContent(tool) }),
    };
    return this.editor.update(
      earlier ? { sessionUpdate: "tool_call_update", ...update } : { sessionUpdate: "tool_call", ...update },
    );
  }
}

const locationOf = ({ path, line }: { path: string; line?: number | undefined }) => ({ path, line: line ?? null });
