import { constants } from "node:os";
import { CURSOR_MARKER, matchesKey, ProcessTerminal, setCapabilities, TUI } from "@earendil-works/pi-tui";
import { fit } from "./text.js";

/** What fills the terminal. */
export interface View {
  /** At most `height` lines, and none while there is nothing to show yet. */
  render(width: number, height: number): string[];
  handleInput(key: string): void;
  /** The mouse's wheel, downwards for a positive count. */
  scroll(lines: number): void;
  close(): void;
}

/** Saves the title, and turns on the alternate screen and the reports of the mouse's wheel. */
const ENTER = "\x1b[22;0t\x1b[?1049h\x1b[H\x1b[?1000h\x1b[?1006h";
const LEAVE = "\x1b[?1006l\x1b[?1000l\x1b[?1049l\x1b[23;0t";
const ERASE_SCROLLBACK = "\x1b[3J";
const WHEEL = new Map([
  ["64", -3],
  ["65", 3],
]);
/** Control characters, but for styles and the cursor's place. */
const UNWANTED = new RegExp(`(\x1b\\[[\\d;]*m|${CURSOR_MARKER})|[\\p{Cc}\u202a-\u202e\u2066-\u2069]`, "gu");

/** xterm reports a capital as Shift with a code, once pi-tui has asked for Shift+Enter. Only its editor reads that. */
function withoutShift(key: string): string {
  const code = key.startsWith("\x1b[27;2;") ? Number.parseInt(key.slice("\x1b[27;2;".length), 10) : 0;
  return code >= 32 && code !== 127 && code <= 0x10ffff ? String.fromCodePoint(code) : key;
}

/** Draws on the alternate screen, so that the shell's screen and its scrollback come back as they were. */
class AlternateScreen extends ProcessTerminal {
  override start(onInput: (data: string) => void, onResize: () => void) {
    this.write(ENTER);
    super.start(onInput, onResize);
  }

  override stop() {
    super.stop();
    this.write(LEAVE);
  }

  override write(data: string) {
    super.write(data.replace(ERASE_SCROLLBACK, ""));
  }
}

/** Owns the terminal, and gives it back however the process ends. */
export class Display {
  readonly tui = new TUI(new AlternateScreen());
  #view: View | undefined;
  #title = "";

  readonly redraw = () => this.tui.requestRender();

  start(): void {
    // A link shows its address, which a hyperlink would hide behind the agent's own words.
    setCapabilities({ images: null, trueColor: false, hyperlinks: false });
    const root = {
      render: (width: number) => this.#frame(width),
      handleInput: (key: string) => this.#handleInput(key),
      invalidate() {},
    };
    this.tui.addChild(root);
    this.tui.setFocus(root);
    // This also precedes the report of an uncaught error. A terminal that has hung up refuses it.
    process.once("exit", () => this.tui.stop());
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const)
      process.on(signal, () => process.exit(128 + constants.signals[signal]));
    process.stdin.on("end", () => process.exit()).on("error", () => process.exit());
    this.tui.start();
  }

  show(view: View | undefined): void {
    this.#view?.close();
    this.#view = view;
    this.redraw();
  }

  ring(): void {
    this.tui.terminal.write("\x07");
  }

  setTitle(title: string): void {
    if (title !== this.#title) this.tui.terminal.setTitle(title);
    this.#title = title;
  }

  /** Late reports of keys would otherwise reach the shell. */
  drainInput(): Promise<void> {
    return this.tui.terminal.drainInput(300, 20);
  }

  #frame(width: number): string[] {
    const { rows } = this.tui.terminal;
    const lines = this.#view?.render(width, rows).slice(-rows) ?? [];
    return Array.from({ length: lines.length && rows }, (_, row) =>
      fit((lines[row] ?? "").replace(UNWANTED, "$1"), width),
    );
  }

  #handleInput(key: string) {
    if (key.startsWith("\x1b[<")) this.#view?.scroll(WHEEL.get(key.slice(3).split(";")[0] ?? "") ?? 0);
    else if (matchesKey(key, "ctrl+z")) this.#suspend();
    else if (matchesKey(key, "ctrl+l")) this.tui.requestRender(true);
    else this.#view?.handleInput(withoutShift(key));
  }

  #suspend() {
    this.tui.stop();
    // The whole group, as the terminal would. This returns at `fg`, or at once where no shell controls jobs.
    process.kill(0, "SIGTSTP");
    this.tui.start();
    this.tui.terminal.setTitle(this.#title);
    this.tui.requestRender(true);
  }
}
