import type { AnyStateMachine } from "xstate";
import type { z } from "zod";
import type { StepRecord } from "../../machines/workflow/records.js";
import type { StepError } from "../../machines/workflow/steps.js";
import type { Scope } from "../supervisor/scope.js";
import type { RunJournal } from "./journal.js";
import type { WorkflowServices } from "./services.js";
import type { RunSessions } from "./sessions.js";

/** What performing a step takes. Performing it again, after a restart, must find what the first time began. */
export interface StepWork {
  scope: Scope;
  services: WorkflowServices;
  journal: RunJournal;
  sessions: RunSessions;
  /** Missing only for a step that is taken up to be cancelled. */
  machine: AnyStateMachine | undefined;
  step: StepRecord;
  key: string;
  schema: z.ZodType | undefined;
  /** Aborts to cancel the step. When only the host stops, the scope closes instead. */
  signal: AbortSignal;
}

/** Carries the error of a built-in step to the chart. */
export class StepFailure extends Error {
  constructor(readonly error: StepError) {
    super(error.message);
  }
}

/** For a step whose turn the next start will settle. */
export const forever = () => new Promise<never>(() => {});
