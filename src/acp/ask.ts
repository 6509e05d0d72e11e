import type {
  PermissionOptionKind,
  RequestPermissionRequest,
  ToolCall,
  ToolCallContent,
} from "@agentclientprotocol/sdk";
import { isForm, type Values } from "../../machines/agent/form.js";
import { describeField } from "../../machines/session/form-text.js";
import { choicesOf, lasts, type PermissionChoice } from "../../machines/session/permission-options.js";
import type { FormQuestion, OpenQuestion, Question } from "../../machines/session/question-events.js";
import { partsOf, revealedLine } from "../../machines/session/question-parts.js";
import { answerOfChoice, REFUSAL, type TypedAnswer } from "../../machines/session/typed-answer.js";
import { describePart, describeQuestion } from "../cli/describe.js";
import { diffContent, fenced, textContent, toolKind } from "./content.js";
import type { Editor } from "./editor.js";
import { buttonSteps, schemaOf } from "./forms.js";

interface Button<Meaning> {
  label: string;
  kind: PermissionOptionKind;
  meaning: Meaning;
}

const DECLINE = { label: "Decline", kind: "reject_once", meaning: REFUSAL } as const;

/** A question as ACP shows one: as a tool call. Nothing is cut short, since the person approves exactly this. */
export function cardOf(question: OpenQuestion): ToolCall & { content: ToolCallContent[] } {
  const heading = { toolCallId: `question/${question.id}`, title: revealedLine(question.title) };
  if (isForm(question))
    return { ...heading, kind: "other", content: [textContent(fenced(describeQuestion(question)))] };
  const { kind, input, paths = [] } = question;
  const parts = partsOf(question);
  // With several files, a changed line could pass for the heading of another.
  const diff = parts.find(({ name, text }) => name === "diff" && !text.includes("\n--- "));
  const rest = parts.filter((part) => part !== diff).map(describePart);
  const content = [
    ...(rest.length > 0 ? [textContent(fenced(rest.join("").replaceAll("\n  ", "\n").slice(1)))] : []),
    ...(diff ? diffContent(diff.text, paths) : []),
  ];
  return { ...heading, kind: toolKind(kind), content, rawInput: input, locations: paths.map((path) => ({ path })) };
}

/** Puts one question to the person. `settled` withdraws it. */
export class Asking {
  constructor(
    private readonly editor: Editor,
    private readonly question: OpenQuestion,
    private readonly settled: AbortSignal,
  ) {}

  /** Nothing if the editor cannot ask it, or has put it away unanswered. `problem` is what was wrong the last time. */
  answer(problem?: string): Promise<TypedAnswer | undefined> {
    const { question } = this;
    return isForm(question) ? this.#fill(question, problem) : this.#permit(question);
  }

  #permit(question: Question) {
    const buttons = choicesOf(question).map((choice) => ({
      label: choice.label,
      kind: kindOf(choice, question),
      meaning: answerOfChoice(choice),
    }));
    return this.#choose<TypedAnswer>(buttons);
  }

  async #fill({ message, fields, url }: FormQuestion, problem?: string): Promise<TypedAnswer | undefined> {
    if (fields.length === 0) {
      const label = url ? "I will open it" : "Agree";
      return this.#choose<TypedAnswer>([{ label, kind: "allow_once", meaning: { type: "approve" } }, DECLINE]);
    }
    const { client, sessionId, capabilities } = this.editor;
    const requestedSchema = capabilities.elicitation?.form && schemaOf(fields);
    if (!requestedSchema) return this.#fillByButtons(buttonSteps(fields));
    const response = await client.request(
      "elicitation/create",
      { sessionId, mode: "form", message: problem ? `${message}\n\n${problem}` : message, requestedSchema },
      this.#withdrawal(),
    );
    if (response.action === "decline") return REFUSAL;
    if (response.action !== "accept") return undefined;
    return { type: "answer", body: { values: ("content" in response && response.content) || {} } };
  }

  async #fillByButtons(steps: ReturnType<typeof buttonSteps>): Promise<TypedAnswer | undefined> {
    const values: Values = {};
    for (const { field, buttons } of steps ?? []) {
      const offered = buttons.map((button) => ({ label: button.label, kind: "allow_once" as const, meaning: button }));
      const title = describeField(field)[0];
      const pressed = await this.#choose<(typeof buttons)[number] | TypedAnswer>([...offered, DECLINE], title);
      if (!pressed || "type" in pressed) return pressed;
      if (pressed.value !== undefined) values[field.name] = pressed.value;
    }
    return steps && { type: "answer", body: { values } };
  }

  async #choose<Meaning>(buttons: Button<Meaning>[], title?: string): Promise<Meaning | undefined> {
    const { client, sessionId } = this.editor;
    const toolCall = { ...cardOf(this.question), status: "pending" as const, ...(title && { title }) };
    const options = buttons.map(({ label, kind }, at) => ({ optionId: `${at}`, name: revealedLine(label), kind }));
    const request: RequestPermissionRequest = { sessionId, toolCall, options };
    const { outcome } = await client.request("session/request_permission", request, this.#withdrawal());
    if (outcome.outcome !== "selected") return undefined;
    return buttons[options.findIndex(({ optionId }) => optionId === outcome.optionId)]?.meaning;
  }

  #withdrawal() {
    this.settled.throwIfAborted();
    return { cancellationSignal: this.settled, stopWaitingOnCancel: true };
  }
}

function kindOf({ type, option, remember }: PermissionChoice, { options = [] }: Question): PermissionOptionKind {
  const isLasting = remember || options.some((offered) => offered.id === option && lasts(offered));
  return `${type === "approve" ? "allow" : "reject"}_${isLasting ? "always" : "once"}`;
}
