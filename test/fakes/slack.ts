import { LoopbackPlatform, Refusal } from "./loopback-platform.js";

const TOKEN = "xoxb-fake-slack-token";
const APP_TOKEN = "xapp-fake-slack-token";
const LONGEST_BLOCKS = 12_000;
const INLINE = ["text", "link", "user", "usergroup", "broadcast"];
const LOUD = ["user", "usergroup", "broadcast"];

const refusal = (error, more = {}) => new Refusal(200, { ok: false, error, ...more });
const encode = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** The Web API and Socket Mode. An event that finds no socket is lost, and can be read from the history only. */
export class FakeSlack extends LoopbackPlatform {
  secrets = [TOKEN, APP_TOKEN];
  users = { owner: "U0OWNER", stranger: "U0STRANGER", bot: "U0OTHERBOT", self: "U0SELF" };
  loudText = "<!channel> <!here> <@U0OWNER> <!subteam^S0TEAM>";
  scopes = [
    "files:write",
    "users:read",
    "chat:write",
    "files:read",
    "im:history",
    "mpim:history",
    "channels:history",
    "groups:history",
  ];
  greets = true;
  ungreeted = [];
  greetings = 0;
  closings = 0;
  #sockets = new Set();
  #tickets = new Set();
  #histories = new Map();
  #envelopes = new Map();
  #acknowledged = new Set();
  #pendingFiles = new Map();
  #count = 0;

  get options() {
    return { type: "slack", token: TOKEN, appToken: APP_TOKEN, apiUrl: `${this.url}/api` };
  }

  openChat(kind) {
    const chat = `${kind === "direct" ? "D" : "C"}${1000 + ++this.#count}`;
    this.#histories.set(chat, []);
    const root = kind === "thread" ? this.#write(chat, undefined, this.users.owner, { text: "A topic" }) : undefined;
    return { chat, thread: root?.ts };
  }

  say({ chat, thread, from, text, mention, replyTo, files = [], unsupported, raw }) {
    const shared = files.map((file) => ({
      name: file.name,
      mimetype: file.mimeType,
      size: file.data.length,
      url_private_download: `${this.url}/files-pri/${this.keepFile(file)}`,
    }));
    if (unsupported) shared.push({ name: "Plan", is_external: true, url_private: "https://docs.example.com/plan" });
    // Slack has no replies but those in threads, and no threads within threads.
    const root = thread ?? (replyTo && (this.#find(chat, replyTo).thread_ts ?? replyTo));
    const message = this.#write(chat, root, from, {
      text: `${mention ? `<@${this.users.self}> ` : ""}${encode(text)}`,
      ...(shared.length > 0 && { subtype: "file_share", files: shared }),
      ...raw,
    });
    this.redeliver(chat, message.ts, 0);
    return message.ts;
  }

  edit(chat, id, text) {
    this.#change(chat, id, { text: encode(text), edited: { user: this.#find(chat, id).user, ts: this.#timestamp() } });
  }

