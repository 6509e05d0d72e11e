import type { WorkflowEntry, WorkflowRun } from "../../actors/workflow/api.js";
import { literal } from "../../machines/chat/split.js";
import { noticeOf } from "../../machines/workflow/notice.js";
import { hasEnded } from "../../machines/workflow/records.js";
import { call, route, withQuery } from "../cli/client.js";
import { whenBack } from "../cli/send/reconnect.js";
import { LONGEST_WAIT } from "../server/limits.js";

/** Tells, in Markdown, where a run asks a question and how it ends, until `signal` aborts. */
export async function followWorkflowRun(id: string, tell: (text: string) => void, signal: AbortSignal): Promise<void> {
  const path = route`/v1/workflow-runs/${id}`;
  const told = new Set<string>();
  for (;;) {
    const run = await whenBack(() => call<WorkflowRun>("GET", path));
    if (signal.aborted) return;
    const questions = run.state === "running" ? run.steps.filter(({ kind }) => kind === "question") : [];
    const news = [
      ...questions.map(
        ({ session }) => `❓ ${literal(id)} asks a question. ${literal(`/use ${session}`, 200)} shows it.`,
      ),
      noticeOf({ ...run, countsFrom: run.startedAt, starter: { kind: "chat" } }, run.updatedAt, 0),
    ];
    for (const text of news) if (text && told.size < told.add(text).size) tell(text);
    if (hasEnded(run)) return;
    const next = withQuery(`${path}/history`, { after: run.seq, wait: LONGEST_WAIT });
    await whenBack(() => call<WorkflowEntry[]>("GET", next));
  }
}
