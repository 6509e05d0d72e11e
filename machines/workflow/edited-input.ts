import type { AnyStateMachine, StateValue } from "xstate";
import { activeStates, misfitOf } from "./chart.js";
import type { RunRecord, StepRecord, StoredRun } from "./records.js";
import { isSchema } from "./steps.js";
import { fromStored, storedCopy } from "./storable.js";

const invokeOf = (machine: AnyStateMachine, value: StateValue, { id }: Pick<StepRecord, "id">) =>
  activeStates(machine.root, value)
    .flatMap(({ invoke }) => invoke)
    .find((invoke) => invoke.id === id);

/** Nothing for a spawned step, or for an input that is a plain value. */
export function inputCodeOf(machine: AnyStateMachine, value: StateValue, step: Pick<StepRecord, "id">) {
  const input = invokeOf(machine, value, step)?.input;
  return typeof input === "function" ? String(input) : undefined;
}

/** The event that started a step is not kept, so an input that reads it cannot be made again. */
const NO_EVENT = new Proxy(
  {},
  {
    get() {
      throw new Error("The event is gone.");
    },
  },
);

/** An unchanged function is not called again: another branch may have changed the context since. */
function editedInput(machine: AnyStateMachine, { position }: RunRecord, step: StepRecord) {
  const invoke = invokeOf(machine, position.value, step);
  const inputCode = inputCodeOf(machine, position.value, step);
  if (!invoke || (inputCode !== undefined && inputCode === step.inputCode)) return undefined;
  try {
    const scope = { context: fromStored(position.context), event: NO_EVENT, self: NO_EVENT };
    const given = typeof invoke.input === "function" ? invoke.input(scope as never) : invoke.input;
    const { schema, ...rest } = Object(given);
    const hasSchema = step.kind === "prompt" && isSchema(schema);
    return { input: storedCopy(hasSchema ? rest : given, "The input"), inputCode, hasSchema };
  } catch {
    return undefined;
  }
}

/** A failed run whose unfinished invokes have the inputs that the code gives them now, so that an edit mends them. */
export function withEditedInputs(machine: AnyStateMachine, stored: StoredRun): StoredRun {
  const { run } = stored;
  if (misfitOf(machine, run.position, [])) return stored;
  const origin = run.seq + 1;
  const steps = stored.steps.map((step) => {
    const edited = !step.isAbandoned && step.result?.ending !== "done" && editedInput(machine, run, step);
    if (!edited) return step;
    const { hasSchema, ...input } = edited;
    return { ...step, ...input, origin: hasSchema ? (step.origin ?? origin) : undefined };
  });
  // No transition takes this event, so a schema that was added is read from its invoke.
  const added = steps.some((step) => step.origin === origin) && { from: run.position, event: { type: "xstate.retry" } };
  return { run: { ...run, origins: { ...run.origins, ...(added && { [origin]: added }) } }, steps };
}
