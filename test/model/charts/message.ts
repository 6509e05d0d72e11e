import { machines } from "holdfast/machines";
import { chartModel } from "holdfast/testing";

const steps = ["ready", "answered", "held"];

export default chartModel(machines.message, {
  inputs: [
    { isPartial: true, rerunsLeft: 0, workingEvery: 4000 },
    { isPartial: false, rerunsLeft: 1, workingEvery: undefined },
  ],
  events: {
    ...{ piece: [{}], gathered: [{}], handOver: [{}], obey: [{}], running: [{}], queued: [{}], told: [{}] },
    takenOver: [{}],
    withdraw: [{ why: "stop" }],
    ended: [{ as: "completed" }, { as: "interrupted" }, { as: "cancelled" }],
  },
  outputs: { prepare: steps, submit: steps },
});
