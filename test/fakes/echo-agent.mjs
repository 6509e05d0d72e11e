// An ACP agent that answers at once, so that whatever time is measured is the client's.
//
//   chunks N [SIZE]  N chunks of SIZE characters (16 unless given)
//   wait             says "pid 123", and holds the turn until it is cancelled
//   stubborn         says "pid 123", and holds the turn whatever happens
//   anything else    is said back
//
// With `--journal FILE`, each request is appended as a JSON line { pid, method, sessionId, text } before it is served.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { say, serve } from "./rpc.mjs";

const { journal } = parseArgs({ options: { journal: { type: "string" } } }).values;
const cancels = new Map();
/** Without the note that follows an interrupted turn, which would make a reply depend on when a kill came. */
const textOf = (prompt) =>
  prompt
    ?.map((block) => block.text ?? "")
    .filter((text) => !text.startsWith("\n\n[Holdfast]"))
    .join("");

async function stream(sessionId, count, size) {
  const chunk = "x".repeat(size - 1).concat(" ");
  for (let sent = 0; sent < count; ) {
    // One write for many chunks, or this side of the pipe would be the slower one.
    process.stdout.cork();
    for (const end = Math.min(count, sent + 200); sent < end; sent++) say(sessionId, chunk);
    process.stdout.uncork();
    if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
  }
}

const handlers = {
  initialize: () => ({
    protocolVersion: 1,
    agentCapabilities: { loadSession: true, sessionCapabilities: { close: {} } },
  }),
  "session/new": () => ({ sessionId: randomUUID() }),
  "session/load": () => ({}),
  "session/close": () => ({}),
  "session/cancel": ({ sessionId }) => cancels.get(sessionId)?.(),
  async "session/prompt"({ sessionId, prompt }) {
    const text = textOf(prompt);
    const [word, count, size = 16] = text.slice(0, 40).split(" ");
    if (word === "chunks") await stream(sessionId, Number(count), Number(size));
    else if (word !== "wait" && word !== "stubborn") say(sessionId, text);
    else {
      say(sessionId, `pid ${process.pid}\n`);
      await new Promise((resolve) => word === "wait" && cancels.set(sessionId, resolve));
      cancels.delete(sessionId);
      return { stopReason: "cancelled" };
    }
    return { stopReason: "end_turn" };
  },
};

const journalled = ([method, handler]) => [
  method,
  (params) => {
    const entry = { pid: process.pid, method, sessionId: params.sessionId, text: textOf(params.prompt) };
    appendFileSync(journal, `${JSON.stringify(entry)}\n`);
    return handler(params);
  },
];

serve(journal ? Object.fromEntries(Object.entries(handlers).map(journalled)) : handlers);
