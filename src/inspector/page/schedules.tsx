import { useState } from "preact/hooks";
import type { ScheduleStatus } from "../../../actors/schedule/api.js";
import { useAction } from "./action.js";
import { post, route } from "./client.js";
import { Control } from "./control.js";
import { linkTo, useLoad } from "./hooks.js";
import { Badge, Empty, Icon, Problem, Sentence } from "./parts.js";
import { Runs } from "./runs.js";

const PAGE = 50;

const CONDITIONS = {
  waiting: "resting",
  running: "busy",
  paused: "held",
  finished: "ended",
  parked: "attention",
} as const;

/** A schedule's own zone may be another than the browser's. */
export const withZone = ({
  explanation,
  state,
  timezone,
}: Pick<ScheduleStatus, "explanation" | "state" | "timezone">) =>
  state === "waiting" && timezone ? `${explanation} That time is in ${timezone}.` : explanation;

/** Every schedule, with the runs of the one named. */
export function Schedules({ name }: { name: string }) {
  const { run, done } = useAction();
  const [after, setAfter] = useState<string>();
  const { data, error } = useLoad<ScheduleStatus[]>(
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
      {data?.map(({ name, state, when, target, explanation, running, failures, paused, timezone }) => {
        const ask = (action: string, body?: object) => () =>
          run(() => post(route`/v1/schedules/${name}/${action}`, body));
        const toggle = paused ? "play" : "pause";
        return (
          <section key={name} class="card" aria-label={name}>
            <div class="title">
              <h2>{name}</h2>
              <Badge condition={CONDITIONS[state]}>{state}</Badge>
              {paused && running && <Badge condition="held">paused</Badge>}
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
            <Sentence text={withZone({ explanation, state, timezone })} />
            {name === opened && <Runs key={name} name={name} pulse={done} />}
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
