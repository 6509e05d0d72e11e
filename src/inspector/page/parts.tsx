import type { ComponentChildren } from "preact";
import type { Condition } from "../../../actors/observe/api.js";
import { revealed } from "../../../machines/session/question-parts.js";
import { formatDuration } from "../../../machines/values.js";

const NAME_END = 10;

const ICONS = {
  anchor: "M12 7.5a2.5 2.5 0 1 1 .01 0zM12 8v13M4 13a8 8 0 0 0 16 0M8.5 11h7",
  chevron: "m9 6 6 6-6 6",
  cancel: "M7 7h10v10H7z",
  pause: "M9 6v12M15 6v12",
  play: "M8 5.5v13l10-6.5z",
  restart: "M19 12a7 7 0 1 1-2.3-5.2L19 9M19 4v5h-5",
  download: "M12 4v11m-4.5-4.5L12 15l4.5-4.5M5 20h14",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  follow: "M12 7a5 5 0 1 0 .01 0zM12 2v4M12 18v4M2 12h4M18 12h4",
  plus: "M12 6v12M6 12h12",
  minus: "M6 12h12",
};

export const Icon = ({ name }: { name: keyof typeof ICONS }) => (
  <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
    <path d={ICONS[name]} />
  </svg>
);

export const Badge = ({ condition, children }: { condition: Condition; children: ComponentChildren }) => (
  <span class={`badge ${condition}`}>{children}</span>
);

export const Problem = ({ error }: { error: string | undefined }) =>
  error ? (
    <p class="problem" role="alert">
      {error}
    </p>
  ) : null;

export const Empty = ({ children }: { children: ComponentChildren }) => <p class="empty">{children}</p>;

/** A sentence whose commands are set as code. */
export const Sentence = ({ text }: { text: string }) => (
  <p class="sentence">
    {revealed(text)
      .split(/`(holdfast [^`]+)`/)
      .map((part, index) => (index % 2 ? <code>{part}</code> : part))}
  </p>
);

export const conditionOfOutcome = (kind: string): Condition =>
  kind === "completed"
    ? "resting"
    : ["failed", "interrupted", "timed_out"].includes(kind)
      ? "attention"
      : kind === "review"
        ? "held"
        : "ended";

/** A name on one line. Its middle is what gives way, since names that begin alike end differently. */
export function Name({ name }: { name: string }) {
  const cut = Math.max(0, [...name].length - NAME_END);
  return (
    <span class="label elided" title={name}>
      <span>{[...name].slice(0, cut).join("")}</span>
      <span>{[...name].slice(cut).join("")}</span>
    </span>
  );
}

export function save(download: string, content: Blob): void {
  // Whatever its type, it is saved and never opened as a page.
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** In its largest unit. */
export const ageOf = (since: number | undefined, now: number) =>
  since === undefined ? undefined : formatDuration(Math.max(1000, now - since)).split(" ")[0];

export const countdown = (at: number, now: number) => formatDuration(Math.max(1, Math.ceil((at - now) / 1000)) * 1000);

const CLOCK = new Intl.DateTimeFormat(undefined, {
  ...{ hour: "2-digit", minute: "2-digit", second: "2-digit" },
  ...{ fractionalSecondDigits: 3, hourCycle: "h23", timeZoneName: "short" },
});
const CALENDAR = new Intl.DateTimeFormat(undefined, {
  ...{ year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" },
  ...{ hourCycle: "h23", timeZoneName: "short" },
});

export const clockTime = (at: number) => CLOCK.format(at);
export const calendarTime = (at: number) => CALENDAR.format(at);

/** Where an arrow key, Home or End leads in a list. Nothing for any other key. */
export function moveIn<Item>(
  items: readonly Item[],
  index: number,
  event: KeyboardEvent,
  isRow = false,
): Item | undefined {
  const [back, forth] = isRow ? ["ArrowLeft", "ArrowRight"] : ["ArrowUp", "ArrowDown"];
  const to = { [back]: Math.max(0, index - 1), [forth]: index + 1, Home: 0, End: items.length - 1 }[event.key];
  if (to !== undefined) event.preventDefault();
  return to === undefined ? undefined : items[to];
}

/** Moves only its list. Moving the page would take a phone's buttons from under the finger. */
export function reveal(element: Element | null) {
  const list = element?.closest(".scroll");
  if (!element || !list) return;
  const [row, frame] = [element.getBoundingClientRect(), list.getBoundingClientRect()];
  list.scrollTop += Math.min(row.top - frame.top, Math.max(0, row.bottom - frame.bottom));
}

/** Moves only its strip, never the page. */
const revealTab = (tab: HTMLElement | null) =>
  tab?.parentElement?.scrollTo({ left: tab.offsetLeft + tab.offsetWidth - tab.parentElement.clientWidth + 40 });

export interface Tab {
  id: string;
  label: ComponentChildren;
}

export function Tabs(props: { name: string; tabs: Tab[]; chosen: string | undefined; choose(id: string): void }) {
  const { name, tabs, chosen, choose } = props;
  const onKeyDown = (index: number) => (event: KeyboardEvent) => {
    const next = moveIn(tabs, index, event, true);
    if (!next) return;
    choose(next.id);
    ((event.currentTarget as Element).parentElement?.children[tabs.indexOf(next)] as HTMLElement | undefined)?.focus();
  };
  return (
    <div class="tabs" role="tablist" aria-label={name}>
      {tabs.map(({ id, label }, index) => (
        <button
          key={id}
          type="button"
          role="tab"
          aria-selected={id === chosen}
          ref={id === chosen ? revealTab : undefined}
          tabIndex={id === chosen ? 0 : -1}
          onClick={() => choose(id)}
          onKeyDown={onKeyDown(index)}
        >
          {label}
        </button>
      ))}
    </div>
  );
}
