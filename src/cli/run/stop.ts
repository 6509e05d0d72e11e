import { constants } from "node:os";
import { codeOf, EXIT } from "../failure.js";
import { note } from "../output.js";

/** Why a run ends early. Nothing here exits, since the agent's processes have to end first. */
export class Stop {
  readonly #asked = new AbortController();
  readonly #forced = new AbortController();
  /** The agent is to be asked to stop. Its reason is the exit code. */
  readonly asked: AbortSignal = this.#asked.signal;
  /** The agent is to be ended at once. */
  readonly forced: AbortSignal = this.#forced.signal;

  /** Until this is called, a signal ends the process as usual. */
  takeSignals(): void {
    process.on("SIGINT", () => {
      if (this.asked.aborted) return this.#force(EXIT.cancelled);
      this.ask(EXIT.cancelled, "Cancelling; Ctrl+C again ends the agent at once.");
    });
    // Whoever sends these kills soon after, and nothing could end the agent then.
    for (const name of ["SIGTERM", "SIGHUP", "SIGQUIT"] as const)
      process.on(name, () => this.#force(128 + constants.signals[name]));
    process.stdout.removeAllListeners("error").on("error", (error) => {
      if (codeOf(error) !== "EPIPE") note(`holdfast: standard output cannot be written: ${error.message}`);
      this.#force(codeOf(error) === "EPIPE" ? 128 + constants.signals.SIGPIPE : EXIT.failure);
    });
  }

  ask(code: number, why: string): void {
    if (!this.asked.aborted) note(`${process.stderr.isTTY ? "\n" : ""}${why}`);
    this.#asked.abort(code);
  }

  #force(code: number) {
    this.#asked.abort(code);
    this.#forced.abort();
  }
}
