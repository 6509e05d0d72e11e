import { machines } from "holdfast/machines";
import { chartModel } from "holdfast/testing";

export default chartModel(machines.inbox, {
  events: { changed: [{}], close: [{}] },
  outputs: { handOver: ["passed", "empty", "busy", "held", "failed"] },
});
