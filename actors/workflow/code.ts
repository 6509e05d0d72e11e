import type { AnyStateMachine } from "xstate";
import type { z } from "zod";
import { misfitOf, withLoopLimit } from "../../machines/workflow/chart.js";
import type { WorkflowDefinition } from "../../machines/workflow/options.js";
import type { StoredRun } from "../../machines/workflow/records.js";
import { recoverSchemas } from "../../machines/workflow/schema.js";
import { definitionOf, type WorkflowsDependencies } from "./services.js";
import { callUserCode, errorFrom } from "./user-code.js";

/** The code that a stored run goes on with. */
export interface RunCode {
  definition: WorkflowDefinition;
  machine: AnyStateMachine;
  /** By the serials of open steps. */
  schemas: Map<number, z.ZodType>;
}

/** The workflow as it is configured now, or why the run cannot go on with that. */
export function codeFor(dependencies: WorkflowsDependencies, { run, steps }: StoredRun): RunCode | { misfit: string } {
  const definition = definitionOf(dependencies, run.workflow);
  if (!definition?.machine) return { misfit: `there is no workflow named ${run.workflow} any more` };
  const machine = withLoopLimit(definition.machine);
  // A chart that has reached its end needs no code.
  if (run.ending === "done") return { definition, machine, schemas: new Map() };
  const open = steps.filter(({ isAbandoned }) => !isAbandoned);
  const misfit = misfitOf(machine, run.position, open);
  if (misfit) return { misfit };
  const withSchema = open.filter(({ origin, result }) => origin !== undefined && !result);
  try {
    const schemas = withSchema.length > 0 ? callUserCode(() => recoverSchemas(machine, run, withSchema)) : new Map();
    const lost = withSchema.find(({ serial }) => !schemas.has(serial));
    return lost ? { misfit: `the step ${lost.id} is no longer given a schema` } : { definition, machine, schemas };
  } catch (error) {
    return { misfit: errorFrom(error, "while it was restored").message };
  }
}
