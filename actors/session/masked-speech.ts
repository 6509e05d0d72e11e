import { sharedLength } from "../../machines/session/tool-output.js";
import type { Secrets } from "../secrets.js";

/** Many words end in a letter or two that a secret begins with. So few give nothing away. */
const HARMLESS = 3;

/** Masks text that arrives in pieces. Each method returns what can be shown now. */
export class MaskedSpeech {
  /** The end of the text so far, which may be the beginning of a secret. */
  #tail = "";
  /** How much of the tail has been shown all the same. */
  #shown = 0;

  constructor(private readonly secrets: Secrets) {}

  /** How many characters wait to be shown. */
  get withheld(): number {
    return this.#tail.length - this.#shown;
  }

  add(piece: string): string {
    const text = this.#tail ? this.secrets.rejoin(this.#tail + piece, this.#tail.length) : piece;
    return this.#show(text, this.secrets.safeLength(text));
  }

  /** Another event comes between two pieces. A word's last letters go before it; more waits for the next piece. */
  pause(): string {
    if (this.withheld === 0 || this.#tail.trimEnd().length > HARMLESS) return "";
    const rest = this.#tail.slice(this.#shown);
    this.#shown = this.#tail.length;
    return rest;
  }

  end(): string {
    return this.#show(this.#tail, this.#tail.length);
  }

  #show(text: string, length: number) {
    const masked = this.secrets.mask(text.slice(0, length));
    const repeated = sharedLength(text.slice(0, this.#shown), masked);
    this.#tail = text.slice(length);
    this.#shown = Math.max(0, this.#shown - length);
    return masked.slice(repeated);
  }
}
