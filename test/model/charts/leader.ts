import { machines } from "holdfast/machines";
import { chartModel } from "holdfast/testing";

export default chartModel(machines.leader, { events: { elected: [{}], deposed: [{}], close: [{}] } });
