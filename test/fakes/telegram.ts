import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Update } from "grammy/types";
import { HANG_UP, LoopbackPlatform, Refusal } from "./loopback-platform.js";

const TOKEN = "7000:fake-telegram-token";
const USERNAME = "holdfast_bot";
const ENTITIES_KEPT = 100;
const LARGEST_DOWNLOAD = 20 * 1024 * 1024;
const LARGEST_UPLOAD = 50 * 1024 * 1024;
const STYLES = ["bold", "italic", "strikethrough", "underline", "spoiler"];

const refusal = (code, description, parameters?) =>
  new Refusal(code, { ok: false, error_code: code, description, parameters });
const badRequest = (why, parameters?) => refusal(400, `Bad Request: ${why}`, parameters);
const overlap = (a, b) => a.offset < b.offset + b.length && b.offset < a.offset + a.length;
const contains = (a, b) => a.offset <= b.offset && b.offset + b.length <= a.offset + a.length;

/** The Bot API: long polls that confirm by offset, one poller at a time, and the rules for text and entities. */
export class FakeTelegram extends LoopbackPlatform {
  secrets = [TOKEN];
  users = { owner: "101", stranger: "102", bot: "7001", self: "7000" };
  loudText = "@everyone and @some_person";
  webhook = "";
  /** As with `--local`: files are kept under this directory, and not served. */
  localDirectory;
  nextUpdateId = 500;
  /** Until a poll says otherwise, what the bot's previous user chose. */
  #allowed = ["message"];
  #updates = [];
  #chats = new Map();
  #messages = new Map();
  #presses = new Set();
  #count = 0;
  #poll;

  get options() {
    return { type: "telegram", token: TOKEN, apiUrl: this.url };
  }

