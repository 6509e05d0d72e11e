import { useState } from "preact/hooks";
import type { ScheduledRun } from "../../../actors/schedule/api.js";
import { detailsOf, seconds } from "../../../actors/schedule/run-details.js";
import { revealed } from "../../../machines/session/question-parts.js";
import { route } from "./client.js";
import { linkTo, useLoad } from "./hooks.js";
import { Reply } from "./part.js";
import { Badge, calendarTime, conditionOfOutcome, Problem } from "./parts.js";

const PAGE = 20;

/** A schedule's runs, newest first. */
export function Runs({ name, pulse }: { name: string; pulse: unknown }) {
  /** The runs before which the earlier pages were opened. */
  const [befores, setBefores] = useState<string[]>([]);
  const [failed, setFailed] = useState(false);
  const before = befores.at(-1);
  const page = before ? route`before=${before}` : "newest=true";
  const path = `${route`/v1/schedules/${name}/runs?limit=${PAGE}&failed=${failed}`}&${page}`;
  const { data: runs, error } = useLoad<ScheduledRun[]>(path, 1000, pulse);
  const [oldest] = runs ?? [];
  if (runs && !oldest && !failed && !before) return <p class="aside">It has not run yet.</p>;
  return (
    <section class="runs" aria-label="Runs">
      <div class="buttons">
        <button type="button" aria-pressed={failed} onClick={() => [setFailed(!failed), setBefores([])]}>
          Only failures
        </button>
        <button type="button" disabled={!before} onClick={() => setBefores(befores.slice(0, -1))}>
          Later runs
        </button>
        <button
          type="button"
          disabled={runs?.length !== PAGE}
          onClick={() => setBefores([...befores, oldest?.id ?? ""])}
        >
          Earlier runs
        </button>
      </div>
      <Problem error={error} />
      {runs?.toReversed().map((run) => (
        <Run key={run.id} run={run} />
      ))}
      {runs && !oldest && <p class="aside">{before ? "There is no earlier run." : "No run has failed."}</p>}
    </section>
  );
}

function Run({ run }: { run: ScheduledRun }) {
  const { dueAt, state, outcome, duration, delivery, message, output = "", sessionId, missedSince } = run;
  const [isOpen, setOpen] = useState(false);
  const troubles = [
    run.hookError && "hook failed",
    delivery?.state === "failed" && "notice failed",
    run.refused?.length && `${run.refused.length} refused`,
    run.worktree && state === "ended" && "worktree kept",
  ];
  return (
    <details class="run" onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <time>{calendarTime(dueAt)}</time>
        <Badge condition={outcome ? conditionOfOutcome(outcome) : "busy"}>{(outcome ?? state).replace("_", " ")}</Badge>
        {troubles.map(
          (word, index) => (word && <Badge condition={index < 2 ? "attention" : "held"}>{word}</Badge>) || null,
        )}
        <span class="facts">{(message ?? output).slice(0, 200)}</span>
        <small>{seconds(duration)}</small>
      </summary>
      {isOpen && (
        <>
          {message && <p>{message}</p>}
          {missedSince && <p>It stands for every time since {calendarTime(missedSince)}.</p>}
          <dl class="parts">
            {[["id", run.id], ...detailsOf(run)].map(([label, value = ""]) => (
              <div>
                <dt>{label}</dt>
                <dd>
                  {label === "session" && sessionId ? (
                    <a href={linkTo("sessions", sessionId)}>{value}</a>
                  ) : label === "workflow run" ? (
                    <a href={linkTo("workflows", value)}>{value}</a>
                  ) : (
                    <pre>{revealed(value)}</pre>
                  )}
                </dd>
              </div>
            ))}
          </dl>
          {output && <Reply text={output} />}
        </>
      )}
    </details>
  );
}
