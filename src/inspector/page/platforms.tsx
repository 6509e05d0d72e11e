import { describeRetry, isInTrouble, type OutboxMessage, type PlatformStatus } from "../../../machines/chat/status.js";
import { useAction } from "./action.js";
import { post, route, showNode } from "./client.js";
import { Control } from "./control.js";
import { linkTo, useLoad } from "./hooks.js";
import { ageOf, Badge, calendarTime, Empty, Icon, Problem, Sentence } from "./parts.js";

const CONDITIONS = {
  connecting: "busy",
  connected: "resting",
  backoff: "attention",
  parked: "attention",
  closed: "ended",
} as const;

export function PlatformBadge({ platform }: { platform: PlatformStatus }) {
  const isFailing = platform.state === "connected" && isInTrouble(platform);
  return isFailing ? (
    <Badge condition="attention">cannot send</Badge>
  ) : (
    <Badge condition={CONDITIONS[platform.state]}>{platform.state}</Badge>
  );
}

/** In a cluster, `leader` is the node that runs them. */
export function Platforms({ leader }: { leader: string | undefined }) {
  const showChart = (name: string) =>
    leader
      ? showNode(leader, linkTo("actors", `root/leader/term/chat/${name}/poller`))
      : location.assign(linkTo("actors", `root/chat/${name}/poller`));
  const { run, done } = useAction();
  const { data: platforms, error } = useLoad<PlatformStatus[]>("/v1/platforms", 1000, done);
  return (
    <main class="sheet">
      <Problem error={error} />
      {platforms?.length === 0 && (
        <Empty>
          No chat platform is set up. <code>holdfast init</code> adds one.
        </Empty>
      )}
      {platforms?.map(({ name, type, restarts, outbox, explanation }, index) => (
        <section key={name} class="card" aria-label={name}>
          <div class="title">
            <h2>{name}</h2>
            <PlatformBadge platform={platforms[index] as PlatformStatus} />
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
          <Messages
            label="Waiting messages"
            rows={outbox.waiting.map((message) => ({
              ...message,
              why: message.error
                ? `${message.error} (${describeRetry(message, Date.now())})`
                : "Its turn has not come.",
            }))}
          />
          <Messages
            label="Messages given up"
            rows={outbox.failures.map((message) => ({
              ...message,
              why: `${message.error} (${calendarTime(message.at)})`,
            }))}
          />
        </section>
      ))}
    </main>
  );
}

function Messages({ label, rows }: { label: string; rows: (OutboxMessage & { why: string })[] }) {
  if (rows.length === 0) return null;
  return (
    <table aria-label={label}>
      <caption>{label}</caption>
      <thead>
        <tr>
          {["Chat", "Age", "From", "Why"].map((heading) => (
            <th key={heading}>{heading}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map(({ chat, since, source = "Holdfast", why }) => (
          <tr>
            <td>{chat}</td>
            <td>{ageOf(since, Date.now())}</td>
            <td>{source}</td>
            <td class="wide">{why}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
