import { useMemo, useState } from "preact/hooks";
import type { Step } from "../../../actors/observe/api.js";
import { EventName } from "./board.js";
import { effectOf } from "./charts.js";
import { Badge, calendarTime, clockTime, conditionOfOutcome, Empty, moveIn, reveal } from "./parts.js";

const PAGE = 60;

interface Props {
  steps: Step[];
  pinned: Step | undefined;
  pin(step: Step | undefined): void;
  labelOf(path: string): string;
}

const outcomeOf = ({ outcome }: Step) => [outcome?.kind, outcome?.reason].filter(Boolean).join(": ");
const isFailure = ({ outcome }: Step) => !!outcome && conditionOfOutcome(outcome.kind) === "attention";

/** Newest first. It holds still while a moment is chosen. */
export function Timeline({ steps, pinned, pin, labelOf }: Props) {
  const [length, setLength] = useState(PAGE);
  const [search, setSearch] = useState("");
  const all = useMemo(() => steps.toReversed(), [pinned ? undefined : steps]);
  const newestFirst = useMemo(() => {
    const wanted = search.trim().toLowerCase();
    const wordsOf = (step: Step) => `${step.event} ${effectOf(step).words} ${outcomeOf(step)} ${labelOf(step.path)}`;
    return wanted ? all.filter((step) => wordsOf(step).toLowerCase().includes(wanted)) : all;
  }, [all, search]);
  const failures = newestFirst.filter(isFailure);
  const index = newestFirst.findIndex(({ id }) => id === pinned?.id);
  const shown = Math.max(length, index + 2);
  const onKeyDown = (event: KeyboardEvent) => {
    const next = moveIn(newestFirst, index, event);
    if (next || event.key === "Escape") pin(next);
  };
  const labels = newestFirst.slice(0, shown).map(({ path }) => labelOf(path));
  const rows = useMemo(
    () =>
      newestFirst.slice(0, shown).map((step, index) => {
        const { kind, words } = effectOf(step);
        const isPinned = step.id === pinned?.id;
        return (
          // biome-ignore lint/a11y/useKeyWithClickEvents: the list takes the keys
          // biome-ignore lint/a11y/useFocusableInteractive: the list holds the focus
          <div
            key={step.id}
            id={`step-${step.id}`}
            class={`step ${kind} ${isFailure(step) ? "failure" : ""}`}
            role="option"
            aria-selected={isPinned}
            ref={isPinned ? reveal : undefined}
            onClick={() => pin(isPinned ? undefined : step)}
          >
            <EventName {...step} />
            <span class="effect">{words}</span>
            {step.outcome && <Badge condition={conditionOfOutcome(step.outcome.kind)}>{outcomeOf(step)}</Badge>}
            <span class="origin">
              {labels[index]}
              <time title={calendarTime(step.at)}>{clockTime(step.at)}</time>
            </span>
          </div>
        );
      }),
    [newestFirst, labels.join(), pinned],
  );
  if (all.length === 0) return <Empty>No transition is recorded.</Empty>;
  const nextFailure = newestFirst.slice(index + 1).find(isFailure) ?? failures[0];
  return (
    <>
      <div class="filters">
        <input
          type="search"
          aria-label="Search transitions"
          placeholder="Search"
          value={search}
          onInput={({ currentTarget }) => setSearch(currentTarget.value)}
          onKeyDown={({ key }) => key === "Enter" && pin(newestFirst[index + 1] ?? newestFirst[0])}
        />
        <button type="button" disabled={!nextFailure} onClick={() => pin(nextFailure)}>
          Next failure <span class={`count ${nextFailure ? "attention" : ""}`}>{failures.length}</span>
        </button>
      </div>
      <div class="scroll">
        {rows.length === 0 && <Empty>No transition has those words.</Empty>}
        <div
          class="timeline"
          role="listbox"
          aria-label="Transitions, newest first"
          tabIndex={0}
          aria-activedescendant={pinned && `step-${pinned.id}`}
          onKeyDown={onKeyDown}
        >
          {rows}
        </div>
        {shown < newestFirst.length && (
          <button type="button" class="more" onClick={() => setLength(shown + PAGE)}>
            Show earlier transitions
          </button>
        )}
      </div>
    </>
  );
}

/** Names an actor by its path beneath `base`, with sessions by name. */
export function labelIn(base: string, path: string, names: Record<string, string>): string {
  if (path === base) return "supervision";
  const own = base.split("/");
  const parts = path.split("/");
  const beneath = parts.slice(parts[own.length - 1] === own.at(-1) ? own.length : 1);
  const named = beneath.map((part) =>
    Object.hasOwn(names, part)
      ? names[part]
      : part.replace(/:?([0-9a-f]{8})-[0-9a-f-]{27}$/, (all, id) => (all === part ? id : "")),
  );
  return (beneath.length > 2 ? named.slice(1) : named).join(" / ");
}
