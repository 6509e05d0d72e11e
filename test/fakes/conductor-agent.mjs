// An ACP agent that calls the tools of the MCP server `holdfast`, in the protocol of 2025-06-18.
//
//   call TOOL JSON   calls it, and says its answer
//   gate FILE TEXT   says "at the gate", waits until the file exists, and then does TEXT
//   ask COMMAND      asks for permission, runs the command if it is allowed, and says the answer
//   token            says its server's address and token, in small pieces
//   anything else    its last lines that begin with ">" are said back, or else all of it
import { execSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { request, say, serve } from "./rpc.mjs";

const servers = new Map();
const directories = new Map();
const cancelled = new Set();

function open(sessionId, { cwd, mcpServers }) {
  directories.set(sessionId, cwd);
  const { url, headers = [] } = mcpServers.find(({ name }) => name === "holdfast") ?? {};
  servers.set(sessionId, { url, headers: Object.fromEntries(headers.map(({ name, value }) => [name, value])) });
  return { sessionId };
}

async function call({ url, headers }, name, input) {
  const response = await fetch(url, {
    method: "POST",
    headers: {
      ...headers,
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": "2025-06-18",
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input } }),
  });
  return JSON.parse(/\{.*\}/.exec(await response.text())[0]).result.content[0].text;
}

async function ask(sessionId, command) {
  const toolCall = { toolCallId: randomUUID(), title: command, kind: "execute", rawInput: { command } };
  const options = ["allow_once", "reject_once"].map((kind) => ({ optionId: kind, name: kind, kind }));
  const { optionId } = (await request("session/request_permission", { sessionId, toolCall, options })).outcome;
  if (optionId === "allow_once") execSync(command, { cwd: directories.get(sessionId), stdio: "ignore" });
  say(sessionId, optionId ?? "withdrawn");
}

async function perform(sessionId, text) {
  const [, verb, word, rest] = /^(\w*) ?(\S*) ?(.*)$/s.exec(text);
  const server = servers.get(sessionId);
  if (verb === "call") return say(sessionId, await call(server, word, JSON.parse(rest)));
  if (verb === "ask") return ask(sessionId, `${word} ${rest}`);
  if (verb === "token") {
    for (const piece of JSON.stringify(server).match(/.{1,7}/g)) say(sessionId, piece);
    return;
  }
  if (verb !== "gate") return say(sessionId, text.match(/^>.*/gm)?.join("\n") ?? text);
  say(sessionId, "at the gate\n");
  while (!existsSync(word) && !cancelled.has(sessionId)) await sleep(10);
  if (!cancelled.has(sessionId)) await perform(sessionId, rest);
}

serve({
  initialize: () => ({ protocolVersion: 1, agentCapabilities: { loadSession: true, mcpCapabilities: { http: true } } }),
  "session/new": (params) => open(randomUUID(), params),
  "session/load": (params) => open(params.sessionId, params),
  "session/cancel": ({ sessionId }) => void cancelled.add(sessionId),
  async "session/prompt"({ sessionId, prompt }) {
    await perform(sessionId, prompt[0].text);
    const usage = { inputTokens: 3, outputTokens: 2, totalTokens: 5 };
    return { stopReason: cancelled.delete(sessionId) ? "cancelled" : "end_turn", usage };
  },
});
