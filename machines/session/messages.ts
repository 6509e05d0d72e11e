/** What an agent has said in a turn. */
export interface Reply {
  /** All its messages, with a blank line between them. */
  text: string;
  /** The last message alone. */
  answer: string;
}

export const NO_REPLY: Reply = { text: "", answer: "" };

/** The reply whose last message begins at `answerAt`. */
export const replyOf = (text: string, answerAt = 0): Reply => ({ text, answer: text.slice(answerAt) });

/** Puts one blank line between messages that arrive in pieces. */
export class MessageJoiner {
  #hasWords = false;
  /** How many line breaks follow the last word. */
  #breaks = 0;
  /** Set between two messages, to the white space since the last line break. */
  #indent: string | undefined;

  get isInMessage(): boolean {
    return this.#hasWords && this.#indent === undefined;
  }

  endMessage(): void {
    if (this.#hasWords) this.#indent ??= "";
  }

  /** What `piece` adds to the reply. There is a `gap`, which may be empty, before a new message's first words. */
  add(piece: string): { gap?: string; words: string } {
    if (this.#indent === undefined) return { words: this.#count(piece) };
    const lineStart = piece.lastIndexOf("\n", piece.length - piece.trimStart().length) + 1;
    const words = (lineStart > 0 ? "" : this.#indent) + piece.slice(lineStart);
    this.#indent = piece.trim() ? undefined : words;
    if (this.#indent !== undefined) return { words: "" };
    return { gap: "\n".repeat(Math.max(0, 2 - this.#breaks)), words: this.#count(words) };
  }

  #count(piece: string) {
    const end = piece.trimEnd().length;
    if (end > 0) [this.#hasWords, this.#breaks] = [true, 0];
    for (let at = end; at < piece.length; at++) if (piece[at] === "\n") this.#breaks++;
    return piece;
  }
}
