import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import { client, ndJsonStream } from "@agentclientprotocol/sdk";
import { expect, onTestFinished } from "vitest";
import { CLI } from "../cli/home.js";

/** An editor that has started `holdfast acp`. Its questions wait in `asked` until a test calls their `reply`. */
export async function openEditor(
  home,
  { flags = [] as string[], capabilities = {}, command = [process.execPath, CLI, "acp"] } = {},
) {
  const child = spawn(command[0], [...command.slice(1), ...flags], { cwd: home.root, env: home.env });
  const exited = once(child, "close");
  onTestFinished(() => void child.kill("SIGKILL"));
  child.stderr.resume();
  const [updates, asked] = [[], []];
  const ask = ({ params, signal }) => new Promise((reply) => asked.push({ ...params, signal, reply }));
  const { agent } = client({ name: "editor" })
    .onNotification(
      "session/update",
      ({ params }) => void updates.push({ ...params.update, session: params.sessionId }),
    )
    .onRequest("session/request_permission", ask)
    .onRequest("elicitation/create", ask)
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  await agent.request("initialize", { protocolVersion: 1, clientCapabilities: capabilities });

  const place = { cwd: home.cwd, mcpServers: [] };
  const ofKind = (kind: string) => updates.filter(({ sessionUpdate }) => sessionUpdate === kind);
  /** The conversation as a person would read it, with each prompt in angle brackets. */
  const text = () =>
    updates
      .map(({ sessionUpdate, content }) => {
        if (sessionUpdate === "user_message_chunk") return `<${content.text ?? content.type}>`;
        return sessionUpdate === "agent_message_chunk" ? (content.text ?? `[${content.name}]`) : "";
      })
      .join("");
  return {
    ...{ agent, updates, asked, ofKind, text },
    create: (more = {}) => agent.request("session/new", { ...place, ...more }),
    load: (sessionId: string) => agent.request("session/load", { ...place, sessionId }),
    prompt: (sessionId: string, prompt) =>
      agent.request("session/prompt", {
        sessionId,
        prompt: typeof prompt === "string" ? [{ type: "text", text: prompt }] : prompt,
      }),
    shows: (words: string) => expect.poll(text).toContain(words),
    /** Each tool call, with its updates applied. */
    calls: () =>
      ofKind("tool_call").map((call) =>
        Object.assign(
          {},
          call,
          ...ofKind("tool_call_update").filter(({ toolCallId }) => toolCallId === call.toolCallId),
        ),
      ),
    async nextQuestion() {
      await expect.poll(() => asked.length).toBeGreaterThan(0);
      const question = asked.shift();
      const optionNamed = (label: string) => question.options.find(({ name }) => name === label).optionId;
      const press = (label: string) =>
        question.reply({ outcome: { outcome: "selected", optionId: optionNamed(label) } });
      return { ...question, press };
    },
    async kill() {
      child.kill("SIGKILL");
      await exited;
    },
    /** Resolves with the exit code. */
    async quit() {
      child.stdin.end();
      return (await exited)[0];
    },
  };
}
