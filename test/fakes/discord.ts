import { ApplicationFlags, ChannelType, MessageFlags, MessageType, PermissionFlagsBits } from "discord-api-types/v10";
import { FakeGateway } from "./discord-gateway.js";
import { LoopbackPlatform, Refusal } from "./loopback-platform.js";

const TOKEN = "fake.discord.token";
const APPLICATION = "900000000000000001";
const LARGEST_UPLOAD = 10 * 1024 * 1024;
const NONCE_MEMORY = 5 * 60_000;

const refusal = (status, code, message) => new Refusal(status, { code, message });

/** Discord's HTTP API, in front of its gateway. */
export class FakeDiscord extends LoopbackPlatform {
  secrets = [TOKEN];
  users = { owner: "100000000000000001", stranger: "100000000000000002", bot: "100000000000000003", self: APPLICATION };
  loudText = "@everyone @here <@100000000000000001> <@&800000000000000009>";
  self = this.#user(this.users.self);
  guild = {
    id: "800000000000000001",
    name: "Acme",
    roles: [{ id: "800000000000000002", tags: { bot_id: APPLICATION } }],
    permissions: String(PermissionFlagsBits.Administrator),
  };
  interactionsUrl = null;
  gateway = new FakeGateway(this);
  #channels = new Map();
  #nonces = new Map();
  /** By token; true once acknowledged. */
  #interactions = new Map();
  #newest = 1_000_000_000_000_000_000n;

  get options() {
    return { type: "discord", token: TOKEN, apiUrl: `${this.url}/api` };
  }

