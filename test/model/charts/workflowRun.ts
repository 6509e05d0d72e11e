import { machines } from "holdfast/machines";
import { chartModel } from "holdfast/testing";

const input = { misfit: undefined, verdict: undefined };

export default chartModel(machines.workflowRun, {
  inputs: [input, { ...input, misfit: "it is gone" }, { ...input, verdict: { ending: "cancelled" } }],
  events: {
    finish: [{ verdict: { ending: "done" } }],
    moved: [{ isResting: true }, { isResting: false }],
    cancel: [{}],
    configure: [{ misfit: undefined }, { misfit: "it is gone" }],
    close: [{}],
  },
});
