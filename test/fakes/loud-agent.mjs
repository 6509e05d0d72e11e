// An ACP agent with far too much to say. The prompt names what it does; it goes on until it is ended.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { say, serve, update } from "./rpc.mjs";

/** Two bytes for each character, in memory. */
const PAGE = "слово word ".repeat(6000);
const tool = (toolCallId, status, text) => ({
  ...{ sessionUpdate: "tool_call_update", toolCallId, status, title: "npm test" },
  content: [{ type: "content", content: { type: "text", text } }],
});

const ENDLESS = {
  text: (id) => say(id, PAGE),
  thoughts: (id) => update(id, { sessionUpdate: "agent_thought_chunk", content: { type: "text", text: PAGE } }),
  letters: (id) => say(id, "ы"),
  line: () => process.stdout.write(PAGE),
  calls: (id) => update(id, tool(randomUUID(), "in_progress", PAGE)),
  inputs: (id) => update(id, { ...tool(randomUUID(), "pending", ""), rawInput: { text: PAGE } }),
  nothings: (id) => update(id, tool(randomUUID(), "completed", "")),
};

const paced = (hasRoom) => hasRoom || once(process.stdout, "drain");

async function print(id, lines, width) {
  let output = "";
  for (let line = 0; line < lines; line++) {
    output += `${String(line).padEnd(width - 1, ".")}\n`;
    await paced(update(id, tool("call", "in_progress", output)));
  }
  update(id, tool("call", "completed", output));
}

async function repeat(step, id) {
  for (;;) await paced(step(id));
}

serve({
  initialize: () => ({ protocolVersion: 1, agentCapabilities: { loadSession: true } }),
  "session/new": () => ({ sessionId: randomUUID() }),
  "session/load": () => {},
  "session/cancel": () => {},
  async "session/prompt"({ sessionId, prompt: [{ text }] }) {
    const [kind, ...numbers] = text.split(" ", 3);
    if (ENDLESS[kind]) await repeat(ENDLESS[kind], sessionId);
    if (kind === "print") await print(sessionId, ...numbers.map(Number));
    say(sessionId, `Read ${text.length} characters.`);
    return { stopReason: "end_turn" };
  },
});
