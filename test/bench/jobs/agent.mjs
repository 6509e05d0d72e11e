// An ACP agent that answers at once, with output shaped like a coding agent's. Each reply ends with "Finished.".
//
//   work N      N rounds of thinking, talking, a command whose output grows, and an edit; then a summary
//   build N     one command that prints N lines, ten for each update
//   hold N      as `work`, and then holds the turn until it is cancelled
//   ask N       asks to make an edit of N lines
//   form N      asks for one of N choices
//   show FILE   sends the picture
//   spawn N     starts N children, which each `work 2`
//
// Its argument is the number of its models, and of its commands.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { request, say, serve, update } from "../../fakes/rpc.mjs";
import { code, lines, prose, testOutput } from "./samples.mjs";

const OFFERED = Number(process.argv[2]);
const sessions = new Map();
const text = (words) => ({ type: "text", text: words });

function speak(id, words, sessionUpdate = "agent_message_chunk") {
  for (const piece of words.match(/.{1,24}/gs)) update(id, { sessionUpdate, content: text(piece) });
}

function runCommand(id, length) {
  const call = { toolCallId: randomUUID(), title: "npm test", kind: "execute", rawInput: { command: "npm test" } };
  update(id, { sessionUpdate: "tool_call", status: "in_progress", ...call });
  for (let printed = 10; printed <= length; printed += 10) {
    const content = [{ type: "content", content: text(testOutput(printed)) }];
    const status = printed === length ? "completed" : "in_progress";
    update(id, { sessionUpdate: "tool_call_update", toolCallId: call.toolCallId, status, content });
  }
}

function edit(id, length, file = 0) {
  const path = `${sessions.get(id).cwd}/src/file${file}.ts`;
  const [oldText, newText] = [code(length), code(length, "changed")];
  const content = [{ type: "diff", path, oldText, newText }];
  return { toolCallId: randomUUID(), title: `Edit ${path}`, kind: "edit", locations: [{ path }], content };
}

function work(id, rounds) {
  for (let round = 0; round < rounds; round++) {
    speak(id, prose(1), "agent_thought_chunk");
    speak(id, "I will run the tests, and then mend what fails.");
    runCommand(id, 40);
    update(id, { sessionUpdate: "tool_call", status: "completed", ...edit(id, 30, round) });
  }
  speak(id, prose(rounds));
}

async function callTool({ url, headers }, name, input) {
  const response = await fetch(url, {
    method: "POST",
    headers: [
      ...headers.map((header) => [header.name, header.value]),
      ["content-type", "application/json"],
      ["accept", "application/json, text/event-stream"],
    ],
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input } }),
  });
  const answer = await response.text();
  if (!response.ok || answer.includes('"isError":true')) throw new Error(answer);
}

const VERBS = {
  work,
  build: (id, length) => runCommand(id, Number(length)),
  async hold(id, rounds) {
    work(id, rounds);
    say(id, "Holding.");
    await new Promise((cancel) => Object.assign(sessions.get(id), { cancel }));
  },
  ask(id, length) {
    const options = ["allow_once", "reject_once"].map((kind) => ({ optionId: kind, name: kind, kind }));
    return request("session/request_permission", { sessionId: id, toolCall: edit(id, Number(length)), options });
  },
  form(id, count) {
    const properties = { region: { type: "string", enum: lines(Number(count), (at) => `region-${at}`) } };
    const requestedSchema = { type: "object", properties, required: ["region"] };
    return request("elicitation/create", { sessionId: id, mode: "form", message: "Where to?", requestedSchema });
  },
  show(id, file) {
    const content = { type: "image", mimeType: "image/png", data: readFileSync(file, "base64") };
    update(id, { sessionUpdate: "agent_message_chunk", content });
  },
  async spawn(id, count) {
    for (let at = 0; at < count; at++) await callTool(sessions.get(id).server, "spawn", { prompt: "work 2" });
  },
};

function choices(currentValue = "model-0") {
  const options = lines(OFFERED, (at) => ({ value: `model-${at}`, name: `Model ${at}`, description: "A good model" }));
  return { configOptions: [{ id: "model", name: "Model", category: "model", type: "select", currentValue, options }] };
}

function open({ sessionId = randomUUID(), cwd, mcpServers }) {
  sessions.set(sessionId, { cwd, server: mcpServers.find(({ name }) => name === "holdfast") });
  const availableCommands = lines(OFFERED, (at) => ({ name: `skill-${at}`, description: prose(1).slice(0, 150) }));
  setImmediate(() => update(sessionId, { sessionUpdate: "available_commands_update", availableCommands }));
  return { sessionId, ...choices() };
}

serve({
  initialize: () => ({
    protocolVersion: 1,
    agentCapabilities: {
      loadSession: true,
      mcpCapabilities: { http: true },
      promptCapabilities: { image: true, embeddedContext: true },
      sessionCapabilities: { close: {} },
    },
  }),
  "session/new": open,
  "session/load": open,
  "session/close": () => ({}),
  "session/set_config_option": ({ value }) => choices(value),
  "session/cancel": ({ sessionId }) => sessions.get(sessionId).cancel?.(),
  async "session/prompt"({ sessionId, prompt }) {
    const [, verb, argument] = /^(\w+) (\S+)/.exec(prompt[0].text) ?? [];
    await VERBS[verb]?.(sessionId, argument);
    say(sessionId, "\n\nFinished.\n");
    const usage = { inputTokens: 9000, outputTokens: 1000, totalTokens: 10_000 };
    return { stopReason: verb === "hold" ? "cancelled" : "end_turn", usage };
  },
});
