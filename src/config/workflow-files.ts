import { existsSync } from "node:fs";
import { register } from "node:module";
import { pathToFileURL } from "node:url";
import { canonical } from "../../actors/paths.js";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { parse } from "../../machines/values.js";
import { type WorkflowDefinition, WorkflowOptions } from "../../machines/workflow/options.js";
import { isMachine } from "../../machines/workflow/undurable.js";
import type { Options } from "./options.js";
import { READING } from "./workflow-imports.js";

/** Node keeps a module for good, so each reading of the files has addresses of its own. */
let readings = 0;

/** The options with each workflow's `file` read into its `machine`. */
export async function withWorkflowFiles(options: Options): Promise<Options> {
  const entries = Object.entries(options.workflows);
  if (!entries.some(([, { file }]) => file)) return options;
  if (readings++ === 0) register("#dist/src/config/workflow-imports.js", import.meta.url);
  const workflows: Options["workflows"] = {};
  for (const [name, workflow] of entries) workflows[name] = workflow.file ? await read(name, workflow) : workflow;
  return { ...options, workflows };
}

async function read(name: string, { file = "", ...workflow }: WorkflowDefinition): Promise<WorkflowDefinition> {
  const path = canonical(file);
  const invalid = (problem: string) =>
    new HoldfastError("invalid_options", `workflows.${name}.file: ${path} ${problem}`);
  if (!existsSync(path)) throw invalid("does not exist.");
  const module = await import(`${pathToFileURL(path)}?${READING}=${readings}`).catch((error) => {
    throw invalid(`cannot be loaded: ${messageOf(error)}`);
  });
  const machine = module.default ?? module.machine;
  if (!isMachine(machine)) throw invalid("exports no machine. End it with `export default machine`.");
  return parse(WorkflowOptions, { ...workflow, machine }, `workflow in ${path}`, "invalid_options");
}
