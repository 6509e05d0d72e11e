import { machines } from "holdfast/machines";
import { chartModel } from "holdfast/testing";
import { ScheduleOptions } from "../../../machines/schedule/options.js";
import type { RunRecord } from "../../../machines/schedule/records.js";

const now = Date.parse("2030-01-01T00:00Z");
const nextAt = now + 3_600_000;
const standing = { timezone: "UTC", since: now, cursor: now, nextAt, failures: 0 };
const run: RunRecord = { schedule: "job", id: "first", seq: 1, state: "pending", dueAt: now };

const defined = (overlap: "skip" | "queue") => ({
  definition: ScheduleOptions.parse({
    ...{ every: "1h", session: "ops", prompt: "work", notify: { platform: "phone", chat: 1 } },
    ...{ overlap, pauseAfter: 1, deadline: "1000d" },
  }),
  ...{ standing, now, current: undefined, queued: undefined, isCurrentOver: false },
});

export default chartModel(machines.schedule, {
  inputs: [
    defined("skip"),
    defined("queue"),
    { ...defined("skip"), standing: { ...standing, paused: "by_hand" } },
    { ...defined("skip"), current: run },
    {
      ...defined("skip"),
      current: { ...run, state: "running", outcome: "timed_out", sessionId: "ops", turn: "first" },
      isCurrentOver: true,
    },
  ],
  events: {
    due: [
      { missed: [], run, change: { nextAt }, now },
      { missed: [], run: undefined, change: { nextAt: undefined }, now },
    ],
    run: [{ run }],
    wake: [{ now }],
    pause: [{}],
    play: [{ change: { paused: undefined, failures: 0 }, now }],
    cancel: [{}],
    remove: [{}],
    close: [{}],
  },
  outputs: { performRun: [{ outcome: "completed" }, { outcome: "failed" }], notify: [{}] },
  situation: ({ definition, standing, current, queued }) => [
    ...[definition.overlap, standing.paused, standing.nextAt === undefined],
    ...[current?.outcome, queued !== undefined],
  ],
});
