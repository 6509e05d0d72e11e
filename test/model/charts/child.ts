import { machines } from "holdfast/machines";
import { chartModel } from "holdfast/testing";

const backoff = { initial: 100, max: 1000, jitter: 0, stable: 30_000, budget: 1 };
const restarts = ["permanent", "transient", "temporary"] as const;
const policy = { backoff, startDeadline: 60_000, stopDeadline: 5000 };
const message = "It broke.";

export default chartModel(machines.child, {
  inputs: [
    ...restarts.map((restart) => ({ restart, ...policy })),
    { restart: "permanent", isDependent: true, ...policy },
  ],
  events: {
    started: [{}],
    finished: [{}],
    failed: [
      { fault: { message } },
      { fault: { message, final: true } },
      { fault: { message, routine: true, retryAfter: 7 } },
    ],
    stop: [{}],
    revive: [{}],
  },
  situation: ({ policy, failures, fault }) => [policy.restart, policy.isDependent, Math.min(failures, 2), fault],
});
