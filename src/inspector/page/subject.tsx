import { useEffect } from "preact/hooks";
import type { Subject, Trace } from "../../../actors/observe/api.js";
import type { ScheduleStatus } from "../../../actors/schedule/api.js";
import type { SessionStatus } from "../../../machines/session/status.js";
import { useAction } from "./action.js";
import { get, onNode, route, showNode } from "./client.js";
import { linkTo, useLoad, useSteps } from "./hooks.js";
import { Badge, Empty, Icon, Sentence, save } from "./parts.js";
import { Questions } from "./question.js";
import { withZone } from "./schedules.js";
import { factsOf, SessionControls } from "./session.js";
import { Stage } from "./stage.js";
import { labelIn } from "./timeline.js";
import { Transcript } from "./transcript.js";

/** What is selected in the tree: why it waits, its charts and, for a session, its controls. */
export function SubjectView({
  path,
  names,
  node,
}: {
  path: string;
  names: Record<string, string>;
  node: string | undefined;
}) {
  const steps = useSteps(path);
  const { run, done } = useAction();
  const pulse = `${steps.at(-1)?.seq} ${done}`;
  const { data: subject, error } = useLoad<Subject>(onNode(route`/v1/actor?path=${path}`), 1000, pulse);
  const session = subject?.session && route`/v1/sessions/${subject.session}`;
  const { data: status } = useLoad<SessionStatus>(session, 1000, pulse);
  const schedule = /^root\/(?:leader\/term\/)?schedules\/([^/]+)$/.exec(subject?.path ?? "")?.[1];
  const { data: planned } = useLoad<ScheduleStatus>(schedule && route`/v1/schedules/${schedule}`, 1000, pulse);
  const isHomeDown = status?.error?.code === "node_down";
  const home = isHomeDown ? undefined : status?.node;
  useEffect(() => {
    if (home && node && home !== node) showNode(home, linkTo("actors", path));
  }, [home, node]);
  if (!subject) return <main>{error && <Empty>{error}</Empty>}</main>;

  // A home that has died leaves its last answer standing, while the status comes from the node that serves the page.
  const { condition, state, explanation } = isHomeDown
    ? { ...status, condition: "attention" as const }
    : { ...subject, explanation: planned ? withZone(planned) : subject.explanation };
  const isDormant = session && !isHomeDown && state !== "closed";
  return (
    <main>
      <header class={`subject ${condition}`}>
        <div class="title">
          <h1>{subject.label}</h1>
          <Badge condition={condition}>{state}</Badge>
          <span class="facts">{status ? factsOf(status) : subject.path}</span>
          <div class="buttons">
            {session && status && <SessionControls {...{ session, status, run }} />}
            <button
              type="button"
              title="Save these transitions, without prompts or secrets."
              onClick={() => run(() => saveTrace(subject.path))}
            >
              <Icon name="download" /> Export trace
            </button>
          </div>
        </div>
        <Sentence text={explanation} />
        {session && status && <Questions {...{ session, status, run }} />}
      </header>
      <Stage
        actors={subject.actors}
        steps={steps}
        first={subject.path === path ? undefined : path}
        now={subject.now}
        absence={isDormant ? "It has no actor now. A prompt or a signal wakes a dormant session." : undefined}
        labelOf={(other) => labelIn(subject.path, other, names)}
        transcript={session && status && <Transcript {...{ session, status }} />}
      />
    </main>
  );
}

async function saveTrace(path: string) {
  const trace = await get<Trace>(onNode(route`/v1/trace?path=${path}`));
  const time = new Date(trace.at).toISOString().slice(0, 19).replaceAll(":", "-");
  save(`holdfast-trace-${time}Z.json`, new Blob([JSON.stringify(trace)]));
}
