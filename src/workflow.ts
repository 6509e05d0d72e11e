export type * from "../actors/workflow/api.js";
export type {
  CommandInput,
  CommandOutput,
  PromptInput,
  PromptOutput,
  QuestionInput,
  QuestionOutput,
  StepError,
} from "../machines/workflow/steps.js";
export { steps } from "../machines/workflow/steps.js";
