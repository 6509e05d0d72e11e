import type { z } from "zod";
import type { CallTool } from "../delegation/tools.js";
import type { AgentAnswer } from "./answer.js";
import type { ContentBlock, GivenFile, Output, PermissionRequest } from "./content.js";
import type { Form } from "./form.js";

export interface HistoryEntry {
  prompt: string;
  reply: string;
}

export interface InProcessTurn {
  /** The prompt's text. `content` has every block. */
  prompt: string;
  content: ContentBlock[];
  history: readonly HistoryEntry[];
  signal: AbortSignal;
  /** Asks for permission under the session's access level. */
  ask(request: string | z.input<typeof PermissionRequest>): Promise<boolean>;
  /** Asks for permission or for a form's values, and resolves to the whole answer, with its option or reason. */
  question(request: z.input<typeof PermissionRequest> | z.input<typeof Form>): Promise<AgentAnswer>;
  /** Calls one of the tools of a session that has `delegate`. Missing for any other. */
  delegate?: CallTool | undefined;
  session: string;
  conversation: string;
  cwd: string;
  model: string | undefined;
  options: Record<string, string>;
}

/** A host's own model loop. A yielded string is text. */
export type InProcessRun = (turn: InProcessTurn) => AsyncIterable<string | z.input<typeof Output> | GivenFile>;
