import { PlatformError } from "../../machines/chat/port.js";
import { HANG_UP, LoopbackPlatform } from "../fakes/loopback-platform.js";

const KINDS = { unavailable: "passing", rate_limit: "passing", blocked: "rejected", markup: "markup" };
const PULSE = 10_000;

/** A host's own platform, with no network: an adapter and its fake in one. It keeps messages until they are stored. */
export class MemoryPlatform extends LoopbackPlatform {
  secrets = [];
  users = { owner: "owner", stranger: "stranger", bot: "other-bot", self: "self" };
  loudText = "@everyone";
  /** Hears each outgoing call. */
  onCall = (_method, _chat) => {};
  link;
  attempts = [];
  #unconfirmed = new Set();
  #said = new Map();
  #count = 0;

  adapter = {
    traits: { textLimit: 4000, silenceLimit: 3 * PULSE, workingEvery: 4000, buttons: true },
    connect: (link) => this.#connect(link),
    send: async ({ chat, thread }, { text, buttons = [], silent }) => {
      this.onCall("send", chat);
      const id = `p${++this.#count}`;
      const result = this.send(
        chat,
        () => this.record({ id, chat, thread, text, buttons, silent, pinged: false }) ?? id,
      );
      if (result === HANG_UP) throw new Error("The connection dropped.");
      return id;
    },
    edit: async ({ chat }, id, { text, buttons = [] }) => {
      this.onCall("edit", chat);
      this.admit(chat);
      const post = this.findPost(chat, id);
      if (!post || post.deleted) throw new PlatformError("rejected", "There is no such message.");
      this.revise(post, { text, buttons, pinged: false });
    },
    working: async ({ chat }, working) => {
      this.onCall("working", chat);
      if (working) this.countTyping(chat);
    },
    answer: async (_press, text) => void this.answers.push(text),
    download: async ({ ref }) => {
      const { data, downloadFails, arrival } = this.files.get(ref);
      await arrival;
      if (downloadFails) throw new PlatformError("rejected", "The file is gone.");
      return [data];
    },
  };

  get options() {
    return { adapter: this.adapter };
  }

  openChat(kind) {
    return { chat: `${kind}${++this.#count}`, thread: kind === "thread" ? "topic" : undefined };
  }

  say({ from, mention, files = [], unsupported, ...message }) {
    const event = {
      ...{ type: "message", id: `m${++this.#count}`, ...message },
      sender: { id: from, bot: from === this.users.bot },
      direct: message.chat.startsWith("direct"),
      addressed: mention,
      attachments: files.map((file) => ({ ref: this.keepFile(file), name: file.name, mimeType: file.mimeType })),
      unsupported: unsupported ? "a sticker" : undefined,
    };
    this.#said.set(event.id, event);
    this.push(event);
    return event.id;
  }

  push(event) {
    this.#unconfirmed.add(event);
    this.#deliver([event]);
  }

  edit(_chat, id, text, more = {}) {
    this.push({ ...this.#said.get(id), type: "edit", text, editedAt: ++this.#count, ...more });
  }

  redeliver(_chat, id) {
    this.push(this.#said.get(id));
  }

  acknowledged(_chat, id) {
    return !this.#unconfirmed.has(this.#said.get(id));
  }

  press({ chat }, data, from) {
    this.#deliver([{ type: "press", id: "press", chat, data, sender: { id: from } }]);
  }

  listeners() {
    return this.link && !this.link.signal.aborted ? 1 : 0;
  }

  setInbound(state) {
    this.inbound = state === "deaf" ? "up" : state;
    if (state === "deaf") this.link = undefined;
    else if (state !== "up") this.link?.fail(this.#refusal());
  }

  refuse({ kind, ms }) {
    return new PlatformError(KINDS[kind], kind, { retryAfter: ms });
  }

  #refusal() {
    return new PlatformError(this.inbound === "revoked" ? "final" : "passing", `The platform is ${this.inbound}.`);
  }

  #deliver(events) {
    const confirm = () => events.map((event) => this.#unconfirmed.delete(event));
    this.link?.receive(events).then(confirm, () => {});
  }

  async #connect(link) {
    this.attempts.push(link.clock.now());
    if (this.inbound !== "up") throw this.#refusal();
    await link.identify({ id: this.users.self });
    if (link.signal.aborted) return;
    this.link = link;
    link.connected();
    this.#deliver([...this.#unconfirmed]);
    const pulse = () => this.link === link && [link.alive(), link.clock.setTimeout(pulse, PULSE)];
    pulse();
    await new Promise((resolve) => link.signal.addEventListener("abort", resolve));
  }
}

export const inMemory = { start: (clock) => new MemoryPlatform(clock) };
