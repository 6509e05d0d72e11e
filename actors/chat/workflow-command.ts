import { findName } from "../../machines/chat/routing.js";
import { codeBlock, literal } from "../../machines/chat/split.js";
import { HoldfastError } from "../../machines/errors.js";
import type { Caller } from "../../machines/session/caller.js";
import { describeValue } from "../../machines/state-value.js";
import type { Starter } from "../../machines/workflow/records.js";
import type { HostedWorkflows, WorkflowRun, WorkflowSummary } from "../workflow/api.js";

const MOST_LISTED = 10;
/** The latest runs, among which those within reach are looked for. */
const MOST_SEARCHED = 50;

/** What whoever typed the command may do with workflows. */
export interface WorkflowReach {
  workflows: HostedWorkflows;
  caller: Caller;
  /** Of the workflows that they may start. */
  names: string[];
  includes(run: WorkflowRun): boolean;
  /** Where a new run works. A command that can be repeated after a crash gives it an id. */
  place(workflow: string): Promise<{ cwd: string | undefined; id?: string; starter?: Starter }>;
  /** Hears of a run that has been started or retried, for a client that follows it by itself. */
  onStart?(id: string): void;
}

const describeRun = ({ id, state, value }: WorkflowSummary) =>
  `${literal(id)} is ${state}${state === "done" || state === "cancelled" ? "" : ` in ${literal(describeValue(value), 300)}`}`;

const VERBS: Record<string, (reach: WorkflowReach, run: WorkflowRun) => Promise<WorkflowRun>> = {
  status: async (_, run) => run,
  cancel: ({ workflows }, { id }) => workflows.cancel(id),
  async retry({ workflows, caller, onStart }, { id }) {
    const run = await workflows.retry(id, caller);
    onStart?.(id);
    return run;
  },
};

/** `workflow`, `workflow NAME TASK`, and `workflow status|cancel|retry ID`. Answers in Markdown. */
export async function workflowCommand(reach: WorkflowReach, text: string, prefix: string): Promise<string> {
  const [, word = "", rest = ""] = /^(\S*)\s*(.*)$/s.exec(text) ?? [];
  const name = findName(word, reach.names);
  if (name) return start(reach, name, rest);
  const verb = Object.hasOwn(VERBS, word.toLowerCase()) ? VERBS[word.toLowerCase()] : undefined;
  if (!verb)
    return [word && `There is no workflow ${literal(word)} here.`, await overview(reach, prefix)].join("\n\n").trim();
  const found = await runWithin(reach, rest);
  if (!found)
    return `${rest ? `There is no run ${literal(rest)} here` : "Add a run's id"}. \`${prefix}workflow\` lists them.`;
  const run = await verb(reach, found);
  return [`${describeRun(run)}.`, run.error && codeBlock(run.error.message)].filter(Boolean).join("\n\n");
}

/** Only a task can be given: other fields of an input could name directories, commands or agents. */
async function start({ workflows, caller, place, onStart }: WorkflowReach, name: string, task: string) {
  const { starter, ...where } = await place(name);
  const { id, cwd } = await workflows.start(name, { ...where, input: task ? { task } : {} }, caller, starter);
  onStart?.(id);
  return `Started ${literal(id)} in ${literal(cwd, 1000)}. Its questions and its result come here.`;
}

async function runWithin({ workflows, includes }: WorkflowReach, id: string) {
  const run = await workflows.status(id).catch((error) => {
    if (error instanceof HoldfastError && error.code === "not_found") return undefined;
    throw error;
  });
  return run && includes(run) ? run : undefined;
}

async function overview(reach: WorkflowReach, prefix: string) {
  const { names, workflows } = reach;
  if (names.length === 0) return "No workflow can be started from here.";
  const lines: string[] = [];
  for (const { id } of await workflows.list({ limit: MOST_SEARCHED })) {
    const run = await runWithin(reach, id);
    if (run && lines.push(`- ${describeRun(run)}`) === MOST_LISTED) break;
  }
  const verbs = `\`${prefix}workflow status ID\`, \`cancel ID\` and \`retry ID\` act on a run.`;
  return [
    `\`${prefix}workflow NAME TASK\` starts one of ${names.map((name) => literal(name)).join(", ")}.`,
    ...(lines.length > 0 ? [lines.join("\n"), verbs] : []),
  ].join("\n\n");
}
