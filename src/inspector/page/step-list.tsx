import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { calendarTime, clockTime, Empty, moveIn, reveal } from "./parts.js";

const PAGE = 60;

export interface Pinning<Item> {
  pinned: Item | undefined;
  pin(item: Item | undefined): void;
}

interface Props<Item> extends Pinning<Item> {
  newestFirst: Item[];
  idOf(item: Item): number;
  /** What stands before its time. */
  originOf(item: Item): string;
  draw(item: Item): [classes: string, content: ComponentChildren];
}

/** Transitions, a page at a time. A click or the arrow keys choose one. */
export function StepList<Item extends { at: number }>({ newestFirst, pinned, pin, idOf, originOf, draw }: Props<Item>) {
  const [length, setLength] = useState(PAGE);
  const index = pinned ? newestFirst.findIndex((item) => idOf(item) === idOf(pinned)) : -1;
  const shown = newestFirst.slice(0, Math.max(length, index + 2));
  const onKeyDown = (event: KeyboardEvent) => {
    const next = moveIn(newestFirst, index, event);
    if (next || event.key === "Escape") pin(next);
  };
  const origins = shown.map(originOf);
  const rowOf = (item: Item, at: number) => {
    const [classes, content] = draw(item);
    return (
      // biome-ignore lint/a11y/useKeyWithClickEvents: the list takes the keys
      // biome-ignore lint/a11y/useFocusableInteractive: the list holds the focus
      <div
        key={idOf(item)}
        id={`step-${idOf(item)}`}
        class={`step ${classes}`}
        role="option"
        aria-selected={at === index}
        ref={at === index ? reveal : undefined}
        onClick={() => pin(at === index ? undefined : item)}
      >
        {content}
        <span class="origin">
          {origins[at]}
          <time title={calendarTime(item.at)}>{clockTime(item.at)}</time>
        </span>
      </div>
    );
  };
  const rows = useMemo(() => shown.map(rowOf), [newestFirst, origins.join(), pinned]);
  return (
    <div class="scroll">
      {rows.length === 0 && <Empty>No transition has those words.</Empty>}
      <div
        class="timeline"
        role="listbox"
        aria-label="Transitions, newest first"
        tabIndex={0}
        aria-activedescendant={pinned && `step-${idOf(pinned)}`}
        onKeyDown={onKeyDown}
      >
        {rows}
      </div>
      {shown.length < newestFirst.length && (
        <button type="button" class="more" onClick={() => setLength(shown.length + PAGE)}>
          Show earlier transitions
        </button>
      )}
    </div>
  );
}
