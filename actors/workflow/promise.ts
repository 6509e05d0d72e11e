import { type AnyActorLogic, createActor } from "xstate";
import { storedCopy } from "../../machines/workflow/storable.js";
import { logicOf } from "../../machines/workflow/undurable.js";
import type { StepWork } from "./step.js";
import { callUserCode } from "./user-code.js";

/** Runs the user's own `fromPromise`, whose `self.id` is the step's key. After a restart it runs again. */
export function performPromise({ scope, services, machine, step, key, signal }: StepWork): Promise<unknown> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    services.standIns?.beforePromise(key);
    const logic = (machine && logicOf(machine, step.src)) as AnyActorLogic;
    const actor = createActor(logic, { id: key, input: storedCopy(step.input, "The input") });
    const stop = () => {
      actor.stop();
      reject(signal.reason);
    };
    const withdraw = scope.defer(stop);
    signal.addEventListener("abort", stop);
    const end = (settle: (result: unknown) => void, result: unknown) => {
      withdraw();
      settle(result);
    };
    actor.subscribe({
      complete: () => end(actor.getSnapshot().status === "done" ? resolve : reject, actor.getSnapshot().output),
      error: (error) => end(reject, error),
    });
    callUserCode(() => actor.start());
  });
}
