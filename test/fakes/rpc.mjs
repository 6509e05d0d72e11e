// JSON-RPC on standard input and output, for fake agents. Unlike the ACP SDK, it starts at once and sends anything.

const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const awaited = new Map();
let serial = 0;

/** Returns false when the client has fallen behind. */
export const update = (sessionId, update) => send({ method: "session/update", params: { sessionId, update } });

export const say = (sessionId, text) =>
  update(sessionId, { sessionUpdate: "agent_message_chunk", content: { type: "text", text } });

/** Resolves to the result, or to `{ error }`. */
export function request(method, params) {
  if (!process.env.SAME_REQUEST_ID) serial++;
  send({ id: serial, method, params });
  return new Promise((resolve) => awaited.set(serial, resolve));
}

/** As the real agents do, it goes on after a line that is no JSON. */
function parse(line) {
  try {
    return JSON.parse(line);
  } catch {
    return {};
  }
}

/** A handler that throws `{ code, message, data }` answers with that error. */
export function serve(handlers, onEnd = () => process.exit()) {
  async function receive({ id, method, params, result, error }) {
    if (!method) return awaited.get(id)?.(result ?? { error });
    try {
      if (!handlers[method]) throw { code: -32601, message: "Method not found" };
      const answer = await handlers[method](params);
      if (id !== undefined) send({ id, result: answer ?? {} });
    } catch ({ code = -32603, message, data }) {
      if (id !== undefined) send({ id, error: { code, message, data } });
    }
  }
  let unfinished = "";
  process.stdin
    .setEncoding("utf8")
    .on("end", onEnd)
    .on("data", (data) => {
      const lines = data.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop();
      for (const line of lines) if (line) void receive(parse(line));
    });
  process.stdout.on("error", onEnd);
}
