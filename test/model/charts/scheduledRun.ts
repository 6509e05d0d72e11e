import { machines } from "holdfast/machines";
import { chartModel } from "holdfast/testing";
import type { RunRecord } from "../../../machines/schedule/records.js";

const run: RunRecord = { schedule: "job", id: "first", seq: 1, state: "pending", dueAt: 0 };
const input = {
  ...{ run, hasGate: false, hasPromptHook: false, hasResultHook: false },
  ...{ deadline: 3_600_000, timeLeft: 3_600_000, stopDeadline: 35_000, hookDeadline: 30_000 },
};

export default chartModel(machines.scheduledRun, {
  inputs: [
    input,
    { ...input, hasGate: true },
    { ...input, hasPromptHook: true, hasResultHook: true },
    { ...input, run: { ...run, state: "running" } },
    { ...input, run: { ...run, state: "running", outcome: "timed_out" } },
  ],
  events: { cancel: [{}], wake: [{ countsFrom: 1 }], close: [{}] },
  outputs: {
    findTurn: [{ outcome: "interrupted" }, { turn: "first" }, {}],
    plan: [{ state: "running", turn: "first" }, { outcome: "skipped" }],
    commit: [{}],
    runPromptHook: [{}, { outcome: "skipped" }],
    prepare: [{ sessionId: "worker" }],
    send: [{}],
    awaitTurn: [{ outcome: "completed" }, { outcome: "failed" }],
    runGate: [{}, { outcome: "review" }],
    stop: [{}],
    tidy: [{}],
    runResultHook: [{}],
  },
  situation: ({ run, hasGate, hasPromptHook }) => [run.outcome, hasGate, hasPromptHook],
});
