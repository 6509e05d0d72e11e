import { machines } from "holdfast/machines";
import { chartModel } from "holdfast/testing";

export default chartModel(machines.question, {
  inputs: [{ deadline: 1000 }],
  events: {
    answer: [{ answer: "allowed" }, { answer: "denied" }, { answer: "withdrawn" }],
    shorten: [{ deadline: 500 }],
  },
});
