import type { Command } from "commander";
import type { Field, Values } from "../../../machines/agent/form.js";
import { stepsOf, valuesFromText } from "../../../machines/session/form-text.js";
import { type QuestionInTree, questionsInTree } from "../../../machines/session/questions-in-tree.js";
import type { SessionStatus } from "../../../machines/session/status.js";
import { call, route } from "../client.js";
import { describeQuestion } from "../describe.js";
import { CliError } from "../failure.js";
import { inertLine, type JsonFlag, note, print } from "../output.js";
import { jsonCommandsOf } from "./flags.js";

const QUESTION_ID = /^[\da-f]{12}$/;
const OPTION_FLAG = ["--option <id>", "one of the agent's own options"] as const;

/** The status is from before the agent has heard the answer, so its explanation would name a refused tool as running. */
async function post(name: string, path: string, done: string, { json, ...body }: JsonFlag & object) {
  const status = await call<SessionStatus>("POST", route`/v1/sessions/${name}` + path, body);
  await print({ json: json ?? false }, status, () => done);
}

export function answerCommands(program: Command) {
  const command = jsonCommandsOf(program);
  const respond = (verb: string, done: string) => async (name: string, id: string | undefined, flags: JsonFlag) => {
    const question = await openQuestion(name, id);
    return post(
      name,
      route`/questions/${question.id}/${verb}`,
      `${done}: ${askerOf(question)}${describeQuestion(question)}`,
      flags,
    );
  };

  command("approve <name> [question]", "allow what an agent asks to do")
    .option(...OPTION_FLAG)
    .option("--remember", "allow the same request for the rest of this session")
    .action(respond("approve", "Allowed"));
  command("deny <name> [question]", "refuse what an agent asks to do, or decline its question")
    .option("--reason <text>", "what the agent is told")
    .option(...OPTION_FLAG)
    .action(respond("deny", "Denied"));
  command("answer <name> [words...]", "answer an agent's question: [ID] TEXT, or [ID] FIELD=VALUE…").action(
    async (name: string, words: string[], flags: JsonFlag) => {
      const id = QUESTION_ID.test(words[0] ?? "") ? words.shift() : undefined;
      const question = await openQuestion(name, id);
      if (id === undefined) note(`It asked: ${askerOf(question)}${describeQuestion(question)}`);
      const values = "fields" in question ? valuesOf(question.fields, words) : {};
      await post(name, route`/questions/${question.id}/answer`, "Answered.", { ...flags, ...{ values } });
    },
  );
  command("forget <name> [id]", "take back what was allowed for the session: one request, or all").action(
    (name: string, id: string | undefined, flags: JsonFlag) =>
      post(name, "/forget", "Forgotten.", { ...flags, ...{ id } }),
  );
}

/** Nothing for the session's own question. */
const askerOf = ({ session }: QuestionInTree) => (session ? `${inertLine(session)}: ` : "");

/** Of the session or of a descendant. Without `id`, the only one. */
async function openQuestion(name: string, id?: string): Promise<QuestionInTree> {
  const questions = questionsInTree(await call<SessionStatus>("GET", route`/v1/sessions/${name}`));
  const [first, second] = questions.filter((question) => id === undefined || question.id === id);
  if (!first) {
    const why = id === undefined ? "for anything." : `${id}. It was answered already, or is no longer asked.`;
    throw new CliError("question_expired", `${name} is not asking ${why}`);
  }
  if (second) {
    const choices = questions.map((it) => `\n  ${it.id}  ${askerOf(it)}${inertLine(it.command ?? it.title)}`);
    throw new CliError("invalid_argument", `${name} asks several questions. Add the id of one:${choices.join("")}`);
  }
  return first;
}

function valuesOf(fields: Field[], words: string[]): Values {
  const fieldOf = (word: string) => fields.find(({ name }) => word.startsWith(`${name}=`));
  const [only, another] = stepsOf(fields);
  if (only && !another && words.length > 0 && !words.some(fieldOf)) return valuesFromText(only, words.join(" "));
  const names = fields.map(({ name }) => name).join(", ");
  const usage = names ? `Give FIELD=VALUE, for any of: ${names}.` : "That question takes no values.";
  if (only && words.length === 0) throw new CliError("invalid_argument", usage);
  const given = words.map((word) => {
    const field = fieldOf(word);
    if (!field) throw new CliError("invalid_argument", usage);
    return valuesFromText(field, word.slice(field.name.length + 1));
  });
  return Object.assign({}, ...given);
}
