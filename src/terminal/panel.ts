import { Input, matchesKey } from "@earendil-works/pi-tui";
import { pick } from "../../machines/session/form-text.js";
import { bold, cyan, dim, red, yellow } from "./style.js";
import { fold, type Hint, marked, oneLine, plural, rule, wrap } from "./text.js";

/** What was chosen, as indexes of `choices` and then `actions`, or else what was typed. */
export type Entered = { chosen: number[]; text?: never } | { text: string; chosen?: never };

/** One thing that a person is asked. All its text is inert already. */
export interface Step {
  title: string;
  body(width: number): string[];
  /** These are numbered. */
  choices?: string[];
  /** Ways out, such as skipping. */
  actions?: string[];
  /** What Enter chooses at first, if anything. */
  preselected?: number | undefined;
  isMultiple?: boolean;
  /** Says what typed words are for. */
  placeholder: string;
  isSecret?: boolean | undefined;
  /** Whether this answer may be given only once all of the body has been on the screen. */
  needsReading?(entered: Entered): boolean;
}

/** Asks one step at a time: a body that scrolls, choices, and a line for words. */
export class Panel {
  #step: Step | undefined;
  #resolve: (entered: Entered) => void = () => {};
  #problem = "";
  #input = new Input();
  #cursor = -1;
  #ticked = new Set<number>();
  #body = { width: 0, lines: [] as string[] };
  /** In lines of the body: the first in sight, how many fit, and how many from its start have been in sight. */
  #window = { top: 0, height: 0, seen: 0 };

  constructor(private readonly changed: () => void) {}

  get isEmpty(): boolean {
    return this.#input.getValue() === "";
  }

  get hints(): (Hint | false)[] {
    return [["↑↓", "choose"], !!this.#step?.isMultiple && ["Space", "tick"], ["Enter", "confirm"]];
  }

  ask(step: Step): Promise<Entered> {
    this.#step = step;
    this.#input = new Input();
    this.#cursor = step.preselected ?? -1;
    this.#ticked = new Set();
    this.#body = { width: 0, lines: [] };
    this.#window = { top: 0, height: 0, seen: 0 };
    this.changed();
    return new Promise((resolve) => {
      this.#resolve = resolve;
    });
  }

  /** Shown until the next answer. */
  complain(problem: string): void {
    this.#problem = oneLine(problem);
  }

  /** An answer that needs reading shows the next page instead, as long as there is one. */
  enter(entered: Entered): void {
    const { seen } = this.#window;
    if (this.#step?.needsReading?.(entered) && (this.#body.width === 0 || seen < this.#body.lines.length)) {
      this.#window.top = seen;
      return;
    }
    this.#problem = "";
    this.#resolve(entered);
  }

  scroll(lines: number): void {
    this.#window.top += lines;
  }

  handleInput(key: string): void {
    const { choices = [], actions = [], isMultiple } = this.#step ?? {};
    const count = choices.length + actions.length;
    const isOnChoice = this.#cursor >= 0 && this.#cursor < choices.length;
    if (matchesKey(key, "up") || matchesKey(key, "down")) {
      this.#cursor = (matchesKey(key, "up") ? Math.max(0, this.#cursor) + count - 1 : this.#cursor + 1) % (count || 1);
      if (this.#typedChoice() !== undefined) this.#input.setValue("");
    } else if (matchesKey(key, "pageUp")) this.scroll(-this.#window.height);
    else if (matchesKey(key, "pageDown")) this.scroll(this.#window.height);
    else if (matchesKey(key, "space") && isMultiple && isOnChoice && this.isEmpty)
      this.#ticked.delete(this.#cursor) || this.#ticked.add(this.#cursor);
    else if (!matchesKey(key, "enter")) this.#input.handleInput(key);
    else if (!this.isEmpty) this.enter({ text: this.#input.getValue() });
    else if (isOnChoice && this.#ticked.size > 0) this.enter({ chosen: [...this.#ticked].sort((a, b) => a - b) });
    else if (this.#cursor >= 0 && count > 0) this.enter({ chosen: [this.#cursor] });
  }

  /** At most `height` lines, if those hold a line of each part. */
  render(width: number, height: number, isFocused: boolean): string[] {
    const step = this.#step;
    if (!step) return [];
    const problem = this.#problem ? wrap(this.#problem, width).map(red) : [];
    const options = this.#options(step, width, Math.max(1, Math.floor((height - 3) / 2)), isFocused);
    const answer = [...options, ...problem, this.#words(step, width, isFocused)];
    const body = this.#bodyInSight(step, width, height - answer.length - 2);
    const { top } = this.#window;
    const below = this.#body.lines.length - top - body.length;
    const outOfSight = [top > 0 && `↑ ${plural(top, "line")}`, below > 0 && `↓ ${plural(below, "more line")}`];
    const scrolling = outOfSight.filter(Boolean).join(", ");
    const between = scrolling && yellow(`${scrolling} (PgUp, PgDn)`);
    return [rule(bold(step.title), width, yellow), ...body, between, ...answer];
  }

  #bodyInSight(step: Step, width: number, room: number): string[] {
    const window = this.#window;
    if (this.#body.width !== width) {
      const wasRead = this.#body.width > 0 && window.seen >= this.#body.lines.length;
      this.#body = { width, lines: step.body(width) };
      [window.top, window.seen] = [0, wasRead ? this.#body.lines.length : 0];
    }
    const { lines } = this.#body;
    window.height = Math.max(1, room);
    window.top = Math.max(0, Math.min(window.top, lines.length - window.height));
    if (window.top <= window.seen) window.seen = Math.max(window.seen, window.top + window.height);
    return lines.slice(window.top, window.top + window.height);
  }

  #typedChoice(): number | undefined {
    const choices = this.#step?.choices ?? [];
    return pick([...choices.keys()], (index) => [choices[index] ?? ""], this.#input.getValue());
  }

  #options({ choices = [], actions = [], isMultiple }: Step, width: number, room: number, isFocused: boolean) {
    const current = this.isEmpty ? this.#cursor : (this.#typedChoice() ?? -1);
    const options = [...choices, ...actions].map((label, index) => {
      const tick = isMultiple ? (this.#ticked.has(index) ? "[x] " : "[ ] ") : "";
      const number = index < choices.length ? `${index + 1}. ${tick}` : "   ";
      const lines = wrap(label, width - number.length - 2);
      const isCurrent = isFocused && index === current;
      return isCurrent ? marked(cyan(`❯ ${number}`), lines.map(bold).map(cyan)) : marked(`  ${number}`, lines);
    });
    const lines = options.flat();
    if (lines.length <= room + 1) return lines;
    const top = Math.max(0, options.slice(0, current + 1).flat().length - room);
    return [...lines.slice(top, top + room), dim(`  ${options.length} in all (↑↓)`)];
  }

  #words({ placeholder, isSecret }: Step, width: number, isFocused: boolean): string {
    if (this.isEmpty) return isFocused ? dim(`> ${placeholder}`) : "";
    if (isSecret) return `> ${fold("•".repeat(this.#input.getValue().length), width - 2)[0]}`;
    this.#input.focused = isFocused;
    return this.#input.render(width)[0] ?? "";
  }
}
