import { nameInUri } from "../files/uri.js";
import type { GivenFile, Output } from "./content.js";
import { diffOf } from "./diff.js";
import { type Block, type ToolCall, textOf } from "./updates.js";

export type ToolEvent = Extract<Output, { type: "tool" }>;

const DATA_URI = /^data:([^;,]*)[^,]*;base64,/;

/** The file that a block of a message or of a tool's result holds, if it holds one. */
export function fileIn({ data, mimeType, name, uri, resource }: Block): GivenFile | undefined {
  const address = resource?.uri ?? uri ?? "";
  const [opening, typeInUri] = DATA_URI.exec(address) ?? [];
  const base64 = data || resource?.blob || (opening && address.slice(opening.length));
  if (!base64) return undefined;
  const type = mimeType ?? resource?.mimeType ?? typeInUri;
  return { type: "file", name: name ?? nameInUri(address), mimeType: type, data: base64 };
}

const isEmpty = (input: unknown) => input === undefined || (typeof input === "object" && !Object.keys(input ?? {})[0]);

/** The call's whole state. What `call` no longer holds, because it has ended, comes from its `earlier` event. */
export function toolEvent(call: ToolCall, earlier: ToolEvent | undefined, parent: string | undefined): ToolEvent {
  const { toolCallId: id, title = "A tool", kind = "other", status = "pending", content = [], rawInput } = call;
  const texts = content.flatMap((part) => (part.content && !fileIn(part.content) ? textOf(part.content) : []));
  const output = call.rawOutput ?? (call.content ? texts.join("\n") : earlier?.output);
  const diff = diffOf(content) || earlier?.diff;
  const edited = content.flatMap(({ path }) => (path ? { path } : []));
  const named = [...edited, ...(call.locations ?? [])];
  const places = new Map(named.map(({ path, line }: { path: string; line?: number | undefined }) => [path, line]));
  const locations = [...places].map(([path, line]) => ({ path, ...(line !== undefined && { line }) }));
  const details = {
    input: isEmpty(rawInput) ? earlier?.input : rawInput,
    diff,
    locations: locations.length > 0 ? locations : earlier?.locations,
    parent: parent ?? earlier?.parent,
    output: output || undefined,
  };
  const known = Object.entries(details).filter(([, value]) => value !== undefined);
  return { type: "tool", id, title, kind, status, ...Object.fromEntries(known) };
}
