import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Step } from "../../../actors/observe/api.js";
import { EventName } from "./board.js";
import { effectOf } from "./charts.js";
import { Badge, conditionOfOutcome, Empty } from "./parts.js";
import { type Pinning, StepList } from "./step-list.js";

interface Props extends Pinning<Step> {
  steps: Step[];
  labelOf(path: string): string;
}

const outcomeOf = ({ outcome }: Step) => [outcome?.kind, outcome?.reason].filter(Boolean).join(": ");
const isFailure = ({ outcome }: Step) => !!outcome && conditionOfOutcome(outcome.kind) === "attention";

/** Newest first. It holds still while a moment is chosen. */
export function Timeline({ steps, pinned, pin, labelOf }: Props) {
  const [search, setSearch] = useState("");
  const all = useMemo(() => steps.toReversed(), [pinned ? undefined : steps]);
  const newestFirst = useMemo(() => {
    const wanted = search.trim().toLowerCase();
    const wordsOf = (step: Step) => `${step.event} ${effectOf(step).words} ${outcomeOf(step)} ${labelOf(step.path)}`;
    return wanted ? all.filter((step) => wordsOf(step).toLowerCase().includes(wanted)) : all;
  }, [all, search]);
  const failures = newestFirst.filter(isFailure);
  const index = newestFirst.findIndex(({ id }) => id === pinned?.id);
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
      <StepList {...{ newestFirst, pinned, pin, draw }} idOf={({ id }) => id} originOf={({ path }) => labelOf(path)} />
    </>
  );
}

function draw(step: Step): [string, ComponentChildren] {
  const { kind, words } = effectOf(step);
  const content = (
    <>
      <EventName {...step} />
      <span class="effect">{words}</span>
      {step.outcome && <Badge condition={conditionOfOutcome(step.outcome.kind)}>{outcomeOf(step)}</Badge>}
    </>
  );
  return [`${kind} ${isFailure(step) ? "failure" : ""}`, content];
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
