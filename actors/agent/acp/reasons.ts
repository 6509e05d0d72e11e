import { setImmediate as nextTask } from "node:timers/promises";
import type { Told } from "../../../machines/agent/handover.js";
import { escapeMentions } from "../../../machines/agent/mentions.js";

/**
 * Why a person refused. ACP's answers have no place for that, so it goes to the agent as a steer, or else as a prompt
 * once the agent has stopped.
 */
export class Reasons {
  #untold: string[] = [];
  #steered: string[] = [];
  /** Those of earlier turns. */
  #waiting: string[] = [];
  /** What an earlier host told the agent, of the refusals that the replay of its turn adds again. */
  #toldEarlier: string[] = [];
  #steering: Promise<void> = Promise.resolve();

  constructor(private readonly steer: (text: string) => Promise<boolean>) {}

  /** `subject` is the agent's own text, so it is quoted. With `endsTurn`, a steer would come too late. */
  add(subject: string, reason: string, endsTurn: boolean): void {
    const text = `I refused your request ${escapeMentions(JSON.stringify(subject))}. My reason: ${reason}`;
    const earlier = this.#toldEarlier.indexOf(text);
    if (earlier >= 0) return void this.#toldEarlier.splice(earlier, 1);
    this.#steering = this.#steering.then(async () => {
      // The refusal itself is written first.
      await nextTask();
      (!endsTurn && (await this.steer(text)) ? this.#steered : this.#untold).push(text);
    });
  }

  resume(told: readonly Told[]): void {
    this.#toldEarlier = told.flatMap(({ reasons }) => reasons);
    // Steers since the latest prompt, which are lost if that is cut.
    this.#steered = told.slice(told.findLastIndex(({ request }) => request) + 1).flatMap(({ reasons }) => reasons);
  }

  /** Resolves once every reason so far is either with the agent or `take`n next. A turn that is cut drops its steers. */
  async promptEnded(wasCut: boolean): Promise<void> {
    await this.#steering;
    if (wasCut) this.#untold.unshift(...this.#steered);
    this.#steered = [];
  }

  /** What goes with a turn's first prompt. A command would take it for its argument, so it waits for a later turn. */
  takeEarlier(isCommand: boolean): string | undefined {
    this.#toldEarlier = [];
    this.#waiting.push(...this.#untold.splice(0));
    return isCommand ? undefined : this.#waiting.splice(0).join("\n\n") || undefined;
  }

  /** What the agent has not been told in this turn. */
  take(): string[] {
    return this.#untold.splice(0);
  }
}
