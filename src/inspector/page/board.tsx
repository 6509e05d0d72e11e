import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { eventLabel, statesOf } from "../../../actors/observe/chart.js";
import { leavesOf } from "../../../machines/state-value.js";
import { Canvas } from "./canvas.js";
import { activeLeaves, charts, effectOf, type Moment, takenIn } from "./charts.js";
import { Empty, Tabs } from "./parts.js";

export function EventName({ event, count }: Pick<Moment, "event" | "count">) {
  return (
    <span class={`event ${event.startsWith("xstate.after") ? "timer" : ""}`}>
      {eventLabel(event)}
      {count > 1 && <small> ×{count}</small>}
    </span>
  );
}

type Clicking = Pick<Parameters<typeof Canvas>[0], "offered" | "take">;

/** A chart at one moment, and beneath it what led there. */
export function Board({ moment, children, ...clicking }: { moment: Moment; children?: ComponentChildren } & Clicking) {
  const chart = charts.get(moment.machine);
  const { kind, words } = effectOf(moment);
  const actions = takenIn(moment).flatMap((transition) => transition.actions);
  return (
    <>
      {chart ? (
        <Canvas key={moment.machine} {...{ chart, moment, ...clicking }} />
      ) : (
        <Empty>
          {moment.machine} is not one of Holdfast's own charts, so it has no drawing. It is in{" "}
          {leavesOf(moment.value).join(", ")}.
        </Empty>
      )}
      <footer class="caption">
        <EventName {...moment} />
        <span class={kind}>{words}</span>
        <span class="actions">{[...new Set(actions)].join(", ")}</span>
        {children}
      </footer>
    </>
  );
}

/** What a chart declares to change nothing, with the reasons. Those that hold now come first. */
export function Ignores({ moment }: { moment: Moment | undefined }) {
  const chart = moment && charts.get(moment.machine);
  const isActive = (id: string) => !!moment && activeLeaves(moment).some((leaf) => `${leaf}.`.startsWith(`${id}.`));
  const states = (chart ? statesOf(chart.root) : [])
    .map(({ id, transitions }) => ({ id, ignores: transitions.filter(({ ignored }) => ignored) }))
    .filter(({ ignores }) => ignores.length > 0)
    .sort((a, b) => Number(isActive(b.id)) - Number(isActive(a.id)));
  if (states.length === 0) return <Empty>This chart ignores no event.</Empty>;
  return (
    <div class="scroll ignores">
      {states.map(({ id, ignores }) => (
        <section key={id} class={isActive(id) ? "now" : undefined}>
          <h3>{id.slice(id.indexOf(".") + 1)}</h3>
          {[...new Set(ignores.map(({ description }) => description))].map((reason) => (
            <p key={reason}>
              {ignores
                .filter(({ description }) => description === reason)
                .map(({ id, event }) => (
                  <span key={id} class={`event ${moment?.transitions.includes(id) ? "taken" : ""}`}>
                    {eventLabel(event)}
                  </span>
                ))}
              <span class="reason">{reason}</span>
            </p>
          ))}
        </section>
      ))}
    </div>
  );
}

/** A chart with panels beside it. Once opened they stay mounted, so that a half-written prompt survives a look at another. */
export function WithPanels({
  panels,
  children,
}: {
  panels: Record<string, ComponentChildren>;
  children: ComponentChildren;
}) {
  const names = Object.keys(panels).filter((name) => panels[name]);
  const [chosen = names[0], choose] = useState<string>();
  const opened = useRef(new Set<string | undefined>()).current.add(chosen);
  return (
    <div class="stage">
      <section class="board" aria-label="Statechart">
        {children}
      </section>
      <aside class="side">
        <Tabs name="Panels" tabs={names.map((id) => ({ id, label: id }))} {...{ chosen, choose }} />
        {names.map((name) => (
          <div key={name} class="panel" role="tabpanel" aria-label={name} hidden={name !== chosen}>
            {opened.has(name) && panels[name]}
          </div>
        ))}
      </aside>
    </div>
  );
}
