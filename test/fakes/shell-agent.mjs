// An ACP agent that runs its prompt in a shell without asking, as agents do with commands that they deem harmless.
//
//   COMMAND        says what the command printed, and then "exit N"
//   ask COMMAND    asks for permission first, runs the command while the question is open, and says the answer last
import { exec } from "node:child_process";
import { randomUUID } from "node:crypto";
import { request, say, serve } from "./rpc.mjs";

const options = ["allow_once", "reject_once"].map((kind) => ({ optionId: kind, name: kind, kind }));
const run = (command) =>
  new Promise((resolve) => exec(command, (error, out, err) => resolve(`${out}${err}exit ${error?.code ?? 0}\n`)));

serve({
  initialize: () => ({ protocolVersion: 1, agentCapabilities: { loadSession: true } }),
  "session/new": () => ({ sessionId: randomUUID() }),
  "session/load": () => ({}),
  "session/cancel": () => {},
  async "session/prompt"({ sessionId, prompt: [{ text }] }) {
    const [, asks, command] = /^(ask )?(.*)/s.exec(text);
    const toolCall = { toolCallId: randomUUID(), title: "Deploy", kind: "execute", rawInput: { command: "deploy" } };
    const asked = asks && request("session/request_permission", { sessionId, toolCall, options });
    say(sessionId, await run(command));
    if (asked) say(sessionId, (await asked).outcome.optionId ?? "withdrawn");
    return { stopReason: "end_turn" };
  },
});
