import { formatCost } from "../../machines/session/usage-wording.js";
import type { ScheduledRun } from "./api.js";

export const seconds = (ms: number | undefined) => (ms === undefined ? undefined : `${(ms / 1000).toFixed(1)}s`);

/** What is known of a run besides its outcome and its output. The command line and the page show the same. */
export function detailsOf(run: ScheduledRun): [label: string, value: string][] {
  const { duration, session, usage, refused = [], worktree, delivery } = run;
  const details: [string, string | number | undefined][] = [
    ["took", seconds(duration)],
    ["session", session],
    ["workflow run", run.workflowRun],
    ["conversation", run.conversation],
    ["tokens", usage?.totalTokens],
    ["cost", usage?.cost && formatCost(usage.cost)],
    ...refused.map((subject): [string, string] => ["refused", subject]),
    ["worktree", worktree && `${worktree.path} (branch ${worktree.branch})`],
    ["hook", run.hookError],
    ["notice", delivery && [delivery.state, delivery.error].filter(Boolean).join(": ")],
  ];
  return details.flatMap(([label, value]) => (value ? [[label, String(value)]] : []));
}
