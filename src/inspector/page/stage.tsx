import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { ActorView, Step } from "../../../actors/observe/api.js";
import { leavesOf } from "../../../machines/state-value.js";
import { Board, Ignores, WithPanels } from "./board.js";
import { clockTime, countdown, Empty, Tabs } from "./parts.js";
import { Timeline } from "./timeline.js";

interface Props {
  actors: ActorView[];
  /** Oldest first. */
  steps: Step[];
  /** The path of the actor to show first. */
  first?: string;
  /** Missing in a trace, where no time passes. */
  now?: number;
  /** What is said when there is no actor. */
  absence?: string | undefined;
  labelOf(path: string): string;
  transcript?: ComponentChildren;
}

/** The innermost state, but for a supervised child, whose `fresh` and `stable` say less than `running`. */
const wordFor = (step: Step | undefined) =>
  leavesOf(step?.value)
    .at(-1)
    ?.split(".")
    .at(step?.machine === "child" ? 0 : -1);

/** Some actors' charts and their timeline, now or at a chosen moment. */
export function Stage({ actors, steps, first, now, absence = "It has no actor.", labelOf, transcript }: Props) {
  const [path, setPath] = useState(first);
  const [pinned, setPinned] = useState<Step>();
  const pin = (step: Step | undefined) => {
    setPinned(step);
    if (step) setPath(step.path);
  };
  const stepOf = ({ path, last }: Pick<ActorView, "path" | "last">) => {
    if (pinned?.path === path) return pinned;
    const until = pinned?.seq ?? Number.POSITIVE_INFINITY;
    const streamed = steps.findLast((step) => step.path === path && step.id <= until);
    return last.id <= until && last.seq > (streamed?.seq ?? 0) ? last : streamed;
  };
  const isGuest = pinned && !actors.some((actor) => actor.path === pinned.path);
  const guest = isGuest ? [{ path: pinned.path, label: labelOf(pinned.path), last: pinned, deadlines: [] }] : [];
  const all = [...actors, ...guest];
  const actor = all.find((each) => each.path === path) ?? all[0];
  const moment = actor && stepOf(actor);
  const [deadline] = !pinned && actor?.last.seq === moment?.seq ? (actor?.deadlines ?? []) : [];
  const tabs = all.map((each) => ({
    id: each.path,
    label: (
      <>
        {each.label} <small>{wordFor(stepOf(each))}</small>
      </>
    ),
  }));

  return (
    <WithPanels
      panels={{
        Timeline: <Timeline {...{ steps, pinned, pin, labelOf }} />,
        Transcript: transcript,
        Ignored: <Ignores moment={moment} />,
      }}
    >
      {tabs.length > 0 && <Tabs name="Actors" tabs={tabs} chosen={actor?.path} choose={setPath} />}
      {pinned && (
        <p class="past">
          As it was at {clockTime(pinned.at)}
          <button type="button" onClick={() => pin(undefined)}>
            {now === undefined ? "Go to the end" : "Back to live"}
          </button>
        </p>
      )}
      {moment ? (
        <Board moment={moment}>
          {deadline && now !== undefined && (
            <span class="event timer">
              {deadline.name} in {countdown(deadline.at, now)}
            </span>
          )}
        </Board>
      ) : (
        <Empty>{actor ? "Nothing is recorded of it from that time." : absence}</Empty>
      )}
    </WithPanels>
  );
}
