import { useState } from "preact/hooks";
import type { ScheduledRun, ScheduleStatus } from "../../../actors/schedule/api.js";
import { formatDuration } from "../../../machines/values.js";
import { post, route } from "./client.js";
import { Control } from "./control.js";
import { linkTo, useAction, useLoad } from "./hooks.js";
import { Badge, calendarTime, Empty, Icon, Problem, Sentence } from "./parts.js";
import { conditionOfOutcome } from "./transcript.js";

const PAGE = 50;
const RUNS_SHOWN = 20;
const LONGEST_SUMMARY = 400;

const CONDITIONS = {
  waiting: "resting",
  running: "busy",
  paused: "held",
  finished: "ended",
  parked: "attention",
} as const;

/** Every schedule, with the runs of the one named. */
export function Schedules({ name }: { name: string }) {
  const { run, done, error } = useAction();
  const [after, setAfter] = useState<string>();
  const { data } = useLoad<ScheduleStatus[]>(
    `/v1/schedules?limit=${PAGE}${after ? route`&after=${after}` : ""}`,
    1000,
    done,
  );
  const opened = name || data?.[0]?.name;
  return (
    <main class="sheet">
      <Problem error={error} />
      {data?.length === 0 && !after && (
        <Empty>
          There is no schedule. <code>holdfast schedule add</code> makes one.
        </Empty>
      )}
      {data?.map(({ name, state, when, target, explanation, running, failures }) => {
        const ask = (action: string, body?: object) => () =>
          run(() => post(route`/v1/schedules/${name}/${action}`, body));
        const toggle = state === "paused" ? "play" : "pause";
        return (
          <section key={name} class="card" aria-label={name}>
            <div class="title">
              <h2>{name}</h2>
              <Badge condition={CONDITIONS[state]}>{state}</Badge>
              {failures > 0 && <Badge condition="attention">{failures} failed in a row</Badge>}
              <span class="facts" title={target}>
                {[when, target].filter(Boolean).join(" · ")}
              </span>
              <div class="buttons">
                {name !== opened && (
                  <a class="button" href={linkTo("schedules", name)}>
                    Runs
                  </a>
                )}
                {running && (
                  <Control target={running} onPress={ask("cancel", { run: running })}>
                    <Icon name="cancel" /> Cancel
                  </Control>
                )}
                <Control target={toggle} onPress={ask(toggle)}>
                  <Icon name={toggle} /> {toggle === "play" ? "Play" : "Pause"}
                </Control>
                <Control target={name} onPress={ask("runs")}>
                  Run now
                </Control>
              </div>
            </div>
            <Sentence text={explanation} />
            {name === opened && <Runs name={name} pulse={done} />}
          </section>
        );
      })}
      {(after || data?.length === PAGE) && (
        <button type="button" onClick={() => setAfter(data?.[PAGE - 1]?.name)}>
          {data?.length === PAGE ? "Next schedules" : "First schedules"}
        </button>
      )}
    </main>
  );
}

function Runs({ name, pulse }: { name: string; pulse: unknown }) {
  const { data: runs } = useLoad<ScheduledRun[]>(
    route`/v1/schedules/${name}/runs?newest=true&limit=${RUNS_SHOWN}`,
    1000,
    pulse,
  );
  if (!runs?.length) return runs ? <p class="aside">It has not run yet.</p> : null;
  return (
    <table aria-label="Runs">
      <thead>
        <tr>
          <th>Due</th>
          <th>Outcome</th>
          <th>Took</th>
          <th>Notice</th>
          <th>Result</th>
        </tr>
      </thead>
      <tbody>
        {runs.toReversed().map(({ id, dueAt, state, outcome, duration, delivery, message, output = "", sessionId }) => (
          <tr key={id}>
            <td>
              {sessionId ? (
                <a href={linkTo("actors", `root/sessions/${sessionId}`)}>{calendarTime(dueAt)}</a>
              ) : (
                calendarTime(dueAt)
              )}
            </td>
            <td>
              <Badge condition={outcome ? conditionOfOutcome(outcome) : "busy"}>
                {(outcome ?? state).replace("_", " ")}
              </Badge>
            </td>
            <td>{duration === undefined ? "" : formatDuration(duration)}</td>
            <td title={delivery?.error}>{delivery?.state}</td>
            <td class="wide">
              {message ?? (output.length > LONGEST_SUMMARY ? `${output.slice(0, LONGEST_SUMMARY)}…` : output)}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
