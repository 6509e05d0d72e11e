import { machines } from "holdfast/machines";
import { chartModel } from "holdfast/testing";

export default chartModel(machines.bandRoom, {
  // The chart passes a message on without looking into it.
  events: { pushed: [{ message: {} as never }], nudge: [{}], lost: [{}], removed: [{}], close: [{}] },
  outputs: { drain: [{ kind: "drained" }, { kind: "gone" }, { kind: "failed" }, { kind: "failed", retryAfter: 9000 }] },
  situation: ({ failures, wait }) => [Math.min(failures, 2), wait === 9000],
});
