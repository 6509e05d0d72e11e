import type { AgentContext, ClientCapabilities, SessionUpdate } from "@agentclientprotocol/sdk";
import { textBlock } from "./content.js";

/** The editor, as one session speaks to it. */
export class Editor {
  constructor(
    readonly client: AgentContext,
    readonly capabilities: ClientCapabilities,
    readonly sessionId: string,
  ) {}

  /** Resolves once the update is written. A write fails only when the editor has gone, and then this process ends. */
  update(update: SessionUpdate): Promise<void> {
    return this.client.notify("session/update", { sessionId: this.sessionId, update }).catch(() => {});
  }

  /** Holdfast's own words. An editor without notices gets them as a quotation in the reply. */
  tell(text: string, severity: "info" | "warning" | "error" = "info"): Promise<void> {
    if (this.capabilities.session?.notices) return this.update({ sessionUpdate: "notice", severity, title: text });
    const quotation = `\n\n> Holdfast: ${text.replaceAll("\n", "\n> ")}\n\n`;
    return this.update({ sessionUpdate: "agent_message_chunk", content: textBlock(quotation) });
  }
}
