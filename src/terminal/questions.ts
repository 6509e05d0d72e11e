import { messageOf } from "../../machines/errors.js";
import { choicesOf } from "../../machines/session/permission-options.js";
import type { FormQuestion, OpenQuestion, Question } from "../../machines/session/question-events.js";
import { partsOf, revealed, revealedLine } from "../../machines/session/question-parts.js";
import { answerOfChoice, answerOfText, REFUSAL, type TypedAnswer } from "../../machines/session/typed-answer.js";
import { route } from "../cli/client.js";
import { codeOf } from "../cli/failure.js";
import type { FollowedConversation } from "./conversation.js";
import { fillForm } from "./form.js";
import { type Entered, Panel, type Step } from "./panel.js";
import { bold, diffStyle, dim } from "./style.js";
import { fold, shown, wrap } from "./text.js";

/** Keys that come this soon were pressed before the question could be read. */
const TYPED_AHEAD = 600;

/** Puts a conversation's first open question to the person, until it is answered here or anywhere else. */
export class QuestionBox {
  #asked: { question: OpenQuestion; panel: Panel; isReadable: boolean } | undefined;
  /** The status still has these for a moment, and keys that are meant for the next prompt must not go to them. */
  readonly #answered = new Set<string>();

  constructor(
    private readonly conversation: FollowedConversation,
    private readonly changed: () => void,
    private readonly track: (request: Promise<unknown>) => void,
  ) {}

  get question(): OpenQuestion | undefined {
    return this.#asked?.question;
  }

  get panel(): Panel | undefined {
    return this.#asked?.panel;
  }

  /** Whether the question has been on the screen for long enough to be what a key is meant for. */
  get isReadable(): boolean {
    return this.#asked?.isReadable ?? false;
  }

  /** Catches up with the status, before each frame. */
  update(): void {
    const { questions = [], childQuestions = [] } = this.conversation.status ?? {};
    const question = [...questions, ...childQuestions].find(({ id }) => !this.#answered.has(this.#asking(id)));
    if (question?.id === this.question?.id) return;
    const asked = question && { question, panel: new Panel(this.changed), isReadable: false };
    this.#asked = asked;
    if (!asked) return;
    setTimeout(() => {
      asked.isReadable = true;
      this.changed();
    }, TYPED_AHEAD);
    void this.#ask(asked.question, asked.panel);
  }

  /** After a restart, a workflow's question comes again under its id, in a new turn. */
  #asking(id: string) {
    const { turn, questions = [] } = this.conversation.status ?? {};
    return questions.some((own) => own.id === id) ? `${turn} ${id}` : id;
  }

  /** If the daemon does not take the answer, the question is asked again, with the reason. */
  async send({ id }: OpenQuestion, { type, body }: TypedAnswer): Promise<void> {
    const asking = this.#asking(id);
    this.#answered.add(asking);
    this.update();
    this.changed();
    try {
      await this.conversation.post(route`/questions/${id}/${type}`, body);
    } catch (error) {
      if (codeOf(error) === "question_expired") return;
      this.#answered.delete(asking);
      this.update();
      this.panel?.complain(messageOf(error));
    }
  }

  /** A child's question has its `session`. */
  async #ask(question: OpenQuestion & { session?: string }, panel: Panel) {
    const name = question.session ?? this.conversation.status?.name ?? "";
    const answer = await ("fields" in question ? fill(panel, name, question) : choose(panel, name, question));
    this.track(this.send(question, answer));
  }
}

/** A bar begins each line, so that none can pass for Holdfast's own. */
const barred = (lines: string[]) => lines.map((line) => `${dim("│")} ${line}`);

const MARKS: Record<string, string> = { command: "$ ", directory: "in " };

/** Nothing is cut short: the person approves exactly this. */
function drawRequest(question: Question, width: number): string[] {
  const title = question.title === question.command ? [] : wrap(shown(revealedLine(question.title)), width - 2);
  const parts = partsOf(question).flatMap(({ name, text }) => {
    const lines = shown((MARKS[name] ?? "") + text);
    if (name === "detail") return wrap(lines, width - 2);
    const style = (line: string) => (name === "diff" ? diffStyle(line) : name === "command" ? bold : String);
    return lines.split("\n").flatMap((line) => fold(line, width - 2).map((part) => style(line)(part)));
  });
  return barred([...title.map(bold), ...parts]);
}

async function decide(panel: Panel, step: Pick<Step, "title" | "body">, choices: ReturnType<typeof choicesOf>) {
  const meaning = ({ chosen, text = "" }: Entered) => {
    const choice = chosen && choices[chosen[0] ?? -1];
    return choice ? answerOfChoice(choice) : answerOfText(choices, text);
  };
  const entered = await panel.ask({
    ...step,
    choices: choices.map(({ label }) => shown(revealedLine(label))),
    preselected: 0,
    placeholder: "y, n, a number, or words that refuse and tell the agent why",
    needsReading: (entered) => meaning(entered).type === "approve",
  });
  return meaning(entered);
}

function choose(panel: Panel, name: string, question: Question): Promise<TypedAnswer> {
  const body = (width: number) => drawRequest(question, width);
  return decide(panel, { title: `${name} asks for permission`, body }, choicesOf(question));
}

async function fill(panel: Panel, name: string, { message, url, fields }: FormQuestion): Promise<TypedAnswer> {
  const body = (width: number) =>
    barred([...wrap(shown(revealed(message)), width - 2), ...(url ? fold(shown(revealedLine(url)), width - 2) : [])]);
  const step = { title: `${name} asks`, body };
  if (fields.length === 0) {
    const yes = { type: "approve", label: url ? "I will open it" : "Agree" } as const;
    return decide(panel, step, [yes, { type: "deny", label: "Decline" }]);
  }
  const values = await fillForm(panel, { ...step, fields, refusal: "Decline" });
  return values ? { type: "answer", body: { values } } : REFUSAL;
}
