// Turns, files, questions, choices and history.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { fileBlock } from "#dist/src/index.js";
import { openTerminal } from "../../terminal/pty.js";
import { HOLDFAST } from "../daemon.js";
import { repeat } from "../measure.js";
import {
  complete,
  completed,
  connected,
  editorPrompt,
  firstOf,
  type Job,
  leave,
  ofType,
  prompting,
  reach,
} from "./job.js";

const blocksOf = ({ files }) => Promise.all(files.map(({ path }) => fileBlock(path)));
const withFiles = async (at) => [{ type: "text", text: "Why does it fail?" }, ...(await blocksOf(at))];
const showing = ({ files }) => `show ${files.at(-1).path}`;

/** A prompt, up to its question being shown, through each interface. */
const asking = (verb: string, type: string) => {
  const prompt = ({ size }) => `${verb} ${size}`;
  return {
    before: connected(),
    library: async (at) => firstOf(await at.session.send(prompt(at)), ofType(type)),
    http: (at) => at.stream("POST", `${at.path}/turns`, { prompt: prompt(at) }, type),
    command: (at) =>
      at.holdfastUntil(`holdfast ${verb === "ask" ? "approve" : "answer"}`, 1, "send", at.name, prompt(at)),
    chat: (at) => at.chat.say(at.room, prompt(at), (post) => post.buttons?.length),
    editor(at) {
      editorPrompt(at, prompt(at)).catch(() => {});
      return once(at.editor.asked, at.thread.sessionId);
    },
    after: leave,
  };
};

/** From an open question to the end of its turn. */
function answering(verb: string, type: string, answers) {
  const ask = asking(verb, type);
  async function before(place) {
    const reached = await ask.before(place);
    const at = Object.assign(Object.create(place), reached);
    const shown = await ask[["chat", "editor"].includes(at.via) ? at.via : "library"](at);
    const { turn, questions } = await at.session.status();
    return { ...reached, shown, id: questions[0].id, turn: await at.session.turn(turn) };
  }
  const toEnd = (answer) => async (at) => {
    await answer(at);
    completed(await at.turn.outcome);
  };
  const steps = Object.entries(answers).map(([via, answer]) => [via, toEnd(answer)]);
  return { before, ...Object.fromEntries(steps), after: leave };
}

async function history(place) {
  const session = await place.open();
  await repeat(place.size, () => complete(session, "work 5"));
  return { session };
}
const inHistory = (place) => reach(place, place.session, { isLoaded: false });

export const CONVERSATION: Job[] = [
  { label: "A turn with {20} tool calls", ...prompting(({ size }) => `work ${size / 2}`) },
  { label: "A turn whose command prints {300} lines, in growing updates", ...prompting(({ size }) => `build ${size}`) },
  {
    label: "`run`: a turn with {20} tool calls, without a daemon",
    command: (at) => at.holdfast("run", "--cwd", at.cwd, `work ${at.size / 2}`),
  },
  {
    label: "A prompt with a {1} MB archive, a {300} kB picture and a log of {1000} lines",
    before: connected(),
    library: async (at) => complete(at.session, await withFiles(at)),
    http: async (at) =>
      completed((await at.stream("POST", `${at.path}/turns`, { prompt: await withFiles(at) }, "outcome")).outcome),
    command: (at) =>
      at.holdfast("send", at.name, "Why does it fail?", ...at.files.flatMap(({ path }) => ["--file", path])),
    chat: (at) => at.chat.say(at.room, "Why does it fail?", /Finished/, at.files),
    editor: async (at) => editorPrompt(at, "Why does it fail?", ...(await blocksOf(at))),
    after: leave,
  },
  {
    label: "A {300} kB picture from the agent",
    ...prompting(showing),
    library: async (at) => readFile((await firstOf(await at.session.send(showing(at)), ofType("file"))).path),
    async http(at) {
      const { id } = await at.stream("POST", `${at.path}/turns`, { prompt: showing(at) }, "file");
      await at.http("GET", `${at.path}/files/${id}`);
    },
    chat: (at) => at.chat.say(at.room, showing(at), (post) => post.mimeType),
  },
  { label: "A prompt to its question about an edit of {100} lines", ...asking("ask", "permission") },
  {
    label: "Approving an edit of {100} lines, to the turn's end",
    ...answering("ask", "permission", {
      library: (at) => at.session.approve(at.id),
      http: (at) => at.http("POST", `${at.path}/questions/${at.id}/approve`),
      command: (at) => at.holdfast("approve", at.name),
      chat: (at) => at.chat.platform.press({ chat: at.room }, at.shown.buttons[0].data, "owner"),
      editor: ({ shown: [reply, { options }] }) =>
        reply({ outcome: { outcome: "selected", optionId: options[0].optionId } }),
    }),
  },
  { label: "A prompt to its form with {10} choices", ...asking("form", "question") },
  {
    label: "Answering a form with {10} choices, to the turn's end",
    ...answering("form", "question", {
      library: (at) => at.session.answer(at.id, { region: "region-1" }),
      http: (at) => at.http("POST", `${at.path}/questions/${at.id}/answer`, { values: { region: "region-1" } }),
      command: (at) => at.holdfast("answer", at.name, "region-1"),
      chat: (at) => at.chat.platform.say({ chat: at.room, from: "owner", text: `/answer ${at.id} region-1` }),
      editor: ({ shown: [reply] }) => reply({ action: "accept", content: { region: "region-1" } }),
    }),
  },
  {
    label: "Listing {20} models and as many commands",
    before: connected(),
    library: (at) => at.session.status(),
    http: (at) => at.http("GET", at.path),
    command: (at) => at.holdfast("set", at.name),
    chat: (at) => at.chat.say(at.room, "/set", /skill-1/),
    after: leave,
  },
  {
    label: "Choosing one of {20} models",
    before: connected(),
    library: (at) => at.session.set({ model: "model-7" }),
    http: (at) => at.http("PATCH", at.path, { model: "model-7" }),
    command: (at) => at.holdfast("set", at.name, "--model", "model-7"),
    chat: (at) => at.chat.say(at.room, "/model model-7"),
    editor: ({ editor, thread: { sessionId } }) =>
      editor.request("session/set_config_option", { sessionId, configId: "model", value: "model-7" }),
    after: leave,
  },
  {
    label: "`log`: {20} turns of ten tool calls, with what each did",
    first: history,
    before: inHistory,
    library: (at) => at.session.turns({ work: true }),
    http: (at) => at.http("GET", `${at.path}/turns?work=true`),
    command: (at) => at.holdfast("log", at.name),
    last: (at) => at.session.close(),
  },
  {
    label: "`log --follow`: replaying {20} such turns",
    first: history,
    before: inHistory,
    library: (at) => firstOf(at.session.follow({ cursor: "0" }), ofType("synced")),
    http: (at) => at.stream("GET", `${at.path}/events?history=${at.size}`, undefined, "state"),
    command: (at) => at.holdfastUntil("Finished.", at.size, "log", at.name, "--follow"),
    editor: (at) => at.editor.request("session/load", at.thread),
    after: (at) => at.via === "editor" && at.editor.request("session/close", { sessionId: at.thread.sessionId }),
    last: (at) => at.session.close(),
  },
  {
    label: "`chat`: its first frame, after {20} such turns",
    first: history,
    async command({ session, cwd, env }) {
      const size = { columns: 120, rows: 40 };
      const terminal = openTerminal([process.execPath, HOLDFAST, "chat", session.name], { cwd, env, ...size });
      await terminal.shows("Finished.").finally(() => terminal.close());
    },
    last: (at) => at.session.close(),
  },
];
