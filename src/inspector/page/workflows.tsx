import { useState } from "preact/hooks";
import type { WorkflowSummary } from "../../../actors/workflow/api.js";
import { describeValue } from "../../../machines/state-value.js";
import type { RunAction } from "./action.js";
import { post, route } from "./client.js";
import { Control } from "./control.js";
import { linkTo, useLoad } from "./hooks.js";
import { ageOf, Badge, calendarTime, Empty, Icon, Name, Problem, Sentence } from "./parts.js";

const PAGE = 50;
/** Of each state, on the first screen. */
const GLANCE = 5;

const CONDITIONS = {
  running: "busy",
  parked: "attention",
  stopping: "held",
  done: "resting",
  failed: "attention",
  cancelled: "ended",
} as const;

export const RunBadge = ({ state }: Pick<WorkflowSummary, "state">) => (
  <Badge condition={CONDITIONS[state]}>{state}</Badge>
);

export function RunControls({ id, state, run }: Pick<WorkflowSummary, "id" | "state"> & { run: RunAction }) {
  const verb = state === "failed" ? "retry" : state === "running" || state === "parked" ? "cancel" : undefined;
  if (!verb) return null;
  return (
    <Control
      target={`${verb} ${id}`}
      title={verb === "retry" ? "Go on from where it failed." : "Stop its steps, and close its sessions."}
      onPress={() => run(() => post(route`/v1/workflow-runs/${id}/${verb}`))}
    >
      <Icon name={verb === "retry" ? "restart" : "cancel"} /> {verb === "retry" ? "Retry" : "Cancel"}
    </Control>
  );
}

function RunRow({ id, workflow, state, value, error, updatedAt }: WorkflowSummary) {
  return (
    <article class={`session ${CONDITIONS[state]}`} aria-label={id}>
      <a class="title" href={linkTo("workflows", id)}>
        <span class="lamp" />
        <Name name={id} />
        <RunBadge state={state} />
        <span class="facts">{`${workflow} · ${describeValue(value)}`}</span>
        <small title={calendarTime(updatedAt)}>{ageOf(updatedAt, Date.now())}</small>
      </a>
      {error && <Sentence text={error.message} />}
    </article>
  );
}

/** Every run, newest first. */
export function Workflows() {
  const [after, setAfter] = useState<string>();
  const [state, setState] = useState("");
  const query = [route`limit=${PAGE}`, after && route`after=${after}`, state && route`state=${state}`];
  const { data, error } = useLoad<WorkflowSummary[]>(`/v1/workflow-runs?${query.filter(Boolean).join("&")}`, 1000);
  return (
    <main class="sheet">
      <div class="filters">
        <select
          aria-label="State"
          value={state}
          onChange={({ currentTarget }) => [setState(currentTarget.value), setAfter(undefined)]}
        >
          <option value="">All runs</option>
          {Object.keys(CONDITIONS).map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </div>
      <Problem error={error} />
      <section class="group" aria-label="Runs">
        {data?.map((run) => (
          <RunRow key={run.id} {...run} />
        ))}
      </section>
      {data?.length === 0 && !after && (
        <Empty>
          There is no {state} run. <code>holdfast workflow run</code> starts one.
        </Empty>
      )}
      {(after || data?.length === PAGE) && (
        <button type="button" onClick={() => setAfter(data?.[PAGE - 1]?.id)}>
          {data?.length === PAGE ? "Earlier runs" : "Latest runs"}
        </button>
      )}
    </main>
  );
}

const useLatest = (state: WorkflowSummary["state"]) =>
  useLoad<WorkflowSummary[]>(route`/v1/workflow-runs?state=${state}&limit=${GLANCE + 1}`, 3000).data ?? [];

/** For the first screen: the latest runs that have failed or not ended. */
export function OpenRuns() {
  const lists = [useLatest("parked"), useLatest("failed"), useLatest("running"), useLatest("stopping")];
  // The lists are read apart, so a run that has just moved can be in two.
  const latestFirst = lists.flat().toSorted((a, b) => b.seq - a.seq);
  const runs = lists
    .flatMap((list) => list.slice(0, GLANCE))
    .filter((run) => latestFirst.find(({ id }) => id === run.id) === run);
  if (runs.length === 0) return null;
  return (
    <section class="group" aria-label="Workflows">
      <h2>Workflows</h2>
      {runs.map((run) => (
        <RunRow key={run.id} {...run} />
      ))}
      {lists.some(({ length }) => length > GLANCE) && (
        <a class="button" href={linkTo("workflows")}>
          All runs
        </a>
      )}
    </section>
  );
}
