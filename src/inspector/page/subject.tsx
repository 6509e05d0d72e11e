import { useEffect } from "preact/hooks";
import type { Subject, Trace } from "../../../actors/observe/api.js";
import type { SessionStatus } from "../../../machines/session/status.js";
import { get, onNode, post, route, showNode } from "./client.js";
import { Control } from "./control.js";
import { linkTo, useAction, useLoad, useSteps } from "./hooks.js";
import { Badge, Empty, Icon, Problem, Sentence } from "./parts.js";
import { Questions } from "./question.js";
import { Stage } from "./stage.js";
import { labelIn } from "./timeline.js";
import { Transcript, turnOnScreen } from "./transcript.js";

const CONTROLS = {
  cancel: ["Cancel", "Cancel the running turn. The queue goes on."],
  pause: ["Pause", "Stop the running turn, and hold it with the queue."],
  play: ["Play", "Lift a pause or a block."],
  restart: ["Restart", "Reconnect to the same conversation."],
} as const;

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
  const { run, done, error: refusal } = useAction();
  const pulse = `${steps.at(-1)?.seq} ${done}`;
  const { data: subject, error } = useLoad<Subject>(onNode(route`/v1/actor?path=${path}`), 1000, pulse);
  const session = subject?.session && route`/v1/sessions/${subject.session}`;
  const { data: status } = useLoad<SessionStatus>(session, 1000, pulse);
  const schedule = /^root\/(?:leader\/term\/)?schedules\/([^/]+)$/.exec(subject?.path ?? "")?.[1];
  const { data: planned } = useLoad<{ explanation: string }>(schedule && route`/v1/schedules/${schedule}`, 1000, pulse);
  const isHomeDown = status?.error?.code === "node_down";
  const home = isHomeDown ? undefined : status?.node;
  useEffect(() => {
    if (home && node && home !== node) showNode(home, linkTo("actors", path));
  }, [home, node]);
  if (!subject) return <main>{error && <Empty>{error}</Empty>}</main>;

  // A home that has died leaves its last answer standing, while the status comes from the node that serves the page.
  const { condition, state, explanation } = isHomeDown
    ? { ...status, condition: "attention" as const }
    : { ...subject, explanation: (planned ?? subject).explanation };
  const isDormant = session && !isHomeDown && state !== "closed";
  const facts = status && [status.agent, status.model, status.access && `access: ${status.access}`, status.cwd];
  const turnsChanged = `${steps.findLast(({ machine }) => machine === "session")?.seq} ${done}`;
  return (
    <main>
      <header class={`subject ${condition}`}>
        <div class="title">
          <h1>{subject.label}</h1>
          <Badge condition={condition}>{state}</Badge>
          <span class="facts">{facts ? facts.filter(Boolean).join(" · ") : subject.path}</span>
          <div class="buttons">
            {status &&
              state !== "closed" &&
              (Object.keys(CONTROLS) as (keyof typeof CONTROLS)[]).map((signal) => (
                <Control
                  key={signal}
                  target={status.turn ?? ""}
                  title={CONTROLS[signal][1]}
                  onPress={() => run(() => post(`${session}/${signal}`, signal === "play" ? {} : turnOnScreen(status)))}
                >
                  <Icon name={signal} /> {CONTROLS[signal][0]}
                </Control>
              ))}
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
        <Problem error={refusal} />
        {session && status && <Questions {...{ session, status, run }} />}
      </header>
      <Stage
        actors={subject.actors}
        steps={steps}
        first={subject.path === path ? undefined : path}
        now={subject.now}
        absence={isDormant ? "It has no actor now. A prompt or a signal wakes a dormant session." : undefined}
        labelOf={(other) => labelIn(subject.path, other, names)}
        transcript={session && status && <Transcript {...{ session, status }} pulse={turnsChanged} />}
      />
    </main>
  );
}

async function saveTrace(path: string) {
  const trace = await get<Trace>(onNode(route`/v1/trace?path=${path}`));
  const href = URL.createObjectURL(new Blob([JSON.stringify(trace)], { type: "application/json" }));
  const download = `holdfast-trace-${new Date(trace.at).toISOString().slice(0, 19).replaceAll(":", "-")}.json`;
  Object.assign(document.createElement("a"), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
