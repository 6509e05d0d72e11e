import { useState } from "preact/hooks";
import type { SessionStatus } from "../../../machines/session/status.js";
import { describeUsage } from "../../../machines/session/usage-wording.js";
import { type RunAction, useAction } from "./action.js";
import { Changes } from "./changes.js";
import { post, route } from "./client.js";
import { turnOnScreen } from "./composer.js";
import { Control } from "./control.js";
import { linkTo, useLoad } from "./hooks.js";
import { Empty, Icon, Sentence, Tabs } from "./parts.js";
import { Questions } from "./question.js";
import { SessionBadge } from "./sessions.js";
import { Transcript } from "./transcript.js";

const CONTROLS = {
  cancel: ["Cancel", "Cancel the running turn. The queue goes on."],
  pause: ["Pause", "Stop the running turn, and hold it with the queue."],
  play: ["Play", "Lift a pause or a block."],
  restart: ["Restart", "Reconnect to the same conversation."],
} as const;

const TABS = ["Transcript", "Changes"].map((id) => ({ id, label: id }));

export const factsOf = ({ parent, agent, model, access, branch, cwd, usage }: SessionStatus) =>
  [parent && `child of ${parent}`, agent, model, access && `access: ${access}`, branch ?? cwd, describeUsage(usage)]
    .filter(Boolean)
    .join(" · ");

export function SessionControls({ session, status, run }: { session: string; status: SessionStatus; run: RunAction }) {
  const signals = status.state === "closed" ? [] : (Object.keys(CONTROLS) as (keyof typeof CONTROLS)[]);
  return (
    <>
      {signals.map((signal) => (
        <Control
          key={signal}
          target={status.turn ?? ""}
          title={CONTROLS[signal][1]}
          onPress={() => run(() => post(`${session}/${signal}`, signal === "play" ? {} : turnOnScreen(status)))}
        >
          <Icon name={signal} /> {CONTROLS[signal][0]}
        </Control>
      ))}
    </>
  );
}

/** One session's work: its conversation, its changes, its questions and its controls. */
export function SessionView({ id }: { id: string }) {
  const session = route`/v1/sessions/${id}`;
  const [tab, setTab] = useState("Transcript");
  const { run, done } = useAction();
  const { data: status, error } = useLoad<SessionStatus>(session, 500, done);
  if (!status) return <main>{error && <Empty>{error}</Empty>}</main>;
  return (
    <main class="work">
      <header class="subject">
        <div class="title">
          <h1>{status.name}</h1>
          <SessionBadge session={status} />
          <span class="facts" title={factsOf(status)}>
            {factsOf(status)}
          </span>
          <div class="buttons">
            <SessionControls {...{ session, status, run }} />
            <a class="button" href={linkTo("actors", `root/sessions/${status.id}`)}>
              Statechart
            </a>
          </div>
        </div>
        <Sentence text={status.explanation} />
      </header>
      <Tabs name="Work" tabs={TABS} chosen={tab} choose={setTab} />
      {tab === "Changes" ? (
        <Changes {...{ session, status }} />
      ) : (
        <Transcript {...{ session, status }}>
          <div class="asking">
            <Questions {...{ session, status, run }} />
          </div>
        </Transcript>
      )}
    </main>
  );
}
