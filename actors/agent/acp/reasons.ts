import { setImmediate as nextTask } from "node:timers/promises";

/**
 * Why a person refused. ACP's answers have no place for that, so it goes to the agent as a steer, or else as a prompt
 * once the agent has stopped.
 */
export class Reasons {
  #untold: string[] = [];
  #steered: string[] = [];
  #steering: Promise<void> = Promise.resolve();

  constructor(private readonly steer: (text: string) => Promise<boolean>) {}

  /** `subject` is the agent's own text, so it is quoted. With `endsTurn`, a steer would come too late. */
  add(subject: string, reason: string, endsTurn: boolean): void {
    const text = `I refused your request ${JSON.stringify(subject)}. My reason: ${reason}`;
    this.#steering = this.#steering.then(async () => {
      // The refusal itself is written first.
      await nextTask();
      (!endsTurn && (await this.steer(text)) ? this.#steered : this.#untold).push(text);
    });
  }

  /** Resolves once every reason so far is either with the agent or `take`n next. A turn that is cut drops its steers. */
  async promptEnded(wasCut: boolean): Promise<void> {
    await this.#steering;
    if (wasCut) this.#untold.unshift(...this.#steered);
    this.#steered = [];
  }

  /** What the agent has not been told, if anything. */
  take(): string | undefined {
    return this.#untold.splice(0).join("\n\n") || undefined;
  }
}
