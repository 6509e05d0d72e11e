import type { Prompt } from "../../machines/agent/content.js";
import type { Access } from "../../machines/agent/options.js";
import type { Health, Loan } from "../../machines/agent/port.js";
import type { Conversation } from "./conversation.js";
import type { Place } from "./place.js";
import type { AgentProcess } from "./process.js";

/** The session's handle on a conversation that is open in a process. */
export class AcpLoan implements Loan {
  readonly conversation: string;
  readonly canSteer: boolean;
  readonly speaksLate: boolean;
  readonly #process: AgentProcess;
  /** Why the access could not be narrowed, which is the real cause when the turn is then stopped. */
  #refusal: unknown;

  constructor(
    private readonly place: Place,
    private readonly talk: Conversation,
    private readonly onFailure: (error: unknown) => void,
  ) {
    this.conversation = talk.conversation as string;
    this.canSteer = talk.canSteer;
    this.speaksLate = place.launch.preset.speaksLate ?? false;
    this.#process = place.process as AgentProcess;
  }

  async check(): Promise<Health> {
    const process = this.#process;
    // Otherwise a queue of turns that use tools would never let a waiting session have the process.
    const { looking } = this.place;
    if (looking) await looking;
    if (process.connection.isDying) process.send({ type: "exited" });
    if (process.phase === "ending" && !process.wasDismissed) {
      await process.gone;
      return { state: "dead", cause: process.fault().message };
    }
    const hasRoom = process.phase === "running" && process.turns < process.turnLimit;
    const mayStay = process.occupants.has(this.place) ? process.phase !== "ending" : hasRoom;
    if (!mayStay || !this.place.isHeld || this.talk.isTooWide) return { state: "recalled" };
    this.place.send({ type: "claim" });
    if (!(await this.talk.wasShutDown())) return { state: "ready" };
    return { state: "dead", cause: `Agent ${this.place.launch.name} shut the conversation down.` };
  }

  prompt(prompt: Prompt) {
    return this.talk.prompt(prompt).catch((error) => {
      this.onFailure(error);
      throw this.#refusal ?? error;
    });
  }

  steer(prompt: Prompt) {
    return this.talk.steer(prompt);
  }

  cancel(how?: "regardless") {
    this.talk.cancel(how);
  }

  restrict(access: Access) {
    return this.talk.restrict(access).catch((error) => {
      this.#refusal = error;
      throw error;
    });
  }

  rest() {
    this.place.send({ type: "rest", usedTools: this.talk.usedTools });
  }

  async hasBackgroundWork() {
    return this.place.isHeld && this.talk.hasBackgroundWork();
  }

  release() {
    return this.place.end(this.talk.isPrompting ? "discard" : "release");
  }

  async discard() {
    const { mustSpareOthers } = this.place;
    if (mustSpareOthers) this.#process.send({ type: "drain" });
    await this.place.end(mustSpareOthers ? "release" : "discard");
    if (this.#process.survivors) throw this.#process.survivors;
  }
}
