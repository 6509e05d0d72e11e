import { WaitArguments } from "../../machines/schedule/options.js";
import { parse } from "../../machines/values.js";
import { HistoryArguments } from "../../machines/workflow/options.js";
import { hasEnded } from "../../machines/workflow/records.js";
import { inShortCalls } from "../schedule/forwarded.js";
import type { Workflows } from "./api.js";

export const WORKFLOW_METHODS = ["start", "list", "status", "wait", "history", "send", "cancel", "retry"] as const;

/** The workflows of the node that leads. */
export const forwardedWorkflows = (leader: Workflows): Workflows => ({
  ...leader,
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
