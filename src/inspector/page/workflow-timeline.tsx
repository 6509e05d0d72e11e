import type { ComponentChildren } from "preact";
import { eventLabel, transitionsOf } from "../../../actors/observe/chart.js";
import type { WorkflowEntry } from "../../../actors/workflow/api.js";
import { revealed } from "../../../machines/session/question-parts.js";
import { describeValue, leavesOf } from "../../../machines/state-value.js";
import { formatDuration } from "../../../machines/values.js";
import type { Moment } from "./charts.js";
import type { Chart } from "./drawing.js";
import { Badge, Empty } from "./parts.js";
import { type Pinning, StepList } from "./step-list.js";

type Position = Pick<WorkflowEntry, "seq" | "value" | "event">;

export const eventWords = ({ event = "" }: Pick<WorkflowEntry, "event">) =>
  event === "xstate.init" ? "started" : eventLabel(event);

/** The history has events and states, so a transition is marked only where those leave no doubt about it. */
export function momentOf({ root }: Chart, { seq, value, event = "" }: Position, entries: WorkflowEntry[]): Moment {
  const isActiveIn = (value: Position["value"] | undefined) => (id: string) =>
    value !== undefined && leavesOf(value).some((leaf) => `${root.id}.${leaf}.`.startsWith(`${id}.`));
  const wasActive = isActiveIn(entries.find((entry) => entry.seq === seq - 1)?.value);
  const possible = transitionsOf(root).filter((one) => event && one.event === event && wasActive(one.source));
  const isSure = possible.length === 1 && !possible[0]?.guard;
  const fitting = isSure ? possible : possible.filter(({ targets }) => targets.some(isActiveIn(value)));
  const transitions = fitting.length === 1 ? fitting.map(({ id }) => id) : [];
  return { machine: root.id, event, value, transitions, seq, count: 1 };
}

/** A run's history, which is given oldest first. Choosing an entry shows the chart as it was then. */
export function RunTimeline({ entries, ...pinning }: { entries: WorkflowEntry[] } & Pinning<WorkflowEntry>) {
  if (entries.length === 0) return <Empty>No transition is recorded.</Empty>;
  return <StepList {...{ ...pinning, draw, originOf }} newestFirst={entries.toReversed()} idOf={({ seq }) => seq} />;
}

const originOf = ({ ended = [] }: WorkflowEntry) =>
  ended.map(({ id, ending, duration }) => `${id} ${ending} after ${formatDuration(duration)}`).join(", ");

function draw(entry: WorkflowEntry): [string, ComponentChildren] {
  const { event, state, value, ended = [], error } = entry;
  const failure = ended.find(({ ending }) => ending === "failed")?.message ?? (state !== "stopping" && error?.message);
  const content = (
    <>
      {event ? (
        <span class={`event ${event.startsWith("xstate.after") ? "timer" : ""}`}>{eventWords(entry)}</span>
      ) : (
        <Badge condition={failure ? "attention" : "ended"}>{state}</Badge>
      )}
      <span class="effect">{`${event ? "→" : "in"} ${describeValue(value)}`}</span>
      {failure && <span class="cause">{revealed(failure)}</span>}
    </>
  );
  return [`moved ${failure ? "failure" : ""}`, content];
}
