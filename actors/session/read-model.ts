import { type Atom, createAtom } from "@xstate/store";
import type { SessionEvent } from "../../machines/session/events.js";
import type { SessionView } from "../../machines/session/status.js";
import type { Channels } from "./channels.js";

const saysTheSame = (a: SessionView, b: SessionView) =>
  a.state === b.state &&
  a.turn === b.turn &&
  a.queued === b.queued &&
  a.wait?.for === b.wait?.for &&
  a.questions.length === b.questions.length;

/** The live view of each session that has an actor. The `state` events and the list of busy sessions subscribe to it. */
export class ReadModel {
  // An atom each, so that one session's change copies nothing of the others.
  readonly #views = new Map<string, Atom<SessionView>>();
  readonly #busy = new Set<Atom<SessionView>>();

  constructor(private readonly events: Channels<SessionEvent>) {}

  get(id: string): SessionView | undefined {
    return this.#views.get(id)?.get();
  }

  list(): SessionView[] {
    return [...this.#views.values()].map((view) => view.get());
  }

  /** The sessions that are not idle, or have a prompt or a question waiting. Idle sessions cost nothing here. */
  busy(): SessionView[] {
    return [...this.#busy].map((view) => view.get());
  }

  set(next: SessionView): void {
    const known = this.#views.get(next.id);
    if (known) known.set(next);
    else this.#add(next);
  }

  #add(next: SessionView) {
    const view = createAtom(next);
    this.#views.set(next.id, view);
    let announced: SessionView | undefined;
    const announce = () => {
      // An atom does not report a change that its own subscriber caused, as a listener that approves at once does.
      while (!announced || !saysTheSame(announced, view.get())) {
        announced = view.get();
        const { id, name, turn, state, queued, wait, questions } = announced;
        if (state === "idle" && queued === 0 && questions.length === 0) this.#busy.delete(view);
        else this.#busy.add(view);
        this.events.publish(id, { type: "state", session: name, sessionId: id, turn, state, queued, wait });
      }
    };
    view.subscribe(announce);
    announce();
  }

  delete(id: string): void {
    const view = this.#views.get(id);
    if (view) this.#busy.delete(view);
    this.#views.delete(id);
  }
}
