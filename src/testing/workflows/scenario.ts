import type { WorkflowEntry, WorkflowOptions, WorkflowRun } from "../../../actors/workflow/api.js";
import type { Form, Values } from "../../../machines/agent/form.js";
import type { Behaviour } from "../agent.js";

/** A prompt, a command or a question, as it reached the outside. */
export interface Reached {
  /** Its step's. */
  key: string;
  /** From 1, among this agent's prompts, or among the commands or the questions. */
  nth: number;
}

export interface ReachedPrompt extends Reached {
  agent: string;
  /** Within the run. */
  session: string;
  prompt: string;
}

export interface ReachedCommand extends Reached {
  command: string;
  args: string[];
  input: unknown;
  cwd: string;
}

export type ReachedQuestion = Reached & Form;

/** A fixed answer, or one for each occasion. A function is used for many histories, so it counts with `nth`. */
export type Scripted<Occasion, Answer> = Answer | ((occasion: Occasion) => Answer);

/** A workflow, and how everything outside it behaves. */
export interface WorkflowScenario {
  workflow: WorkflowOptions;
  input?: unknown;
  /** By name. Text is a reply. Without it, there is one agent, which echoes. */
  agents?: Record<string, Scripted<ReachedPrompt, string | Behaviour>>;
  /** No command is really run. By default each exits with 0, and prints nothing. */
  command?: Scripted<ReachedCommand, { exit?: number; output?: string }>;
  /** `"deny"` declines, and `"ignore"` leaves it open. By default, each field gets its default or its first choice. */
  question?: Scripted<ReachedQuestion, Values | "deny" | "ignore">;
  /** Is asked after the run has moved. An event that it returns is sent to the run. */
  event?(run: WorkflowRun): { type: string; [field: string]: unknown } | undefined;
}

/** What goes wrong in one play of a scenario. */
export interface WorkflowHistory {
  /** The keys of the steps that fail. */
  failing?: string[];
  /** The host dies at this commit, counted from 1, and is started again. */
  crash?: { commit: number; when: "before" | "after" };
}

export interface WorkflowPlay {
  history: WorkflowHistory;
  /** As it ended. */
  run: WorkflowRun;
  entries: WorkflowEntry[];
  prompts: ReachedPrompt[];
  commands: ReachedCommand[];
  questions: ReachedQuestion[];
  commits: number;
  /** The guarantees that were broken, as sentences. */
  faults: string[];
}
