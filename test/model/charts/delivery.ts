import { machines } from "holdfast/machines";
import { chartModel } from "holdfast/testing";

export default chartModel(machines.delivery, {
  events: { nudge: [{}], close: [{}] },
  outputs: {
    attempt: [{ kind: "early", wait: 4000 }, ...["done", "held", "failed", "rejected"].map((kind) => ({ kind }))],
  },
});