  /** A thread is a channel like any other. */
  openChat(kind) {
    if (kind === "thread") {
      const { chat } = this.openChat("group");
      return this.openThread(chat, this.#write(chat, this.users.owner, { content: "A topic" }).id);
    }
    const chat = this.#snowflake();
    const type = { direct: ChannelType.DM, group: ChannelType.GuildText, forum: ChannelType.GuildForum }[kind];
    this.#channels.set(chat, { type, guild_id: kind === "direct" ? undefined : this.guild.id, messages: [] });
    return { chat };
  }

  /** A thread has the id of the message that it is opened on. A forum's post holds that message itself. */
  openThread(parent_id, id = this.#snowflake(), post?) {
    const thread = { type: ChannelType.PublicThread, name: "Plans", parent_id, guild_id: this.guild.id, messages: [] };
    this.#channels.set(id, thread);
    if (post) this.#write(id, this.users.owner, { id, content: post });
    return { chat: id };
  }

  edit(chat, id, content) {
    this.#update(chat, id, { content, edited_timestamp: new Date(this.now()).toISOString() });
  }

  unfurl(chat, id) {
    this.#update(chat, id, { embeds: [{ type: "article", url: "https://example.com/", description: "A preview" }] });
  }

  #update(chat, id, fields) {
    const message = Object.assign(this.#find(chat, id), fields);
    this.gateway.dispatch("MESSAGE_UPDATE", { ...message, guild_id: this.#channels.get(chat).guild_id });
  }

  say({ chat, from, text, mention, replyTo, files = [], unsupported, raw }) {
    return this.#write(chat, from, {
      content: `${mention ? `<@${this.users.self}> ` : ""}${text}`,
      attachments: files.map((file) => ({
        filename: file.name,
        content_type: file.mimeType,
        size: file.data.length,
        url: `${this.url}/attachments/${this.keepFile(file)}`,
      })),
      ...(replyTo && {
        type: MessageType.Reply,
        message_reference: { type: 0, channel_id: chat, message_id: replyTo },
        referenced_message: this.#find(chat, replyTo),
      }),
      ...(unsupported && { sticker_items: [{ id: this.#snowflake(), name: "wave", format_type: 1 }] }),
      ...raw,
    }).id;
  }

  /** Only the gateway says which server a message is from; the history does not. */
  redeliver(chat, id) {
    this.gateway.dispatch("MESSAGE_CREATE", { ...this.#find(chat, id), guild_id: this.#channels.get(chat).guild_id });
  }

  press(post, data, from) {
    const id = this.#snowflake();
    const user = this.#user(from);
    this.#interactions.set(`interaction-token-${id}`, false);
    this.gateway.dispatch("INTERACTION_CREATE", {
      id,
      type: 3,
      application_id: APPLICATION,
      token: `interaction-token-${id}`,
      message: this.#find(post.chat, post.id),
      data: { component_type: 2, custom_id: data },
      ...(this.#channels.get(post.chat).guild_id ? { member: { user } } : { user }),
    });
  }

  guildChannels() {
    const inGuild = [...this.#channels].filter(([, { guild_id }]) => guild_id);
    return inGuild.map(([id, { messages }]) => ({ id, last_message_id: messages.at(-1)?.id ?? null }));
  }

  listeners() {
    return this.gateway.listeners();
  }

  setInbound(state) {
    this.inbound = state === "deaf" ? "up" : state;
    if (state === "deaf") this.gateway.deafen();
    if (state === "revoked") this.gateway.closeWith(4004);
    if (state === "down") this.gateway.expireSessions();
  }

  refuse({ kind, ms }) {
    if (kind === "rate_limit") {
      const body = { message: "You are being rate limited.", retry_after: ms / 1000, global: false };
      return new Refusal(429, body, { "retry-after": Math.ceil(ms / 1000), "x-ratelimit-scope": "user" });
    }
    if (kind === "blocked") return refusal(403, 50007, "Cannot send messages to this user");
    if (kind === "markup") return refusal(400, 160002, "Cannot reply without permission to read message history");
    return new Refusal(503, "upstream connect error");
  }

  accept(socket, url) {
    if (this.inbound === "up") this.gateway.accept(socket, url);
    else socket.terminate();
  }

  handle({ method, path, query, body, headers }) {
    if (path.startsWith("/attachments/")) return this.serveFile(path.split("/")[2]);
    const ids = [];
    const route = path.replace("/api/v10", "").replace(/[\w-]*\d{17,19}/g, (id) => ids.push(id) && ":id");
    const handler = this.#routes[`${method} ${decodeURIComponent(route)}`];
    if (!handler) this.violate(`unknown route ${method} ${path}`, refusal(404, 0, "404: Not Found"));
    const isAuthorised = headers.authorization === `Bot ${TOKEN}` && this.inbound !== "revoked";
    if (!isAuthorised && !/^\/(interactions|webhooks)/.test(route)) throw refusal(401, 0, "401: Unauthorized");
    if (route.startsWith("/channels") && !this.#channels.has(ids[0])) throw refusal(404, 10003, "Unknown Channel");
    return handler(body, ids, query);
  }

  #routes = {
    "GET /users/@me": () => this.self,
    "GET /users/@me/guilds": () => (this.guild.permissions ? [this.guild] : []),
    "GET /applications/@me": () => ({
      id: APPLICATION,
      flags: this.gateway.contentIntent ? ApplicationFlags.GatewayMessageContentLimited : 0,
      interactions_endpoint_url: this.interactionsUrl,
    }),
    "GET /gateway/bot": () => {
      const limit = { total: 1000, remaining: this.gateway.loginsLeft, reset_after: 3_600_000, max_concurrency: 1 };
      return { url: this.socketUrl, shards: 1, session_start_limit: limit };
    },
    "GET /channels/:id/messages": (_, [chat], query) => {
      const limit = Number(query.get("limit") ?? 50);
      if (limit > 100) this.violate("a page over 100", refusal(400, 50035, "Invalid Form Body"));
      const older = this.#channels
        .get(chat)
        .messages.filter(({ id }) => !query.has("before") || id < query.get("before"));
      return older.slice(-limit).reverse();
    },
    "GET /channels/:id": (_, [id]) => ({ id, ...this.#channels.get(id), messages: undefined }),
    "GET /channels/:id/messages/:id": (_, [chat, id]) => this.#find(chat, id) ?? refusal(404, 10008, "Unknown Message"),
    "POST /channels/:id/messages": (body, [chat]) =>
      body.payload_json ? this.#upload(chat, body) : this.#post(chat, body),
    "PATCH /channels/:id/messages/:id": (body, [chat, id]) => {
      this.admit(chat);
      const post = this.findPost(chat, id);
      if (!post) throw refusal(404, 10008, "Unknown Message");
      const version = this.#readContent(body);
      this.revise(post, body.components ? version : { ...version, buttons: post.buttons });
      this.edit(chat, id, body.content);
      return this.#find(chat, id);
    },
    "POST /channels/:id/typing": (_, [chat]) => this.countTyping(chat),
    "POST /interactions/:id/:id/callback": (_, [, token]) => {
      if (this.#interactions.get(token)) throw refusal(400, 40060, "Interaction has already been acknowledged.");
      this.#interactions.set(token, true);
    },
    "POST /webhooks/:id/:id": (body, [, token]) => {
      if (!this.#interactions.get(token))
        this.violate("a follow-up came first", refusal(404, 10015, "Unknown Webhook"));
      if (!(body.flags & MessageFlags.Ephemeral)) this.violations.push("a press was answered in public");
      this.answers.push(this.#readContent(body).text);
      return { id: this.#snowflake() };
    },
  };

  #post(chat, body) {
    const version = this.#readContent(body);
    return this.send(chat, () => {
      const earlier = body.enforce_nonce && this.#nonces.get(body.nonce);
      if (earlier && this.now() - earlier.at < NONCE_MEMORY) return earlier.message;
      const message = this.#write(chat, this.users.self, { content: body.content });
      this.#nonces.set(body.nonce, { message, at: this.now() });
      this.record({ chat, id: message.id, ...version });
      return message;
    });
  }

  #upload(chat, form) {
    const { attachments, nonce, enforce_nonce } = JSON.parse(form.payload_json);
    const { name, data } = form[`files[${attachments[0].id}]`];
    if (data.length > LARGEST_UPLOAD) this.violate("a large file", refusal(413, 40005, "Request entity too large"));
    return this.send(chat, () => {
      const earlier = enforce_nonce && this.#nonces.get(nonce);
      if (earlier && this.now() - earlier.at < NONCE_MEMORY) return earlier.message;
      const message = this.#write(chat, this.users.self, { content: "" });
      this.#nonces.set(nonce, { message, at: this.now() });
      this.recordUpload({ chat, name, data });
      return message;
    });
  }

  #readContent({ content = "", components = [], allowed_mentions, flags = 0, nonce = "" }) {
    const broken = (rule) => this.violate(rule, refusal(400, 50035, "Invalid Form Body"));
    const keys = components.flatMap((row) => row.components);
    if (!content.trim()) this.violate("an empty message", refusal(400, 50006, "Cannot send an empty message"));
    if (content.length > 2000) broken("content over 2,000 characters");
    if (!content.isWellFormed()) broken("half of a surrogate pair");
    if (nonce.length > 25) broken("a nonce over 25 characters");
    if (components.length > 5) broken("more than five rows");
    if (components.some((row) => !row.components.length || row.components.length > 5))
      broken("a row of the wrong size");
    if (keys.some((key) => !key.custom_id || key.custom_id.length > 100 || key.label.length > 80))
      broken("a bad button");
    if (new Set(keys.map((key) => key.custom_id)).size < keys.length) broken("two buttons with one id");
    return {
      text: content,
      buttons: keys.map((key) => ({ label: key.label, data: key.custom_id })),
      pinged: /@everyone|@here|<@[!&]?\d+>/.test(content) && allowed_mentions?.parse?.length !== 0,
      previews: !(flags & MessageFlags.SuppressEmbeds),
    };
  }

  #write(chat, from, content) {
    const author = this.#user(from);
    const message = {
      id: this.#snowflake(),
      channel_id: chat,
      type: MessageType.Default,
      author,
      attachments: [],
      embeds: [],
      mentions: [],
      edited_timestamp: null,
      ...content,
    };
    this.#channels.get(chat).messages.push(message);
    this.redeliver(chat, message.id);
    return message;
  }

  #find(chat, id) {
    return this.#channels.get(chat).messages.findLast((message) => message.id === id);
  }

  #user(id) {
    return { id, username: `user${id.at(-1)}`, ...([this.users.bot, this.users.self].includes(id) && { bot: true }) };
  }

  #snowflake() {
    return String(++this.#newest);
  }
}
