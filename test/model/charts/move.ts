import { machines } from "holdfast/machines";
import { chartModel } from "holdfast/testing";

const from = { home: "a", cwd: "/srv" };
const to = { ...from, home: "b" };
const plan = { id: "1", name: "s", from, to, isUp: true, force: false, handOverDeadline: 40, arrivalDeadline: 60 };

export default chartModel(machines.move, {
  inputs: [plan, { ...plan, force: true }, { ...plan, isUp: false }, { ...plan, to: from }],
  outputs: { isHomeUp: [true, false], hasArrived: [true, false], findConversation: ["kept"] },
  situation: ({ plan }) => JSON.stringify(plan),
});
