import { fstatSync } from "node:fs";
import { clip, inertLine, note, write } from "../output.js";

const ERASE_LINE = "\r\x1b[2K";

/** As after `2>&1`. */
function areOutputsOneFile(): boolean {
  const [output, errors] = [fstatSync(1), fstatSync(2)];
  return output.dev === errors.dev && output.ino === errors.ino;
}

/** Keeps the reply, the remarks and one passing status line from running into each other, on a terminal or in a log. */
export class Screen {
  readonly live = process.stderr.isTTY && process.env.TERM !== "dumb";
  readonly #sharesLines = (process.stdout.isTTY && process.stderr.isTTY) || areOutputsOneFile();
  #cursorInReply = false;
  /** A remark has ended the reply's line, in place of the reply's own next line break. */
  #lineWasEnded = false;
  #half = "";
  #status: string | undefined;

  async reply(piece: string) {
    // Half of a character, written alone, would come out as U+FFFD.
    const joined = this.#half + piece;
    this.#half = /[\ud800-\udbff]/.test(joined.slice(-1)) ? joined.slice(-1) : "";
    const text = this.#half ? joined.slice(0, -1) : joined;
    if (!text) return;
    this.#eraseStatus();
    this.#cursorInReply = !text.endsWith("\n");
    const shown = this.#lineWasEnded ? text.replace(/^\n/, "") : text;
    this.#lineWasEnded = false;
    await write(shown);
  }

  /** Ends the reply's last line. */
  async endReply() {
    if (this.#cursorInReply) await this.reply("\n");
  }

  say(text: string) {
    this.freshLine();
    note(text);
  }

  /** Shown until the next output. Only for a `live` screen. */
  status(text: string) {
    this.freshLine();
    this.#status = clip(inertLine(text), (process.stderr.columns || 80) - 1);
    process.stderr.write(this.#status);
  }

  freshLine() {
    this.#eraseStatus();
    if (!this.#cursorInReply || !this.#sharesLines) return;
    process.stderr.write("\n");
    this.#cursorInReply = false;
    this.#lineWasEnded = true;
  }

  #eraseStatus() {
    if (this.#status !== undefined) process.stderr.write(ERASE_LINE);
    this.#status = undefined;
  }
}
