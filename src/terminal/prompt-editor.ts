import {
  type AutocompleteItem,
  type AutocompleteProvider,
  CombinedAutocompleteProvider,
  Editor,
  type TUI,
} from "@earendil-works/pi-tui";
import { inert } from "../cli/output.js";
import { EDITOR_THEME } from "./style.js";

/** The editor would turn a tab into spaces, and a pasted Makefile would no longer be one. */
const TAB = "␉";
const toEditor = (text: string) => inert(text).replaceAll("\t", TAB);
const fromEditor = (text: string) => text.replaceAll(TAB, "\t");

/** The lines that the start of a slash command can become. */
export type Completions = (typed: string) => AutocompleteItem[];

/** Only what begins with the typed text is offered, since Enter runs the offer. Tab also completes paths. */
function completing(completions: Completions, cwd: string): AutocompleteProvider {
  const paths = new CombinedAutocompleteProvider([], cwd);
  const offered = new WeakSet<AutocompleteItem>();
  return {
    async getSuggestions(lines, line, column, options) {
      const typed = lines.join("\n");
      if (!typed.startsWith("/")) return paths.getSuggestions(lines, line, column, options);
      const items = completions(typed).filter(({ value }) => value.startsWith(typed));
      for (const item of items) offered.add(item);
      return items.length === 0 || items.some(({ value }) => value === typed) ? null : { items, prefix: typed };
    },
    applyCompletion(lines, cursorLine, cursorCol, item, prefix) {
      if (!offered.has(item)) return paths.applyCompletion(lines, cursorLine, cursorCol, item, prefix);
      // Keys can come faster than offers.
      if (!item.value.startsWith(lines.join("\n"))) return { lines, cursorLine, cursorCol };
      return { lines: [`${item.value} `], cursorLine: 0, cursorCol: item.value.length + 1 };
    },
  };
}

/** Several lines, history, paste and completion. */
export class PromptEditor {
  readonly #editor: Editor;

  constructor(tui: TUI, cwd: string, completions: Completions, onSubmit: (text: string) => void) {
    this.#editor = new Editor(tui, EDITOR_THEME, { paddingX: 2, autocompleteMaxVisible: 8 });
    this.#editor.setAutocompleteProvider(completing(completions, cwd));
    this.#editor.onSubmit = (text) => onSubmit(fromEditor(text));
  }

  get text(): string {
    return fromEditor(this.#editor.getExpandedText());
  }

  set text(text: string) {
    this.#editor.setText(toEditor(text));
  }

  get isEmpty(): boolean {
    return this.#editor.getText() === "";
  }

  get isCompleting(): boolean {
    return this.#editor.isShowingAutocomplete();
  }

  remember(text: string): void {
    this.#editor.addToHistory(toEditor(text));
  }

  handleInput(key: string): void {
    this.#editor.handleInput(key.startsWith("\x1b[200~") ? key.replaceAll("\t", TAB) : key);
  }

  render(width: number): string[] {
    this.#editor.focused = true;
    // It cannot wrap a wide character in less.
    return this.#editor.render(Math.max(8, width));
  }
}
