import { type Field, isForm, type Values } from "../../../machines/agent/form.js";
import { describeField, describeInput, maySkip, stepsOf, valuesFromText } from "../../../machines/session/form-text.js";
import { expectation } from "../../../machines/session/form-values.js";
import { choicesOf, hasPlainYes } from "../../../machines/session/permission-options.js";
import type { FormQuestion, OpenQuestion, Question } from "../../../machines/session/question-events.js";
import { revealedLine } from "../../../machines/session/question-parts.js";
import { answerOfText, REFUSAL, type TypedAnswer } from "../../../machines/session/typed-answer.js";
import { call, route } from "../client.js";
import { describeLength, describeQuestion } from "../describe.js";
import { codeOf } from "../failure.js";
import { readLine } from "./read-line.js";
import { whenBack } from "./reconnect.js";
import type { Screen } from "./screen.js";

/** Asks at the terminal until the daemon takes an answer, or `settled` aborts. The end of input refuses. */
export async function askAtTerminal(
  session: string,
  question: OpenQuestion,
  screen: Screen,
  settled: AbortSignal,
  asker = "The agent",
) {
  screen.say(`${asker} asks: ${describeQuestion(isForm(question) ? { ...question, fields: [] } : question)}`);
  while (!settled.aborted) {
    const { type, body } = await (isForm(question)
      ? fill(question, screen, settled)
      : choose(question, screen, settled));
    if (settled.aborted) return;
    try {
      return void (await whenBack(() => call("POST", session + route`/questions/${question.id}/${type}`, body)));
    } catch (error) {
      if (codeOf(error) !== "invalid_argument") throw error;
      screen.say((error as Error).message);
    }
  }
}

async function choose(question: Question, screen: Screen, settled: AbortSignal): Promise<TypedAnswer> {
  const choices = choicesOf(question);
  const listed = choices.map(({ label }, index) => `${index + 1}. ${revealedLine(label)}`);
  screen.say([...listed, "Other words refuse, and the agent is told them."].join("\n"));
  const prompt = hasPlainYes(question.options) ? "Allow? [y/N] " : "Which number? ";
  const line = await readLine(describeLength(question, process.stderr) + prompt, settled);
  return answerOfText(choices, line);
}

async function fill({ fields, url }: FormQuestion, screen: Screen, settled: AbortSignal): Promise<TypedAnswer> {
  if (fields.length === 0)
    return answerOfText([], await readLine(`${url ? "Will you open it" : "Agree"}? [y/N] `, settled));
  let values: Values = {};
  screen.say("Ctrl+D declines.");
  for (const field of stepsOf(fields)) {
    const given = await fillField(field, screen, settled);
    if (!given) return REFUSAL;
    values = { ...values, ...given };
  }
  return { type: "answer", body: { values } };
}

async function fillField(field: Field, screen: Screen, settled: AbortSignal): Promise<Values | undefined> {
  screen.say(describeField(field).join("\n  "));
  for (;;) {
    const line = await readLine(`(${describeInput(field)}) > `, settled, { secret: field.secret ?? false });
    if (line === undefined) return undefined;
    if (!line && maySkip(field)) return {};
    const values = valuesFromText(field, line);
    const value = values[field.name];
    const expected = line ? value !== undefined && expectation(field, value) : "an answer";
    if (!expected) return values;
    screen.say(`Expected ${expected}.`);
  }
}
