import { describeAnswer } from "../../../machines/session/answer-text.js";
import type { SessionEvent } from "../../../machines/session/events.js";
import type { Outcome } from "../../../machines/session/outcome.js";
import { describeEnding } from "../../../machines/session/outcome-wording.js";
import type { OpenQuestion } from "../../../machines/session/question-events.js";
import type { SessionStatus } from "../../../machines/session/status.js";
import { call, lostDaemon } from "../client.js";
import { describeAnswering, describeQuestion } from "../describe.js";
import { describeFile, describeTool } from "../log.js";
import { inertLine, type JsonFlag, write } from "../output.js";
import type { Screen } from "./screen.js";

/** How long a turn is quiet before the daemon is asked what it waits for. */
const QUIET = 700;
/** A pause in the agent's own work is ordinary, and is only explained after this long. */
const LONG_PAUSE = 3000;
const PLAN_MARKS = { pending: "[ ]", in_progress: "[>]", completed: "[x]" };

/** `session` is the session's path. The questions of a turn that `isUnattended` are refused elsewhere. */
export interface ShownTurn {
  name: string;
  id: string;
  session: string;
  isUnattended?: boolean;
}

/** Shows one turn: the reply on standard output, and all else on standard error. */
export class TurnView {
  readonly #quiet = setInterval(() => this.#explainWait().catch(() => {}), QUIET);
  readonly #closed = new AbortController();
  readonly #tools = new Map<string, string>();
  readonly #questions = new Map<string, { settled: AbortController; noun: string }>();
  #asking = Promise.resolve();
  #heardAt = Date.now();
  #explained: string | undefined;

  constructor(
    private readonly screen: Screen,
    private readonly turn: ShownTurn,
    private readonly printsReply: boolean,
  ) {}

  async show(events: SessionEvent[]) {
    let text = "";
    for (const event of events) {
      if (event.type === "text") text += this.printsReply ? event.text : "";
      else if (event.type !== "thought") {
        await this.screen.reply(text);
        text = "";
        await this.#remark(event);
      }
    }
    await this.screen.reply(text);
    this.#heardAt = Date.now();
  }

  close() {
    this.#closed.abort();
    clearInterval(this.#quiet);
    for (const question of this.#questions.values()) question.settled.abort();
    this.screen.freshLine();
  }

  async #remark(event: SessionEvent) {
    switch (event.type) {
      case "tool":
        return this.#showTool(event);
      case "file":
        return this.screen.say(describeFile(event));
      case "plan":
        return this.screen.say(
          event.entries.map((step) => `${PLAN_MARKS[step.status]} ${inertLine(step.content)}`).join("\n"),
        );
      case "notice":
        return this.screen.say(event.message);
      case "permission":
      case "question":
        return this.#queueQuestion(event);
      case "answer": {
        const { settled, noun = "Question" } = this.#questions.get(event.id) ?? {};
        settled?.abort();
        this.#questions.delete(event.id);
        if (this.turn.isUnattended && event.answer === "denied")
          return this.screen.say("Refused: nobody is there to ask.");
        return this.screen.say(`${noun} ${inertLine(describeAnswer(event))}.`);
      }
      case "outcome":
        await this.screen.endReply();
        if (event.outcome.kind !== "completed") this.screen.say(describeEnding(event.outcome));
    }
  }

  #showTool(call: Extract<SessionEvent, { type: "tool" }>) {
    // While the model still writes a call, its title is a stand-in such as "Terminal".
    if (call.status === "pending" && call.input === undefined && !call.locations?.length && !call.diff) return;
    const line = describeTool(call);
    if (this.#tools.get(call.id) === line) return;
    this.#tools.set(call.id, line);
    const isUnderWay = call.status === "pending" || call.status === "in_progress";
    // A passing line would erase what a person types at a question.
    if (isUnderWay && this.screen.live && this.#questions.size === 0) this.screen.status(line);
    else this.screen.say(line);
  }

  #queueQuestion(question: OpenQuestion) {
    const settled = new AbortController();
    this.#questions.set(question.id, { settled, noun: "fields" in question ? "Question" : "Permission" });
    if (this.turn.isUnattended) return this.screen.say(`The agent asks: ${describeQuestion(question)}`);
    if (!process.stdin.isTTY || process.stdin.readableEnded || !process.stderr.isTTY) {
      return this.screen.say(
        `The agent asks: ${describeQuestion(question)}\n${describeAnswering(this.turn.name, question)}`,
      );
    }
    this.#asking = this.#asking
      .then(() => this.#ask(question, settled.signal))
      .catch((error) => this.screen.say(error.message));
  }

  async #ask(question: OpenQuestion, settled: AbortSignal) {
    const { askAtTerminal } = await import("./ask.js");
    if (!settled.aborted) await askAtTerminal(this.turn.session, question, this.screen, settled);
  }

  async #explainWait() {
    const heardAt = this.#heardAt;
    const isQuiet = () => heardAt === this.#heardAt && this.#questions.size === 0 && !this.#closed.signal.aborted;
    if (Date.now() - heardAt < QUIET / 2 || !isQuiet()) return;
    const { queue, turn, wait, state, explanation } = await call<SessionStatus>("GET", this.turn.session);
    const place = queue.indexOf(this.turn.id) + 1;
    const working = turn === this.turn.id && (wait?.on === "thinking" || wait?.on === "tool");
    if (!isQuiet() || !wait || (working && Date.now() - heardAt < LONG_PAUSE)) return;

    const line = `${place ? `Number ${place} in the queue. ` : ""}${explanation}`;
    const gist = `${place} ${state} ${wait.for}`;
    // What needs a person has to be read in full, and to stay.
    const passing = this.screen.live && (state === "running" || state === "cancelling");
    if (passing) this.screen.status(line);
    else if (gist !== this.#explained) this.screen.say(line);
    this.#explained = gist;
  }
}

/** Shows a turn to its end, and then closes the view. */
export async function showEvents(
  batches: AsyncIterable<SessionEvent[]>,
  view: TurnView,
  screen: Screen,
  flags: JsonFlag & { answer?: boolean },
): Promise<Outcome> {
  try {
    for await (const events of batches) {
      if (flags.json) await write(events.map((event) => `${JSON.stringify(event)}\n`).join(""));
      await view.show(events);
      const last = events.at(-1);
      if (last?.type !== "outcome") continue;
      if (flags.answer) await screen.reply(last.outcome.answer).then(() => screen.endReply());
      return last.outcome;
    }
    throw lostDaemon();
  } finally {
    view.close();
  }
}
