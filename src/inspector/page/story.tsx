import { useState } from "preact/hooks";
import { Board, EventName, Ignores, WithPanels } from "./board.js";
import type { Story } from "./drawing.js";
import { reveal } from "./parts.js";

/** JSON, put here by the build, which plays each story on the real charts. */
declare const STORIES: string;

export const stories = new Map<string, Story>(Object.entries(JSON.parse(STORIES)));

export function StoryView({ story: { title, beats } }: { story: Story }) {
  const [place, setPlace] = useState(0);
  const beat = beats[place];
  if (!beat) return null;
  const told = (
    <div class="scroll">
      {beats.slice(0, place + 1).map((each, index) => (
        <button
          key={each.seq}
          type="button"
          class="step moved"
          ref={index === place ? reveal : undefined}
          onClick={() => setPlace(index)}
        >
          <EventName {...each} /> <small>{each.machine}</small>
          <span class="effect">{each.sentence}</span>
        </button>
      ))}
    </div>
  );
  return (
    <main>
      <header class="subject">
        <div class="title">
          <h1>{title}</h1>
          <span class="facts">
            step {place + 1} of {beats.length}, in the chart {beat.machine}
          </span>
          <div class="buttons">
            <button type="button" disabled={place === 0} onClick={() => setPlace(place - 1)}>
              Back
            </button>
            <button type="button" class="primary" onClick={() => setPlace((place + 1) % beats.length)}>
              {place + 1 < beats.length ? "Next" : "Start again"}
            </button>
          </div>
        </div>
        <p class="sentence" aria-live="polite">
          {beat.sentence}
        </p>
      </header>
      <WithPanels panels={{ "So far": told, Ignored: <Ignores moment={beat} /> }}>
        <Board moment={beat} />
      </WithPanels>
    </main>
  );
}
