import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { WebSocketServer } from "ws";

/** An answer other than success, in the platform's own words. */
export class Refusal {
  constructor(status, body, headers = {}) {
    Object.assign(this, { status, body, headers });
  }
}

/** Ends a request without an answer. */
export const HANG_UP = Symbol("hang up");

/** A file's field is `{ name, data }`. Like Telegram's server, it takes a file name without quotes too. */
function readForm(bytes, boundary) {
  const parts = bytes.toString("latin1").split(`--${boundary}`).slice(1, -1);
  return Object.fromEntries(
    parts.map((part) => {
      const at = part.indexOf("\r\n\r\n");
      const head = Buffer.from(part.slice(0, at), "latin1").toString();
      const data = Buffer.from(part.slice(at + 4, -2), "latin1");
      const name = /filename="?([^";\r]*)/.exec(head)?.[1];
      return [/\bname="([^"]*)"/.exec(head)[1], name === undefined ? data.toString() : { name, data }];
    }),
  );
}

/**
 * What the Telegram, Slack and Discord fakes share: a server on loopback, the bot's posts, and the faults that
 * strike them. A subclass has `handle(request)`, `accept(socket, url)` and `refuse(fault)`.
 */
export class LoopbackPlatform {
  violations = [];
  /** Every HTTP request, as `{ method, path, body, headers }`. */
  requests = [];
  inbound = "up";
  files = new Map();
  answers = [];
  typing = new Map();
  #posts = new Map();
  #uploads = [];
  #faults = new Map();
  #pauses = new Map();
  #blocked = new Set();
  #scripted = [];
  #server = createServer((request, response) => this.#serve(request, response));
  #sockets = new WebSocketServer({ server: this.#server, autoPong: false });

  constructor(clock) {
    this.now = () => clock.now();
  }

  static async start(clock = Date) {
    const fake = new this(clock);
    fake.#sockets.on("connection", (socket, request) => {
      socket.on("error", () => {});
      fake.accept(socket, new URL(request.url, fake.url));
    });
    await once(fake.#server.listen(0, "127.0.0.1"), "listening");
    fake.url = `http://127.0.0.1:${fake.#server.address().port}`;
    fake.socketUrl = fake.url.replace("http", "ws");
    return fake;
  }

  async close() {
    for (const socket of this.#sockets.clients) socket.terminate();
    this.#server.close();
    this.#server.closeAllConnections();
  }

  posts(chat) {
    return [...(this.#posts.get(chat) ?? [])];
  }

  uploads(chat) {
    return this.#uploads.filter((upload) => upload.chat === chat);
  }

  recordUpload(upload) {
    this.#uploads.push(upload);
  }

  pressAnswers() {
    return this.answers;
  }

  workingCalls(chat) {
    return this.typing.get(chat) ?? 0;
  }

  failSend(chat, fault, skip = 0) {
    this.#faults.set(chat, [...(this.#faults.get(chat) ?? []), { fault, skip }]);
  }

  /** Answers the next request whose path ends in `ending` with a `Refusal`, `HANG_UP` or a promise of either. */
  answerNext(ending, answer) {
    this.#scripted.push({ ending, answer });
  }

  calls(ending) {
    return this.requests.filter(({ path }) => path.endsWith(ending));
  }

  /** Records a broken rule, and refuses the call as the platform would. */
  violate(rule, refusal) {
    this.violations.push(rule);
    throw refusal;
  }

  /** For every call that writes to a chat. */
  admit(chat) {
    if (this.#blocked.has(chat)) throw this.refuse({ kind: "blocked" });
    const ms = (this.#pauses.get(chat) ?? 0) - this.now();
    if (ms > 0) this.violate(`a call to ${chat} during its pause`, this.refuse({ kind: "rate_limit", ms }));
  }

  /** Runs `post` unless a fault strikes first. */
  send(chat, post) {
    this.admit(chat);
    const [next] = this.#faults.get(chat) ?? [];
    if (!next || next.skip-- > 0) return post();
    const { fault } = this.#faults.get(chat).shift();
    if (fault.kind === "lost_response") return post() && HANG_UP;
    if (fault.kind === "rate_limit") this.#pauses.set(chat, this.now() + fault.ms);
    if (fault.kind === "blocked") this.#blocked.add(chat);
    throw this.refuse(fault);
  }

  record(post) {
    if (!this.#posts.has(post.chat)) this.#posts.set(post.chat, []);
    this.#posts.get(post.chat).push({ ...post, edits: 0 });
  }

  findPost(chat, id) {
    return this.#posts.get(chat)?.findLast((post) => post.id === id);
  }

  revise(post, version) {
    Object.assign(post, version, { edits: post.edits + 1, pinged: post.pinged || version.pinged });
  }

  countTyping(chat) {
    this.typing.set(chat, this.workingCalls(chat) + 1);
  }

  /** Gives the id under which `serveFile` finds it. */
  keepFile(file) {
    const id = `file${this.files.size}`;
    this.files.set(id, file);
    return id;
  }

  serveFile(id) {
    const file = this.files.get(id);
    if (!file || file.downloadFails) throw new Refusal(404, "Not Found");
    throw new Refusal(200, file.data, { "content-type": file.mimeType });
  }

  async #serve(request, response) {
    const { pathname: path, searchParams: query } = new URL(request.url, this.url);
    const { method, headers } = request;
    const bytes = await buffer(request).catch(() => Buffer.alloc(0));
    const raw = bytes.toString();
    const boundary = /boundary=(.+)/.exec(headers["content-type"] ?? "")?.[1];
    const isJson = raw && headers["content-type"]?.includes("json");
    const body = boundary
      ? readForm(bytes, boundary)
      : isJson
        ? JSON.parse(raw)
        : Object.fromEntries(new URLSearchParams(raw));
    const call = { method, path, query, body, bytes, headers, response };
    this.requests.push({ method, path, body, headers });
    const at = this.#scripted.findIndex(({ ending }) => path.endsWith(ending));
    let answer;
    try {
      answer = await (at < 0 ? this.handle(call) : this.#scripted.splice(at, 1)[0].answer);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      answer = error;
    }
    if (answer === HANG_UP) return request.socket.destroy();
    const reply = answer instanceof Refusal ? answer : new Refusal(answer === undefined ? 204 : 200, answer ?? "");
    const isRaw = typeof reply.body === "string" || reply.body instanceof Uint8Array;
    response.writeHead(reply.status, { "content-type": isRaw ? "text/html" : "application/json", ...reply.headers });
    response.end(isRaw ? reply.body : JSON.stringify(reply.body));
  }
}
