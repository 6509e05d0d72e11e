import type { WorkflowStep } from "../../../actors/workflow/api.js";
import type { FollowedEvent } from "../../../machines/session/events.js";
import { isQuestion, type OpenQuestion } from "../../../machines/session/question-events.js";
import { questionsInTree } from "../../../machines/session/questions-in-tree.js";
import type { SessionStatus } from "../../../machines/session/status.js";
import { keepFollowing, streamOf } from "../../terminal/streams.js";
import { call, route } from "../client.js";
import { describeAnswering, describeQuestion } from "../describe.js";
import { askAtTerminal } from "../send/ask.js";
import type { Screen } from "../send/screen.js";

/** Puts the questions of a run's sessions to the person who follows it: in place at a terminal, else as a notice. */
export class RunQuestions {
  /** By session name. */
  readonly #listeners = new Map<string, AbortController>();
  /** By question id. Each aborts once its question is settled. */
  readonly #asked = new Map<string, AbortController>();
  /** One question at a time has the terminal. */
  #asking: Promise<unknown> = Promise.resolve();

  constructor(private readonly screen: Screen) {}

  /** To the sessions of these steps, and to no others. */
  listenTo(steps: WorkflowStep[]): void {
    const names = new Set(steps.flatMap(({ kind, session }) => (kind !== "command" && session) || []));
    for (const [name, listener] of this.#listeners)
      if (!names.has(name) && this.#listeners.delete(name)) listener.abort();
    for (const name of names) {
      if (this.#listeners.has(name)) continue;
      const listener = new AbortController();
      this.#listeners.set(name, listener);
      // A step is stored before its session is, and a daemon may be replaced, so a failure only means another try.
      void keepFollowing(
        (connected) => this.#follow(name, connected, listener.signal),
        () => {},
        listener.signal,
      );
    }
  }

  async #follow(name: string, connected: () => void, signal: AbortSignal) {
    const path = route`/v1/sessions/${name}`;
    const mine: string[] = [];
    try {
      for await (const events of streamOf<FollowedEvent>(`${path}/events?history=0`, signal)) {
        connected();
        for (const event of events) {
          if (event.type === "answer") this.#asked.get(event.id)?.abort();
          if (!isQuestion(event) || this.#asked.get(event.id)?.signal.aborted === false) continue;
          // A replayed turn also has questions that are settled.
          if (!questionsInTree(await call<SessionStatus>("GET", path)).some(({ id }) => id === event.id)) continue;
          mine.push(event.id);
          this.#ask(event.session, event);
        }
      }
    } finally {
      for (const id of mine) this.#asked.get(id)?.abort();
    }
  }

  #ask(name: string, question: OpenQuestion) {
    const settled = new AbortController();
    this.#asked.set(question.id, settled);
    if (!process.stdin.isTTY || !process.stderr.isTTY)
      return this.screen.say(`${name} asks: ${describeQuestion(question)}\n${describeAnswering(name, question)}`);
    const ask = () => askAtTerminal(route`/v1/sessions/${name}`, question, this.screen, settled.signal, name);
    this.#asking = this.#asking
      .then(() => (settled.signal.aborted ? undefined : ask()))
      .catch((error) => this.screen.say(`The answer was not taken: ${error.message}`));
  }
}