  openChat(kind) {
    // Real private chats bear their user's id, but each of these has to be new.
    const id = kind === "direct" ? 1000 + ++this.#count : -1000 - ++this.#count;
    this.#chats.set(String(id), {
      id,
      type: kind === "direct" ? "private" : "supergroup",
      is_forum: kind === "thread",
    });
    return { chat: String(id), thread: kind === "thread" ? String(++this.#count) : undefined };
  }

  say({ chat, thread, from, text, mention, replyTo, files = [], unsupported, entities = [], raw }) {
    const written = mention ? `@${USERNAME} ${text}` : text;
    const marks = [...entities];
    if (mention) marks.unshift({ type: "mention", offset: 0, length: USERNAME.length + 1 });
    const command = /^\/\w+(@\w+)?/.exec(written)?.[0];
    if (command) marks.unshift({ type: "bot_command", offset: 0, length: command.length });
    const album = files.length > 1 ? { media_group_id: `album${++this.#count}` } : {};
    const contents = files.map((file, index) => ({
      ...this.#attach(file),
      ...album,
      ...(index === 0 && written && { caption: written, caption_entities: marks }),
    }));
    if (unsupported) contents.push({ sticker: { file_id: "sticker" }, ...(written && { caption: written }) });
    if (contents.length === 0) contents.push({ text: written, entities: marks });
    const messages = contents.map((content) => this.#write(chat, thread, from, replyTo, { ...content, ...raw }));
    for (const message of messages) this.push({ message });
    return String(messages[0].message_id);
  }

  edit(chat, id, text) {
    const message = Object.assign(this.#messages.get(`${chat}/${id}`), { text, entities: [] });
    this.push({ edited_message: { ...message, edit_date: Math.floor(this.now() / 1000) } });
  }

  redeliver(chat, id) {
    this.push({ message: this.#messages.get(`${chat}/${id}`) });
  }

  acknowledged(chat, id) {
    const message = this.#messages.get(`${chat}/${id}`);
    return !this.#updates.some((update) => update.message === message);
  }

  press(post, data, from) {
    const id = `press${++this.#count}`;
    const message = this.#messages.get(`${post.chat}/${post.id}`);
    this.#presses.add(id);
    this.push({ callback_query: { id, from: this.#user(from), chat_instance: "1", message, data } });
  }

  /** Turns a group into a supergroup, and gives its new id. */
  migrate(chat) {
    const to = Number(this.openChat("group").chat);
    this.push({ message: this.#write(chat, undefined, this.users.owner, undefined, { migrate_to_chat_id: to }) });
    this.#chats.get(chat).movedTo = to;
    return String(to);
  }

  push(content: Omit<Update, "update_id">) {
    if (!this.#allowed.includes(Object.keys(content)[0])) return;
    this.#updates.push({ update_id: this.nextUpdateId++, ...content });
    // A moment later, as over a network, so that what is said together arrives together.
    setImmediate(() => this.#updates.length > 0 && this.#endPoll());
  }

  listeners() {
    return this.#poll ? 1 : 0;
  }

  setInbound(state) {
    this.inbound = state === "deaf" ? "up" : state;
    if (state === "deaf") this.#poll = undefined;
    else if (state !== "up") this.#endPoll(state === "down" ? HANG_UP : refusal(401, "Unauthorized"));
  }

  refuse({ kind, ms }) {
    const retry_after = Math.ceil(ms / 1000);
    if (kind === "rate_limit") return refusal(429, `Too Many Requests: retry after ${retry_after}`, { retry_after });
    if (kind === "blocked") return refusal(403, "Forbidden: bot was blocked by the user");
    return kind === "markup" ? badRequest("can't parse entities") : refusal(503, "Service Unavailable");
  }

  async handle({ path, body, response }) {
    const [, isFile, token, name] = /^(\/file)?\/bot([^/]*)\/(.*)$/.exec(path) ?? [];
    if (token !== TOKEN || this.inbound === "revoked") throw refusal(401, "Unauthorized");
    if (isFile && this.localDirectory) throw refusal(404, "Not Found");
    if (isFile) return this.serveFile(name.replace("documents/", ""));
    if (!(name in this.#methods)) this.violate(`unknown method ${name}`, refusal(404, "Not Found"));
    const result = await this.#methods[name](body, response);
    return result === HANG_UP || result instanceof Refusal ? result : { ok: true, result };
  }

  #methods = {
    getMe: () => ({ ...this.#user(this.users.self), username: USERNAME, can_read_all_group_messages: true }),
    getWebhookInfo: () => ({ url: this.webhook, pending_update_count: this.#updates.length }),
    deleteWebhook: () => {
      this.webhook = "";
      return true;
    },
    getUpdates: (body, response) => this.#getUpdates(body, response),
    sendMessage: (body) => this.#sendMessage(body),
    sendDocument: (body) => {
      const { name, data } = body[body.document.replace("attach://", "")] ?? body.document;
      if (!data?.length) this.violate("an empty file", badRequest("file must be non-empty"));
      if (data.length > LARGEST_UPLOAD) this.violate("a large file", refusal(413, "Request Entity Too Large"));
      const { chat_id: chat, message_thread_id: thread } = body;
      return this.send(chat, () => {
        this.recordUpload({ chat, thread, name, data });
        return this.#write(chat, thread, this.users.self, undefined, this.#attach({ name, data }));
      });
    },
    editMessageText: (body) => this.#editMessageText(body),
    sendChatAction: ({ chat_id }) => {
      this.countTyping(String(chat_id));
      return true;
    },
    answerCallbackQuery: ({ callback_query_id, text = "" }) => {
      if (text.length > 200) this.violate("a long answer to a press", badRequest("MESSAGE_TOO_LONG"));
      if (!this.#presses.delete(callback_query_id)) throw badRequest("query is too old or query ID is invalid");
      this.answers.push(text);
      return true;
    },
    getFile: ({ file_id }) => {
      if (this.localDirectory) {
        const file_path = join(this.localDirectory, TOKEN, "documents", file_id);
        mkdirSync(dirname(file_path), { recursive: true });
        writeFileSync(file_path, this.files.get(file_id).data);
        return { file_id, file_unique_id: file_id, file_path };
      }
      if (this.files.get(file_id).data.length > LARGEST_DOWNLOAD) throw badRequest("file is too big");
      return { file_id, file_unique_id: file_id, file_path: `documents/${file_id}` };
    },
  };

  #getUpdates({ offset, timeout = 0, allowed_updates }, response) {
    if (this.inbound === "down") return refusal(502, "Bad Gateway");
    if (this.webhook) throw refusal(409, "Conflict: can't use getUpdates method while webhook is active");
    this.#endPoll(refusal(409, "Conflict: terminated by other getUpdates request"));
    if (allowed_updates) this.#allowed = allowed_updates.length > 0 ? allowed_updates : ["message", "callback_query"];
    // An offset far from the queue confirms nothing.
    if (offset <= this.nextUpdateId + 10) this.#updates = this.#updates.filter((update) => update.update_id >= offset);
    if (this.#updates.length > 0 || timeout === 0) return this.#updates.slice(0, 100);
    return new Promise((resolve) => {
      this.#poll = resolve;
      const timer = setTimeout(() => this.#poll === resolve && this.#endPoll(), Math.min(timeout, 50) * 1000);
      response.once("close", () => {
        clearTimeout(timer);
        if (this.#poll === resolve) this.#poll = undefined;
      });
    });
  }

  #endPoll(answer?) {
    this.#poll?.(answer ?? this.#updates.slice(0, 100));
    this.#poll = undefined;
  }

  #sendMessage(body) {
    const chat = String(body.chat_id);
    const known = this.#chats.get(chat);
    if (!known) throw badRequest("chat not found");
    if (known.movedTo)
      throw badRequest("group chat was upgraded to a supergroup chat", { migrate_to_chat_id: known.movedTo });
    const thread = body.message_thread_id && String(body.message_thread_id);
    if (thread && !known.is_forum) this.violate("a thread outside a forum", badRequest("message thread not found"));
    const version = this.#readContent(body);
    return this.send(chat, () => {
      const message = this.#write(chat, thread, this.users.self, undefined, { text: version.text });
      message.entities = version.entities;
      this.record({ chat, thread, id: String(message.message_id), ...version });
      return message;
    });
  }

  #editMessageText(body) {
    const chat = String(body.chat_id);
    this.admit(chat);
    const post = this.findPost(chat, String(body.message_id));
    if (!post) throw badRequest("message to edit not found");
    const version = this.#readContent(body);
    const shown = ({ text, entities, buttons }) => JSON.stringify([text, entities, buttons]);
    if (shown(post) === shown(version)) throw badRequest("message is not modified: the content is exactly the same");
    this.revise(post, version);
    Object.assign(this.#messages.get(`${chat}/${post.id}`), { text: version.text, entities: version.entities });
    return this.#messages.get(`${chat}/${post.id}`);
  }

  #readContent({ text = "", entities = [], reply_markup, link_preview_options }) {
    const broken = (why) => this.violate(why, badRequest(why));
    if (!text.trim()) broken("message text is empty");
    if (text.length > 4096) broken("message is too long");
    if (!text.isWellFormed()) broken("text must be encoded in UTF-8");
    for (const [index, entity] of entities.entries()) {
      if (entity.length <= 0 || entity.offset + entity.length > text.length) broken("entity ends after the text");
      if (entity.url && !/^https?:\/\/[^/]+\./.test(entity.url)) broken("entity URL is invalid: Wrong HTTP URL");
      for (const other of entities.slice(index + 1).filter((other) => overlap(entity, other))) {
        const types = [entity.type, other.type];
        if (!contains(entity, other) && !contains(other, entity)) broken("entities cross");
        if (types.some((type) => ["code", "pre"].includes(type)) && types.some((type) => STYLES.includes(type))) {
          broken("a style shares characters with code");
        }
      }
    }
    const buttons = (reply_markup?.inline_keyboard.flat() ?? []).map((key) => ({
      label: key.text,
      data: key.callback_data,
    }));
    if (buttons.some(({ data }) => !data || Buffer.byteLength(data) > 64)) broken("BUTTON_DATA_INVALID");
    if (buttons.length > 100 || reply_markup?.inline_keyboard.some((row) => row.length > 8))
      broken("reply markup is too long");
    const shields = entities.slice(0, ENTITIES_KEPT).filter(({ type }) => ["code", "pre", "text_link"].includes(type));
    const names = [...text.matchAll(/(?<!\w)@\w{4,32}/g)].map((name) => ({
      offset: name.index,
      length: name[0].length,
    }));
    const pinged = names.some((name) => !shields.some((shield) => overlap(shield, name)));
    return { text, entities, buttons, pinged, previews: !link_preview_options?.is_disabled };
  }

  #write(chat, thread, from, replyTo, content) {
    const topic = thread && {
      message_id: Number(thread),
      from: this.#user(this.users.self),
      chat: this.#chats.get(chat),
      forum_topic_created: { name: "A topic", icon_color: 7322096 },
    };
    const message = {
      message_id: ++this.#count,
      date: Math.floor(this.now() / 1000),
      chat: this.#chats.get(chat),
      from: this.#user(from),
      reply_to_message: replyTo ? { ...this.#messages.get(`${chat}/${replyTo}`), reply_to_message: undefined } : topic,
      message_thread_id: Number(thread ?? replyTo) || undefined,
      is_topic_message: thread ? true : undefined,
      ...content,
    };
    this.#messages.set(`${chat}/${message.message_id}`, message);
    return message;
  }

  #attach(file) {
    const stored = { file_id: this.keepFile(file), file_size: file.data.length };
    if (file.mimeType === "image/jpeg") return { photo: [{ file_id: "thumbnail", file_size: 1 }, stored] };
    return { document: { ...stored, file_name: file.name, mime_type: file.mimeType } };
  }

  #user(id) {
    return { id: Number(id), is_bot: [this.users.bot, this.users.self].includes(id), first_name: `User ${id}` };
  }
}
