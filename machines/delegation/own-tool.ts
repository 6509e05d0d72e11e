import type { Preset } from "../agent/presets/preset.js";
import type { ToolCall } from "../agent/updates.js";
import { TOOLS, type ToolName } from "./tools.js";

const isTool = (name: string | undefined): name is ToolName => name !== undefined && Object.hasOwn(TOOLS, name);

/** Whether a permission request is for one of the tools for delegating. `meta` is the request's own `_meta`. */
export function isOwnTool({ ownToolMeta, ownToolTitle }: Preset, call: ToolCall, meta: unknown): boolean {
  if (isTool(ownToolMeta?.exec(JSON.stringify(meta ?? null))?.[1])) return true;
  // A model can choose the title of some calls, but those take other arguments.
  const named = call.kind === "other" ? ownToolTitle?.exec(call.title ?? "")?.[1] : undefined;
  if (!isTool(named) || call.locations?.length) return false;
  return Object.keys(Object(call.rawInput)).every((field) => Object.hasOwn(TOOLS[named].input.shape, field));
}