  unfurl(chat, id) {
    const url = "https://example.com/";
    this.#change(chat, id, {
      attachments: [{ id: 1, from_url: url, original_url: url, title: "Example", text: "A preview" }],
    });
  }

  /** Asks for a new connection. Gives the way to close the present one, which Slack does some seconds later. */
  refresh(reason = "warning") {
    const sockets = [...this.#sockets];
    this.sendFrame({ type: "disconnect", reason, debug_info: { host: "wss-111.slack.com" } });
    return () => {
      for (const socket of sockets) if (this.#sockets.delete(socket)) socket.close(1000);
    };
  }

  #change(channel, id, fields) {
    const previous_message = { ...this.#find(channel, id) };
    const message = Object.assign(this.#find(channel, id), fields);
    const ts = this.#timestamp();
    this.emit({
      type: "message",
      subtype: "message_changed",
      hidden: true,
      channel,
      ts,
      event_ts: ts,
      message,
      previous_message,
    });
  }

  redeliver(chat, id, retry = 1) {
    const message = this.#find(chat, id);
    const isMention = !chat.startsWith("D") && message.text.includes(`<@${this.users.self}>`);
    for (const type of isMention ? ["message", "app_mention"] : ["message"]) {
      this.emit({ ...message, type, channel: chat }, retry);
    }
  }

  emit(event, retry = 0) {
    const payload = { type: "event_callback", team_id: "T0TEAM", event_id: `Ev${++this.#count}`, event };
    this.#deliver({ type: "events_api", payload, retry_attempt: retry }, `${event.channel}/${event.ts}`);
  }

  acknowledged(chat, id) {
    return this.#acknowledged.has(`${chat}/${id}`);
  }

  press(post, data, from) {
    const payload = {
      type: "block_actions",
      trigger_id: `trigger${++this.#count}`,
      user: { id: from, username: from.toLowerCase() },
      channel: { id: post.chat },
      message: this.#find(post.chat, post.id),
      actions: [{ type: "button", action_id: "generated", value: data }],
    };
    this.#deliver({ type: "interactive", payload }, payload.trigger_id);
  }

  /** Sends any frame to every socket. */
  sendFrame(frame) {
    for (const socket of this.#sockets) socket.send(typeof frame === "string" ? frame : JSON.stringify(frame));
  }

  /** Answers a ping ahead of time, since the client sends its own in real time. */
  pong() {
    for (const socket of this.#sockets) socket.pong();
  }

  listeners() {
    return this.#sockets.size;
  }

  setInbound(state) {
    this.inbound = state === "deaf" ? "up" : state;
    if (state === "up") return;
    if (state !== "deaf") for (const socket of this.#sockets) socket.terminate();
    this.#sockets.clear();
  }

  refuse({ kind, ms }) {
    if (kind === "rate_limit") {
      return new Refusal(429, { ok: false, error: "ratelimited" }, { "retry-after": Math.ceil(ms / 1000) });
    }
    if (kind === "unavailable") return new Refusal(503, "Service Unavailable");
    return refusal(kind === "blocked" ? "not_in_channel" : "invalid_blocks");
  }

  accept(socket, url) {
    if (!this.#tickets.delete(url.searchParams.get("ticket")) || this.inbound !== "up") return socket.terminate();
    socket.on("close", () => this.closings++);
    if (this.greets) this.greet(socket);
    else this.ungreeted.push(socket);
  }

  greet(socket) {
    this.greetings++;
    this.#sockets.add(socket);
    socket.on("close", () => this.#sockets.delete(socket));
    socket.on("ping", (data) => this.#sockets.has(socket) && socket.pong(data));
    socket.on("message", (data) => {
      const subject = this.#envelopes.get(JSON.parse(data).envelope_id);
      if (subject) this.#acknowledged.add(subject);
      else this.violations.push("an acknowledgement of no envelope");
    });
    socket.send(JSON.stringify({ type: "hello", num_connections: this.#sockets.size }));
  }

  handle({ path, body, bytes, headers }) {
    if (path.startsWith("/upload/v1/")) {
      this.#pendingFiles.get(path.split("/")[3]).data = bytes;
      return new Refusal(200, `OK - ${bytes.length}`);
    }
    const token = headers.authorization?.replace("Bearer ", "");
    if (path.startsWith("/files-pri/")) {
      const mayRead = token === TOKEN && this.scopes.includes("files:read");
      return mayRead ? this.serveFile(path.split("/")[2]) : new Refusal(200, "<html>Sign in</html>");
    }
    const name = path.replace("/api/", "");
    if (!(name in this.#methods)) this.violate(`unknown method ${name}`, refusal("unknown_method"));
    if (!this.secrets.includes(token) || this.inbound === "revoked") throw refusal("invalid_auth");
    if ((token === APP_TOKEN) !== (name === "apps.connections.open")) throw refusal("not_allowed_token_type");
    if (body.channel && !this.#histories.has(body.channel)) throw refusal("channel_not_found");
    return this.#methods[name](body);
  }

  #methods = {
    "auth.test": () => {
      const identity = { ok: true, team: "Acme", team_id: "T0TEAM", user: "holdfast", user_id: this.users.self };
      return new Refusal(200, { ...identity, bot_id: "B0SELF" }, { "x-oauth-scopes": this.scopes.join(",") });
    },
    "apps.connections.open": () => {
      if (this.inbound === "down") throw this.refuse({ kind: "unavailable" });
      const ticket = `ticket${++this.#count}`;
      this.#tickets.add(ticket);
      return { ok: true, url: `${this.socketUrl}/link/?ticket=${ticket}` };
    },
    "chat.postMessage": (body) => {
      const { channel: chat, thread_ts: thread } = body;
      const version = this.#readContent(body);
      if (thread && !this.#find(chat, thread)) throw refusal("cannot_reply_to_message");
      return this.send(chat, () => {
        const message = this.#write(chat, thread, this.users.self, { text: body.text, blocks: version.blocks });
        this.record({ chat, thread, id: message.ts, ...version });
        this.redeliver(chat, message.ts, 0);
        return { ok: true, channel: chat, ts: message.ts, message };
      });
    },
    "chat.update": (body) => {
      const { channel, ts } = body;
      this.admit(channel);
      const post = this.findPost(channel, ts);
      if (!post) throw refusal("message_not_found");
      this.revise(post, this.#readContent(body));
      this.#change(channel, ts, {
        text: body.text,
        blocks: post.blocks,
        edited: { user: "B0SELF", ts: this.#timestamp() },
      });
      return { ok: true, channel, ts };
    },
    "users.info": ({ user }) => {
      this.#need("users:read");
      if (!Object.values(this.users).includes(user)) throw refusal("user_not_found");
      const name = user.slice(2).toLowerCase();
      return { ok: true, user: { id: user, name, profile: { display_name: "", real_name: `The ${name}` } } };
    },
    "files.getUploadURLExternal": ({ filename, length }) => {
      this.#need("files:write");
      if (!filename || !(length > 0)) this.violate("an upload without a name or length", refusal("invalid_arguments"));
      const file_id = `F${++this.#count}`;
      this.#pendingFiles.set(file_id, { name: filename, length: Number(length) });
      return { ok: true, file_id, upload_url: `${this.url}/upload/v1/${file_id}` };
    },
    "files.completeUploadExternal": ({ files, channel_id: chat, thread_ts: thread }) => {
      const [{ id }] = JSON.parse(files);
      const { name, length, data } = this.#pendingFiles.get(id) ?? {};
      if (!data || data.length !== length) this.violate("an upload that is not whole", refusal("file_not_found"));
      return this.send(chat, () => {
        this.#pendingFiles.delete(id);
        this.recordUpload({ chat, thread, name, data });
        return { ok: true, files: JSON.parse(files) };
      });
    },
    "chat.postEphemeral": (body) => {
      this.answers.push(this.#readContent(body).text);
      return { ok: true, message_ts: this.#timestamp() };
    },
    "conversations.history": ({ channel, limit = 100, oldest = "0" }) => {
      const all = this.#readable(channel).filter(({ ts, thread_ts = ts }) => ts === thread_ts && ts > oldest);
      return { ok: true, messages: all.slice(-limit).reverse(), has_more: all.length > limit };
    },
    "conversations.replies": ({ channel, ts: root, limit = 1000, oldest = "0" }) => {
      if (!this.#find(channel, root)) throw refusal("thread_not_found");
      const all = this.#readable(channel).filter(
        ({ ts, thread_ts }) => thread_ts === root && ts !== root && ts > oldest,
      );
      return { ok: true, messages: [this.#find(channel, root), ...all.slice(0, limit)], has_more: all.length > limit };
    },
  };

  #need(needed) {
    if (!this.scopes.includes(needed)) throw refusal("missing_scope", { needed });
  }

  #readable(channel) {
    this.#need(channel.startsWith("D") ? "im:history" : "channels:history");
    return this.#histories.get(channel);
  }

  #readContent({ text = "", blocks: json = "[]", link_names, unfurl_links, unfurl_media }) {
    const broken = (error, rule) => this.violate(rule, refusal(error));
    const blocks = JSON.parse(json);
    const parts = blocks.filter(({ type }) => type === "rich_text").flatMap((block) => block.elements);
    const inline = parts.flatMap((part) => part.elements);
    const keys = blocks.filter(({ type }) => type === "actions").flatMap((block) => block.elements);
    if (text.length > 4000) broken("msg_too_long", "text over 4,000 characters");
    if (!text && blocks.length === 0) broken("no_text", "an empty message");
    if ([...blocks, ...parts].some(({ elements }) => !elements?.length)) broken("invalid_blocks", "an empty block");
    if (inline.some(({ type, text }) => !INLINE.includes(type) || text === ""))
      broken("invalid_blocks", "a bad element");
    if (keys.some((key) => key.text.text.length > 75 || key.value.length > 2000))
      broken("invalid_blocks", "a long button");
    if (blocks.length > 50 || blocks.some(({ type, elements }) => type === "actions" && elements.length > 25))
      broken("invalid_blocks", "too many blocks or buttons");
    const shown = parts.map((part) => part.elements.map((element) => element.text ?? "").join("")).join("\n");
    if (shown.length > LONGEST_BLOCKS) broken("msg_blocks_too_long", "blocks over 12,000 characters");
    const findsNames = link_names === "true" && /@\w/.test(text);
    return {
      text: blocks.length > 0 ? shown : text,
      blocks,
      buttons: keys.map((key) => ({ label: key.text.text, data: key.value })),
      pinged: /<[!@]/.test(text) || findsNames || inline.some(({ type }) => LOUD.includes(type)),
      previews: unfurl_links !== "false" || unfurl_media !== "false",
    };
  }

  #write(chat, thread, user, content) {
    const isBot = [this.users.bot, this.users.self].includes(user);
    const message = { type: "message", ts: this.#timestamp(), user, ...(isBot && { bot_id: `B${user}` }), ...content };
    if (thread) {
      const root = Object.assign(this.#find(chat, thread), { thread_ts: thread, latest_reply: message.ts });
      Object.assign(message, { thread_ts: thread, parent_user_id: root.user });
    }
    this.#histories.get(chat).push(message);
    return message;
  }

  #find(chat, id) {
    return this.#histories.get(chat).findLast(({ ts }) => ts === id);
  }

  #timestamp() {
    return `${Math.floor(this.now() / 1000)}.${String(++this.#count).padStart(6, "0")}`;
  }

  /** Each envelope goes to any one socket. */
  #deliver(envelope, subject) {
    const envelope_id = `envelope${++this.#count}`;
    this.#envelopes.set(envelope_id, subject);
    [...this.#sockets][this.#count % this.#sockets.size]?.send(JSON.stringify({ envelope_id, ...envelope }));
  }
}
