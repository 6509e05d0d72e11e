import type { AnyStateMachine } from "xstate";
import {
  type CommandOutput,
  kindOf,
  type PromptOutput,
  type QuestionOutput,
  type StepError,
} from "../../../machines/workflow/steps.js";
import { logicOf } from "../../../machines/workflow/undurable.js";

const errors = (...kinds: StepError["kind"][]): StepError[] => kinds.map((kind) => ({ kind, message: "It failed." }));

const SAMPLES = {
  prompt: {
    output: { kind: "completed", text: "Done.", answer: "Done.", session: "run.session" } satisfies PromptOutput,
    errors: errors("failed", "cancelled", "interrupted", "timed_out"),
  },
  command: {
    output: { output: "" } satisfies CommandOutput,
    errors: [
      { kind: "failed", reason: "exit", message: "The command exited with 1.", exit: 1, output: "" },
      ...errors("interrupted", "timed_out"),
    ] satisfies StepError[],
  },
  question: { output: { values: {} } satisfies QuestionOutput, errors: errors("denied", "cancelled") },
  promise: undefined,
};

/** How a built-in step of a workflow can end. Nothing for any other actor. */
export function samplesOfStep(machine: AnyStateMachine, src: string) {
  const logic = logicOf(machine, src);
  const kind = logic && kindOf(logic);
  return kind && SAMPLES[kind];
}
