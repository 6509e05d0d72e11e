import { WaitArguments } from "../../machines/schedule/options.js";
import { parse } from "../../machines/values.js";
import { HistoryArguments } from "../../machines/workflow/options.js";
import { hasEnded } from "../../machines/workflow/records.js";
import { toStored } from "../../machines/workflow/storable.js";
import { inShortCalls } from "../schedule/forwarded.js";
import type { HostedWorkflows } from "./api.js";
import { refusing } from "./user-code.js";

export const WORKFLOW_METHODS = [
  "start",
  "list",
  "status",
  "wait",
  "history",
  "send",
  "cancel",
  "retry",
  "names",
  "chart",
] as const;

/** The workflows of the node that leads. */
export const forwardedWorkflows = (leader: HostedWorkflows): HostedWorkflows => ({
  ...leader,
  // On the way there, JSON would change what cannot be stored without a word.
  async start(workflow, ...rest) {
    refusing(() => toStored(rest[0]?.input, "The input"));
    return leader.start(workflow, ...rest);
  },
  async send(id, event, ...rest) {
    refusing(() => toStored(event, "An event"));
    return leader.send(id, event, ...rest);
  },
  async wait(id, options = {}) {
    const { timeout } = parse(WaitArguments, options, "wait options");
    return inShortCalls((timeout) => leader.wait(id, { timeout }), hasEnded, timeout);
  },
  async history(id, options = {}) {
    const { after, timeout } = parse(HistoryArguments, options, "history options");
    const hasNews = (entries: unknown[]) => entries.length > 0;
    return inShortCalls((timeout) => leader.history(id, { after, timeout }), hasNews, timeout);
  },
});
