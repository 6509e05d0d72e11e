import { type Atom, createAtom } from "@xstate/store";
import type { SessionEvent } from "../../machines/session/events.js";
import { needOf, quietAt } from "../../machines/session/needs.js";
import type { SessionView } from "../../machines/session/status.js";
import type { Clock } from "../clock.js";
import type { Channels } from "./channels.js";

const saysTheSame = (a: SessionView, b: SessionView) =>
  a.state === b.state &&
  a.needs === b.needs &&
  a.turn === b.turn &&
  a.queued === b.queued &&
  a.wait?.for === b.wait?.for &&
  a.questions.length === b.questions.length;

/** The live view of each session that has an actor. The `state` events and the list of busy sessions subscribe to it. */
export class ReadModel {
  // An atom each, so that one session's change copies nothing of the others.
  readonly #views = new Map<string, Atom<SessionView>>();
  readonly #busy = new Set<Atom<SessionView>>();
  /** One for all sessions, set for the first turn that can fall quiet. None while no session is busy. */
  #quietTimer: { at: number; timer: unknown } | undefined;

  constructor(
    private readonly events: Channels<SessionEvent>,
    private readonly clock: Clock,
    /** `timeouts.quiet`, as it is now. */
    private readonly quiet: () => number,
  ) {}

  /** Fills in `needs`, in place. */
  withNeeds(view: SessionView): SessionView {
    view.needs = needOf(view, this.clock.now(), this.quiet());
    return view;
  }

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
    this.withNeeds(next);
    const at = next.needs ? undefined : quietAt(next, this.quiet());
    if (at !== undefined && at < (this.#quietTimer?.at ?? Number.POSITIVE_INFINITY)) this.#lookForQuietAt(at);
    if (known) known.set(next);
    else this.#add(next);
  }

  #lookForQuietAt(at: number) {
    this.#clearQuietTimer();
    const look = () => {
      this.#quietTimer = undefined;
      for (const view of this.#busy) if (!view.get().needs) this.set({ ...view.get() });
    };
    this.#quietTimer = { at, timer: this.clock.setTimeout(look, at - this.clock.now()) };
  }

  #clearQuietTimer() {
    if (this.#quietTimer) this.clock.clearTimeout(this.#quietTimer.timer);
    this.#quietTimer = undefined;
  }

  #rest(view: Atom<SessionView>) {
    this.#busy.delete(view);
    if (this.#busy.size === 0) this.#clearQuietTimer();
  }

  #add(next: SessionView) {
    const view = createAtom(next);
    this.#views.set(next.id, view);
    let announced: SessionView | undefined;
    const announce = () => {
      // An atom does not report a change that its own subscriber caused, as a listener that approves at once does.
      while (!announced || !saysTheSame(announced, view.get())) {
        announced = view.get();
        const { id, name, turn, state, queued, wait, needs, questions } = announced;
        if (state === "idle" && queued === 0 && questions.length === 0) this.#rest(view);
        else this.#busy.add(view);
        this.events.publish(id, { type: "state", session: name, sessionId: id, turn, state, queued, wait, needs });
      }
    };
    view.subscribe(announce);
    announce();
  }

  delete(id: string): void {
    const view = this.#views.get(id);
    if (view) this.#rest(view);
    this.#views.delete(id);
  }
}
