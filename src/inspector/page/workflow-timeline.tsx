import { useState } from "preact/hooks";
import { eventLabel, transitionsOf } from "../../../actors/observe/chart.js";
import type { WorkflowEntry } from "../../../actors/workflow/api.js";
import { revealed } from "../../../machines/session/question-parts.js";
import { describeValue, leavesOf } from "../../../machines/state-value.js";
import { formatDuration } from "../../../machines/values.js";
import type { Moment } from "./charts.js";
import type { Chart } from "./drawing.js";
import { Badge, calendarTime, clockTime, Empty, moveIn, reveal } from "./parts.js";

const PAGE = 60;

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

interface Props {
  /** Oldest first. */
  entries: WorkflowEntry[];
  pinned: WorkflowEntry | undefined;
  pin(entry: WorkflowEntry | undefined): void;
}

/** A run's history, newest first. Choosing an entry shows the chart as it was then. */
export function RunTimeline({ entries, pinned, pin }: Props) {
  const [length, setLength] = useState(PAGE);
  const newestFirst = entries.toReversed();
  const index = newestFirst.findIndex(({ seq }) => seq === pinned?.seq);
  const shown = Math.max(length, index + 2);
  const onKeyDown = (event: KeyboardEvent) => {
    const next = moveIn(newestFirst, index, event);
    if (next || event.key === "Escape") pin(next);
  };
  if (entries.length === 0) return <Empty>No transition is recorded.</Empty>;
  return (
    <div class="scroll">
      <div
        class="timeline"
        role="listbox"
        aria-label="Transitions, newest first"
        tabIndex={0}
        aria-activedescendant={pinned && `step-${pinned.seq}`}
        onKeyDown={onKeyDown}
      >
        {newestFirst.slice(0, shown).map((entry, at) => (
          <Entry key={entry.seq} entry={entry} isPinned={at === index} pin={pin} />
        ))}
      </div>
      {shown < entries.length && (
        <button type="button" class="more" onClick={() => setLength(shown + PAGE)}>
          Show earlier transitions
        </button>
      )}
    </div>
  );
}

function Entry({ entry, isPinned, pin }: { entry: WorkflowEntry; isPinned: boolean } & Pick<Props, "pin">) {
  const { seq, at, event, state, value, ended = [], error } = entry;
  const failure = ended.find(({ ending }) => ending === "failed")?.message ?? (state !== "stopping" && error?.message);
  const endings = ended.map(({ id, ending, duration }) => `${id} ${ending} after ${formatDuration(duration)}`);
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: the list takes the keys
    // biome-ignore lint/a11y/useFocusableInteractive: the list holds the focus
    <div
      id={`step-${seq}`}
      class={`step moved ${failure ? "failure" : ""}`}
      role="option"
      aria-selected={isPinned}
      ref={isPinned ? reveal : undefined}
      onClick={() => pin(isPinned ? undefined : entry)}
    >
      {event ? (
        <span class={`event ${event.startsWith("xstate.after") ? "timer" : ""}`}>{eventWords(entry)}</span>
      ) : (
        <Badge condition={failure ? "attention" : "ended"}>{state}</Badge>
      )}
      <span class="effect">{`${event ? "→" : "in"} ${describeValue(value)}`}</span>
      {failure && <span class="cause">{revealed(failure)}</span>}
      <span class="origin">
        {endings.join(", ")}
        <time title={calendarTime(at)}>{clockTime(at)}</time>
      </span>
    </div>
  );
}
