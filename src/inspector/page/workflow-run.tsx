import { useEffect, useMemo, useState } from "preact/hooks";
import type { WorkflowEntry, WorkflowRun, WorkflowStep } from "../../../actors/workflow/api.js";
import { revealed } from "../../../machines/session/question-parts.js";
import type { SessionStatus } from "../../../machines/session/status.js";
import { describeValue } from "../../../machines/state-value.js";
import { type RunAction, useAction } from "./action.js";
import { WithPanels } from "./board.js";
import { Canvas } from "./canvas.js";
import { route } from "./client.js";
import type { Chart } from "./drawing.js";
import { linkTo, useLoad } from "./hooks.js";
import { ageOf, clockTime, countdown, Empty, Sentence } from "./parts.js";
import { Questions } from "./question.js";
import { SessionBadge } from "./sessions.js";
import { eventWords, momentOf, RunTimeline } from "./workflow-timeline.js";
import { RunBadge, RunControls } from "./workflows.js";

/** Each open step that is shown reads its session. */
const STEPS_SHOWN = 12;
const ENTRIES_KEPT = 1000;
const LAYOUT_PATIENCE = 70_000;

/** The history up to `seq`. Only what is new is read. */
function useEntries(path: string, seq: number | undefined): WorkflowEntry[] {
  const [entries, setEntries] = useState<WorkflowEntry[]>([]);
  const last = entries.at(-1)?.seq ?? 0;
  const { data } = useLoad<WorkflowEntry[]>(last < (seq ?? 0) ? `${path}/history?after=${last}` : undefined, 1000);
  useEffect(() => {
    const news = data?.filter((entry) => entry.seq > last) ?? [];
    if (news.length > 0) setEntries([...entries, ...news].slice(-ENTRIES_KEPT));
  }, [data]);
  return entries;
}

/** One run: the user's own chart, what it waits for, and how it got there. */
export function WorkflowRunView({ id }: { id: string }) {
  const path = route`/v1/workflow-runs/${id}`;
  const { run: act, done } = useAction();
  const { data: run, error } = useLoad<WorkflowRun>(path, 500, done);
  const entries = useEntries(path, run?.seq);
  const drawing = run && route`/v1/workflows/${run.workflow}/drawing`;
  const { data: read, error: undrawn } = useLoad<Chart>(drawing, 5000, run?.state, LAYOUT_PATIENCE);
  // A reload of the workflow may change its chart. Any other reading must leave the picture alone.
  const shape = useMemo(() => JSON.stringify(read?.root), [read]);
  const chart = useMemo(() => read, [shape]);
  const [pinned, pin] = useState<WorkflowEntry>();
  if (!run) return <main>{error && <Empty>{error}</Empty>}</main>;

  const { workflow, state, cwd, steps, timers, sessions, output, context } = run;
  const shown = pinned ?? entries.findLast(({ event }) => event);
  const [timer] = state === "running" && !pinned ? timers.toSorted((a, b) => a.dueAt - b.dueAt) : [];
  const open = state === "running" ? steps : [];
  const above = open.map(({ key }) => key).join();
  return (
    <main>
      <header class="subject">
        <div class="title">
          <h1>{id}</h1>
          <RunBadge state={state} />
          <span class="facts" title={cwd}>{`${workflow} · ${cwd}`}</span>
          <div class="buttons">
            <RunControls {...{ id, state }} run={act} />
          </div>
        </div>
        {run.error && <Sentence text={run.error.message} />}
        {open.slice(0, STEPS_SHOWN).map((step) => (
          <OpenStep key={step.key} run={act} {...{ step, above }} />
        ))}
        {open.length > STEPS_SHOWN && <Sentence text={`${open.length - STEPS_SHOWN} more steps are open.`} />}
      </header>
      <WithPanels
        panels={{
          Timeline: <RunTimeline {...{ entries, pinned, pin }} />,
          Details: (
            <dl class="scroll parts run-details">
              {Object.keys(sessions).length > 0 && (
                <div>
                  <dt>sessions</dt>
                  <dd class="buttons">
                    {Object.entries(sessions).map(([name, session]) => (
                      <a key={name} class="button" href={linkTo("sessions", session)}>
                        {name}
                      </a>
                    ))}
                  </dd>
                </div>
              )}
              {Object.entries({ output, context })
                .filter(([, value]) => value !== undefined)
                .map(([name, value]) => (
                  <div key={name}>
                    <dt>{name}</dt>
                    <dd>
                      <pre>{revealed(typeof value === "string" ? value : JSON.stringify(value, null, 2))}</pre>
                    </dd>
                  </div>
                ))}
            </dl>
          ),
        }}
      >
        {pinned && (
          <p class="past">
            As it was at {clockTime(pinned.at)}
            <button type="button" onClick={() => pin(undefined)}>
              Back to live
            </button>
          </p>
        )}
        {chart ? (
          <Canvas key={shape} chart={chart} moment={momentOf(chart, shown ?? run, entries)} />
        ) : (
          <Empty>{undrawn ?? "The chart is being drawn."}</Empty>
        )}
        <footer class="caption">
          {shown && <span class="event">{eventWords(shown)}</span>}
          <span class="moved position">→ {describeValue((shown ?? run).value)}</span>
          <span class="actions" />
          {timer && (
            <span class="event timer">
              {eventWords(timer)} in {countdown(timer.dueAt, Date.now())}
            </span>
          )}
        </footer>
      </WithPanels>
    </main>
  );
}

function OpenStep({ step, run, above }: { step: WorkflowStep; run: RunAction; above: string }) {
  const { id, kind, session: name, startedAt } = step;
  const { data: status } = useLoad<SessionStatus>(name && route`/v1/sessions/${name}`, 1000);
  // Steps take turns in a session, and its questions belong to the step whose turn it is.
  const isItsTurn = status?.turn === step.key || status?.turn?.startsWith(`${step.key}.`);
  return (
    <article class="open-step" aria-label={`Step ${id}`}>
      <div class="title">
        <strong>{id}</strong>
        <span class="event">{kind}</span>
        {status && <a href={linkTo("sessions", status.id)}>{status.name}</a>}
        {status && kind !== "command" && <SessionBadge session={status} />}
        <small>{ageOf(startedAt, Date.now())}</small>
      </div>
      {status && isItsTurn && <Questions session={route`/v1/sessions/${status.id}`} {...{ status, run, above }} />}
    </article>
  );
}
