import { lstatSync, readFileSync } from "node:fs";
import { normalize } from "node:path";
import type { PermissionRequest } from "../../../machines/agent/content.js";
import type { Preset } from "../../../machines/agent/presets/preset.js";
import { attempt } from "../../paths.js";

/** Bytes. Far more than anyone reads before approving. */
const LARGEST_PLAN = 1_000_000;

/** The request with its plan as `detail`, for an agent that only names the plan's file. A link is not followed. */
export function withPlanText(request: PermissionRequest, { planTitle }: Preset): PermissionRequest {
  const path = request.kind === "switch_mode" ? planTitle?.exec(request.title)?.[1] : undefined;
  if (!path || path !== normalize(path)) return request;
  const file = attempt(() => lstatSync(path));
  const isReadable = file?.isFile() && file.nlink === 1 && file.size <= LARGEST_PLAN;
  const plan = isReadable ? attempt(() => readFileSync(path, "utf8")) : undefined;
  return { ...request, detail: plan ?? "The plan's file could not be read, so the plan is not shown." };
}
