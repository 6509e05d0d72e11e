import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { Board, EventName, Ignores, WithPanels } from "./board.js";
import { charts, effectOf, takenIn } from "./charts.js";
import type { Chart } from "./drawing.js";
import { linkTo } from "./hooks.js";
import { Empty, Icon } from "./parts.js";
import { type Choice, simulate } from "./simulation.js";
import { StoryView, stories } from "./story.js";
import { inWords, usualOf } from "./usual-events.js";

/** `asked` is the id of a story or of a chart. */
export function Simulator({ asked }: { asked: string }) {
  const [first = ""] = stories.keys();
  const chosen = charts.has(asked) || stories.has(asked) ? asked : first;
  const story = stories.get(chosen);
  const link = (id: string, label: string, kind: string) => (
    <a key={id} class={`row ${kind}`} href={linkTo("simulator", id)} aria-current={id === chosen}>
      {label}
    </a>
  );
  return (
    <>
      <nav class="tree machines" aria-label="Stories and charts">
        <h2>Stories</h2>
        {[...stories].map(([id, { title }]) => link(id, title, "story"))}
        <h2>Charts</h2>
        {[...charts.keys()].map((id) => link(id, id, "machine"))}
      </nav>
      {story ? (
        <StoryView key={chosen} story={story} />
      ) : (
        <Simulation key={chosen} chart={charts.get(chosen) as Chart} />
      )}
    </>
  );
}

const ORDER = ["moved", "stayed", "ignored"];
const RARER = 1000;

function Simulation({ chart }: { chart: Chart }) {
  const { opening, start, choicesAt } = useMemo(() => simulate(chart.root), [chart]);
  const [history, setHistory] = useState(opening);
  const position = history.at(-1) ?? start;
  // What is ignored in this state is no usual event here.
  const usual = ({ event, guard, next }: Choice) =>
    effectOf(next).kind === "ignored" ? undefined : usualOf(chart.root.id, event, guard);
  const rank = (choice: Choice) => usual(choice)?.place ?? RARER + ORDER.indexOf(effectOf(choice.next).kind);
  const choices = useMemo(() => choicesAt(position).sort((a, b) => rank(a) - rank(b)), [position]);
  const offered = useMemo(() => new Set(choices.flatMap(({ next }) => next.transitions)), [choices]);
  const choose = (choice: Choice | undefined) => choice && setHistory([...history, choice.next]);
  const take = (id: string) =>
    choose(choices.find(({ guard, next }) => takenIn(next).some((t) => t.id === id && t.guard === guard)));

  // The button that was pressed may be gone, and the keyboard's place with it.
  const list = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (history !== opening && document.activeElement === document.body)
      list.current?.querySelector("button")?.focus({ preventScroll: true });
  }, [position]);

  const events = (
    <div class="scroll" ref={list}>
      {choices.map((choice) => {
        const { kind, words } = effectOf(choice.next);
        return (
          <button
            key={choice.next.transitions.join()}
            type="button"
            class={`step ${kind}`}
            onClick={() => choose(choice)}
          >
            {usual(choice) && <strong>{usual(choice)?.words}</strong>}
            <EventName event={choice.event} count={1} />
            <span class="effect">{words}</span>
            {choice.guard && <span class="origin">if it {inWords(choice.guard)}</span>}
          </button>
        );
      })}
      {choices.length === 0 && <Empty>The machine has ended.</Empty>}
    </div>
  );
  return (
    <main>
      <header class="subject">
        <div class="title">
          <h1>{chart.root.id}</h1>
          <span class="facts">step {history.length - 1}</span>
          <div class="buttons">
            <button type="button" disabled={history.length === 1} onClick={() => setHistory(history.slice(0, -1))}>
              Undo
            </button>
            <button type="button" onClick={() => setHistory(opening)}>
              <Icon name="restart" /> Start again
            </button>
          </div>
        </div>
        <p class="sentence">
          Click an outlined label, or an event in the list. You decide each guard and timer, and nothing runs.
        </p>
      </header>
      <WithPanels panels={{ Events: events, Ignored: <Ignores moment={position} /> }}>
        <Board moment={position} {...{ offered, take }} />
      </WithPanels>
    </main>
  );
}
