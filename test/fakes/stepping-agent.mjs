// An ACP agent that takes the steps named in its prompt, and notes each prompt in the file `heard`.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { appendFileSync, existsSync, writeFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { request, say, serve, update } from "./rpc.mjs";

const OPTIONS = ["allow_once", "reject_once"].map((kind) => ({ kind, optionId: kind, name: kind }));
let isCancelled = false;

const STEPS = {
  say: (sessionId, text) => say(sessionId, `${text} `),
  touch: (_, file) => writeFileSync(file, ""),
  async await(_, file) {
    while (!existsSync(file)) await pause(10);
  },
  async ask(sessionId, title) {
    const toolCall = { toolCallId: title, title, kind: "execute" };
    const { outcome } = await request("session/request_permission", { sessionId, toolCall, options: OPTIONS });
    say(sessionId, `${outcome.optionId ?? outcome.outcome} `);
  },
  login(sessionId) {
    const requestedSchema = { type: "object", properties: { password: { type: "string", format: "password" } } };
    return request("elicitation/create", { sessionId, mode: "form", message: "Log in", requestedSchema });
  },
  start(sessionId, file) {
    writeFileSync(file, `${spawn("sleep", ["60"], { detached: true, stdio: "ignore" }).pid}`);
    update(sessionId, { sessionUpdate: "tool_call", toolCallId: file, title: "sleep", status: "completed" });
  },
  pid: (sessionId) => say(sessionId, `${process.pid}`),
  exit: () => process.exit(3),
};

serve({
  initialize: () => ({ protocolVersion: 1, agentCapabilities: { loadSession: true } }),
  "session/new": () => ({ sessionId: randomUUID() }),
  "session/load": () => ({}),
  "session/cancel": () => {
    isCancelled = true;
  },
  async "session/prompt"({ sessionId, prompt }) {
    const { text } = prompt.at(-1);
    appendFileSync("heard", `${text}\n`);
    isCancelled = false;
    for (const [step, argument] of text.split(" ").map((word) => word.split(":")))
      await STEPS[step]?.(sessionId, argument);
    return { stopReason: isCancelled ? "cancelled" : "end_turn" };
  },
});
