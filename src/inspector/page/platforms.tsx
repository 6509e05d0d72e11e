import type { PlatformStatus } from "../../../machines/chat/status.js";
import { post, route, showNode } from "./client.js";
import { Control } from "./control.js";
import { linkTo, useAction, useLoad } from "./hooks.js";
import { Badge, calendarTime, Empty, Icon, Problem, Sentence } from "./parts.js";

const CONDITIONS = {
  connecting: "busy",
  connected: "resting",
  backoff: "attention",
  parked: "attention",
  closed: "ended",
} as const;

/** In a cluster, `leader` is the node that runs them. */
export function Platforms({ leader }: { leader: string | undefined }) {
  const showChart = (name: string) =>
    leader
      ? showNode(leader, linkTo("actors", `root/leader/term/chat/${name}/poller`))
      : location.assign(linkTo("actors", `root/chat/${name}/poller`));
  const { run, done, error } = useAction();
  const { data: platforms } = useLoad<PlatformStatus[]>("/v1/platforms", 1000, done);
  return (
    <main class="sheet">
      <Problem error={error} />
      {platforms?.length === 0 && (
        <Empty>
          No chat platform is set up. <code>holdfast init</code> adds one.
        </Empty>
      )}
      {platforms?.map(({ name, type, state, restarts, outbox, explanation }) => (
        <section key={name} class="card" aria-label={name}>
          <div class="title">
            <h2>{name}</h2>
            <Badge condition={CONDITIONS[state]}>{state}</Badge>
            <span class="facts">{type}</span>
            <div class="buttons">
              <button type="button" onClick={() => showChart(name)}>
                Statechart
              </button>
              <Control target={name} onPress={() => run(() => post(route`/v1/platforms/${name}/restart`))}>
                <Icon name="restart" /> Restart
              </Control>
            </div>
          </div>
          <Sentence text={explanation} />
          <dl class="figures">
            {Object.entries({
              Restarts: restarts,
              Waiting: outbox.pending,
              "Given up": outbox.failed,
              "Perhaps sent twice": outbox.uncertain,
            }).map(([label, count]) => (
              <div key={label}>
                <dt>{label}</dt>
                <dd>{count}</dd>
              </div>
            ))}
          </dl>
          {outbox.failures.length > 0 && (
            <table aria-label="Outbox failures">
              <thead>
                <tr>
                  <th>Given up at</th>
                  <th>Chat</th>
                  <th>Why</th>
                </tr>
              </thead>
              <tbody>
                {outbox.failures.map(({ key, at, chat, error }) => (
                  <tr key={key}>
                    <td>{calendarTime(at)}</td>
                    <td>{chat}</td>
                    <td class="wide">{error}</td>
                  </tr>
                ))}
              </tbody>
            </table>
          )}
        </section>
      ))}
    </main>
  );
}
