import { machines } from "holdfast/machines";
import { chartModel } from "holdfast/testing";

const nothing = { hasWork: false, hasResults: false, isParentFree: false };

export default chartModel(machines.delegation, {
  inputs: ([undefined, "closing", "stopping", "reading"] as const).map((unfinished) => ({ ...nothing, unfinished })),
  events: {
    changed: [
      nothing,
      { ...nothing, hasWork: true, isParentFree: true },
      { ...nothing, hasResults: true },
      { ...nothing, hasResults: true, isParentFree: true },
    ],
    cancel: [{}],
    "parent.closed": [{}],
    close: [{}],
  },
});
