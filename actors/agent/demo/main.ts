import { randomUUID } from "node:crypto";
import { Readable, Writable } from "node:stream";
import { agent, ndJsonStream, type PromptRequest, RequestError, type SessionUpdate } from "@agentclientprotocol/sdk";
import { conversationsIn, recall, remember } from "./memory.js";
import { type Turn, WORDS } from "./words.js";

interface Conversation {
  cwd: string;
  prompts: string[];
  running?: { cancellation: AbortController; say(text: string): void } | undefined;
}

const conversations = new Map<string, Conversation>();
const notFound = (id: string) => new RequestError(-32002, `Session ${id} not found`);

function find(sessionId: string): Conversation {
  const conversation = conversations.get(sessionId);
  if (!conversation) throw notFound(sessionId);
  return conversation;
}

function recordPrompt({ sessionId, prompt }: PromptRequest): string {
  const text = prompt.map((block) => (block.type === "text" ? block.text : `[${block.type}]`)).join("\n");
  const { cwd, prompts } = find(sessionId);
  prompts.push(text);
  remember(cwd, sessionId, { role: "user", text });
  return text;
}

/** In about twenty pieces, whatever the length. */
function sayBack({ say }: Turn, text: string) {
  const words = `You said: ${text}`.split(/(?<= )/);
  const step = Math.ceil(words.length / 20);
  for (let at = 0; at < words.length; at += step) say(words.slice(at, at + step).join(""));
}

const message = (role: "user" | "agent", text: string): SessionUpdate => ({
  sessionUpdate: `${role}_message_chunk`,
  content: { type: "text", text },
});

const connection = agent({ name: "holdfast-demo" })
  .onRequest("initialize", () => ({
    protocolVersion: 1,
    agentInfo: { name: "holdfast-demo", version: "1" },
    agentCapabilities: {
      loadSession: true,
      promptCapabilities: { image: true, audio: true, embeddedContext: true },
      sessionCapabilities: { list: {}, close: {} },
    },
    _meta: { steering: { supported: true } },
  }))
  .onRequest("session/new", ({ params: { cwd } }) => {
    const sessionId = randomUUID();
    conversations.set(sessionId, { cwd, prompts: [] });
    remember(cwd, sessionId);
    return { sessionId };
  })
  .onRequest("session/load", async ({ params: { sessionId, cwd }, client }) => {
    const lines = recall(cwd, sessionId);
    if (!lines) throw notFound(sessionId);
    conversations.set(sessionId, { cwd, prompts: lines.flatMap(({ role, text }) => (role === "user" ? text : [])) });
    for (const { role, text } of lines)
      await client.notify("session/update", { sessionId, update: message(role, text) });
  })
  .onRequest("session/list", ({ params }) => ({ sessions: conversationsIn(params.cwd ?? process.cwd()) }))
  .onRequest("session/close", ({ params }) => void conversations.delete(params.sessionId))
  .onRequest("session/set_model", Object, () => ({}))
  .onRequest("session/prompt", async ({ params, client }) => {
    const { sessionId } = params;
    const conversation = find(sessionId);
    const { cwd } = conversation;
    const text = recordPrompt(params);
    const [, word = "", rest = ""] = text.match(/^\s*(\S*)\s*(.*)/) ?? [];
    const cancellation = new AbortController();
    let reply = "";
    const turn: Turn = {
      sessionId,
      client,
      cwd,
      rest,
      earlierPrompts: conversation.prompts.slice(0, -1),
      cancelled: cancellation.signal,
      // A write fails only once the client has gone, and then this process ends.
      update: (update) => client.notify("session/update", { sessionId, update }).catch(() => {}),
      say(more) {
        reply += more;
        return turn.update(message("agent", more));
      },
    };
    conversation.running = { cancellation, say: turn.say };
    try {
      await (Object.hasOwn(WORDS, word.toLowerCase()) ? WORDS[word.toLowerCase()]?.(turn) : sayBack(turn, text));
    } catch (error) {
      if (!turn.cancelled.aborted) throw error;
    } finally {
      conversation.running = undefined;
      remember(cwd, sessionId, { role: "agent", text: reply });
    }
    return { stopReason: turn.cancelled.aborted ? "cancelled" : "end_turn" };
  })
  .onNotification("session/cancel", ({ params }) => conversations.get(params.sessionId)?.running?.cancellation.abort())
  .onRequest(
    "_session/steering",
    (params) => params as PromptRequest,
    ({ params }) => {
      const { running } = find(params.sessionId);
      running?.say(`(You added: ${recordPrompt(params)}) `);
      return { outcome: running ? "injected" : "promptRequired" };
    },
  )
  // How long a prompt may be is for the client to limit.
  .connect(
    ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin), {
      maxMessageBytes: Number.MAX_SAFE_INTEGER,
    }),
  );

await connection.closed;
process.exit();
