import { machines } from "holdfast/machines";
import { chartModel } from "holdfast/testing";

export default chartModel(machines.poolReview, { events: { changed: [{}], needed: [{}], close: [{}] } });
