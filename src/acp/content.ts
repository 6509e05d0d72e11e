import type * as acp from "@agentclientprotocol/sdk";
import type { ContentBlock } from "../../machines/agent/content.js";
import { editsIn } from "../../machines/agent/diff.js";
import { codeBlock } from "../../machines/chat/split.js";
import type { ToolEvent } from "../../machines/session/tool-output.js";

const TOOL_KINDS: acp.ToolKind[] = [
  "read",
  "edit",
  "delete",
  "move",
  "search",
  "execute",
  "think",
  "fetch",
  "switch_mode",
];

export const toolKind = (kind: string) => TOOL_KINDS.find((known) => known === kind) ?? "other";

export const textBlock = (text: string) => ({ type: "text", text }) as const;

export const textContent = (text: string): acp.ToolCallContent => ({ type: "content", content: textBlock(text) });

/** Editors render Markdown, in which text could hide a part of itself. */
export const fenced = (text: string, language?: string) => codeBlock(text.replace(/\n$/, ""), language);

/** An editor's block, without the annotations and null fields that the API refuses. */
export function promptBlock(block: acp.ContentBlock): ContentBlock {
  if (block.type === "text") return textBlock(block.text);
  if (block.type === "image" || block.type === "audio")
    return { type: block.type, data: block.data, mimeType: block.mimeType };
  if (block.type === "resource_link")
    return { type: block.type, uri: block.uri, name: block.name, mimeType: block.mimeType ?? undefined };
  const { resource } = block;
  const body = "text" in resource ? { text: resource.text } : resource.blob ? { blob: resource.blob } : { text: "" };
  return { type: "resource", resource: { uri: resource.uri, mimeType: resource.mimeType ?? undefined, ...body } };
}

/** As the editor's own diffs where the text can be read back, else as that text. */
export function diffContent(diff: string, paths: string[]): acp.ToolCallContent[] {
  const edits = editsIn(diff, paths);
  return edits?.map((edit) => ({ type: "diff", ...edit })) ?? [textContent(fenced(diff, "diff"))];
}

export function toolContent({ diff, output, locations = [] }: ToolEvent): acp.ToolCallContent[] {
  const paths = locations.map(({ path }) => path);
  // Some agents fence their tools' output themselves.
  const shown = output && textContent(output.startsWith("```") ? output : fenced(output));
  return [...(diff ? diffContent(diff, paths) : []), ...(shown ? [shown] : [])];
}
