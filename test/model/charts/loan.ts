import { machines } from "holdfast/machines";
import { chartModel } from "holdfast/testing";

export default chartModel(machines.loan, {
  inputs: [{ startDeadline: 60_000, poolDeadline: 600_000 }],
  events: {
    placed: [{}],
    starved: [{}],
    claim: [{}],
    rest: [{ hasBackgroundWork: true }, { hasBackgroundWork: false }],
    release: [{}],
    move: [{}],
    discard: [{ isAlone: true }, { isAlone: false }],
  },
  outputs: { hasBackgroundWork: [true, false] },
});
