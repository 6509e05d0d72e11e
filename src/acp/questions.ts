import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../machines/errors.js";
import { describeAnswer } from "../../machines/session/answer-text.js";
import type { AnswerRecord, OpenQuestion } from "../../machines/session/question-events.js";
import { revealedLine } from "../../machines/session/question-parts.js";
import { call, route } from "../cli/client.js";
import { describeAnswering, describeQuestion } from "../cli/describe.js";
import { codeOf } from "../cli/failure.js";
import { whenBack } from "../cli/send/reconnect.js";
import { Asking, cardOf } from "./ask.js";
import { fenced, textContent } from "./content.js";
import type { Editor } from "./editor.js";

/** A client that answers by itself would give the same wrong values for ever. */
const TRIES = 3;
const NEXT_TRY = 1000;

interface Shown {
  question: OpenQuestion & { session: string; turn?: string | undefined };
  settled: AbortController;
  asking?: Promise<void>;
}

/** In a cluster, the answer waits for a home that is down, whose agent may still be asking. */
async function deliver(path: string, body: object | undefined, settled: AbortSignal) {
  for (; !settled.aborted; await sleep(NEXT_TRY)) {
    try {
      return void (await whenBack(() => call("POST", path, body)));
    } catch (error) {
      if (codeOf(error) !== "node_down") throw error;
    }
  }
}

/** A session's open questions in the editor. The first answer anywhere counts. */
export class EditorQuestions {
  readonly #open = new Map<string, Shown>();

  constructor(
    private readonly editor: Editor,
    /** The session's path. */
    private readonly session: string,
  ) {}

  /** Shows the question without buttons, since a replayed one may be followed by its answer. */
  async show(question: Shown["question"]): Promise<void> {
    if (this.#open.has(question.id)) return;
    this.#open.set(question.id, { question, settled: new AbortController() });
    await this.editor.update({ sessionUpdate: "tool_call", ...cardOf(question), status: "pending" });
  }

  askOpen(): void {
    for (const shown of this.#open.values()) shown.asking ??= this.#ask(shown);
  }

  async settle(record: AnswerRecord): Promise<void> {
    const shown = this.#open.get(record.id);
    if (!shown) return;
    this.#open.delete(record.id);
    shown.settled.abort();
    const { toolCallId, title } = cardOf(shown.question);
    const answer = revealedLine(describeAnswer(record));
    // The status also takes the buttons away in an editor that does not know `$/cancel_request`.
    await this.editor.update({
      sessionUpdate: "tool_call_update",
      toolCallId,
      title: `${answer.charAt(0).toUpperCase()}${answer.slice(1)}: ${title}`,
      // As an edit or a command, it would look like a second one.
      kind: "other",
      locations: [],
      content: [textContent(fenced(describeQuestion(shown.question)))],
      status: record.answer === "allowed" || record.answer === "answered" ? "completed" : "failed",
    });
  }

  /** For questions whose answers no event will tell. */
  async withdraw(isGone: (question: Shown["question"]) => boolean): Promise<void> {
    for (const [id, { question }] of this.#open) if (isGone(question)) await this.settle({ id, answer: "withdrawn" });
  }

  /** The questions stay open for the terminal and the phone. */
  leave(): void {
    for (const { settled } of this.#open.values()) settled.abort();
  }

  async #ask({ question, settled: { signal } }: Shown) {
    const asking = new Asking(this.editor, question, signal);
    let problem: string | undefined;
    for (let tries = 0; tries < TRIES; tries++) {
      try {
        const answer = await asking.answer(problem);
        if (!answer) break;
        const path = this.session + route`/questions/${question.id}/${answer.type}`;
        return await deliver(path, answer.body, signal);
      } catch (error) {
        if (codeOf(error) === "question_expired") return;
        problem = messageOf(error);
        if (codeOf(error) !== "invalid_argument") break;
      }
    }
    if (signal.aborted) return;
    // Only a person refuses: an editor that closes, or cannot ask, leaves the question to the other places.
    const { toolCallId, content } = cardOf(question);
    const elsewhere = [problem, describeAnswering(question.session, question)].filter(Boolean).join("\n");
    await this.editor.update({
      sessionUpdate: "tool_call_update",
      toolCallId,
      title: `Waiting for an answer outside the editor: ${revealedLine(question.title)}`,
      content: [...content, textContent(fenced(elsewhere))],
    });
  }
}
