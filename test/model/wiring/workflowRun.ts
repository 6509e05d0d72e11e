import { expect } from "vitest";
import { createMachine, fromPromise } from "xstate";
import { Secrets } from "../../../actors/secrets.js";
import { Channels } from "../../../actors/session/channels.js";
import { LiveRun } from "../../../actors/workflow/run.js";
import { firstAdvance } from "../../../machines/workflow/advance.js";
import { changeFor, newRun } from "../../../machines/workflow/changes.js";
import { WorkflowOptions } from "../../../machines/workflow/options.js";
import { pendingCalls } from "../stage.js";

/** A waiting run gives up its actor long before its deadline. */
export const allows = ({ name }, snapshot) => name !== "after:deadline" || !snapshot.matches({ running: "waiting" });

/** Closing sessions is tested with sessions. Here the run's last two steps each wait for their move. */
export default function wire({ scope, clock, input, ends }) {
  let starts = 0;
  const src = fromPromise(() => new Promise(() => starts++));
  let rejectAction: (error: Error) => void;
  const entry = () => new Promise((_resolve, reject) => (rejectAction = reject));
  const states = { busy: { entry, invoke: { src }, on: { end: "end" } }, end: { type: "final" } };
  const definition = WorkflowOptions.parse({ machine: createMachine({ initial: "busy", states }) });
  const blank = newRun({ id: "r", workflow: "w", cwd: "/" }, clock.now());
  const first = firstAdvance(definition.machine, undefined, clock.now());
  const { run, put } = changeFor(
    { run: blank, steps: [] },
    { event: { type: "start" } },
    first,
    definition,
    clock.now(),
  );
  const stored = {
    run: { ...blank, ...run, ...(input.verdict && { state: "stopping", ...input.verdict }) },
    steps: put,
  };

  let fits = !input.misfit;
  let storedAs = stored.run.state;
  const entries = new Channels();
  entries.all.subscribe(({ state }) => (storedAs = state));
  const services = {
    ...{ entries, secrets: new Secrets(), options: () => ({ workflows: fits ? { w: definition } : {} }) },
    store: { journal: () => ({ write: async () => {}, close: async () => {} }) },
  };
  const step = pendingCalls();
  class Gated extends LiveRun {}
  for (const name of ["release", "storeEnd"]) Gated.prototype[name] = () => step(name);
  const live = new Gated(scope, services, stored, first);

  return {
    moves: {
      finish: () => (storedAs === "parked" ? rejectAction(new Error("broken")) : live.send({ type: "end" })),
      cancel: () => live.cancel(),
      close: () => live.stop(),
      configure({ misfit }) {
        fits = !misfit;
        return live.reconfigure();
      },
      "done:release": () => step.resolve(),
      "done:storeEnd": () => step.resolve(),
    },
    check({ snapshot }, trail) {
      const reached = (state) => trail.some((move) => move.snapshot.matches(state));
      expect(starts, "its step starts once, and only while it runs").toBe(+reached("running"));
      expect(step.calls.flatMap(({ args }) => args)).toEqual(
        [reached("stopping") && "release", reached("ending") && "storeEnd"].filter(Boolean),
      );
      expect(ends).toEqual(snapshot.matches("closed") ? ["finished"] : []);
      const state = ["running", "parked", "stopping"].find((state) => snapshot.matches(state));
      if (state) expect(storedAs).toBe(state);
    },
  };
}
