import { randomUUID } from "node:crypto";
import { BandSocket } from "./band-socket.js";
import { HANG_UP, LoopbackPlatform, Refusal } from "./loopback-platform.js";

const EVENT_TYPES = ["tool_call", "tool_result", "thought", "error", "task", "attention"];
const LONGEST_EVENT = 16_384;

export const refusal = (status, code, message = code, more = {}) =>
  new Refusal(status, { error: { code, message, request_id: "request", ...more } });

const invalid = (code, field) =>
  refusal(422, code, "Validation failed", field && { details: { [field]: ["invalid"] } });
const created = (data) => new Refusal(201, { data });

/** Band as one agent sees it. The server owns each room's stopped state and each message's attempts. */
export class FakeBand extends LoopbackPlatform {
  key = "band_a_dummy-key-0123456789";
  agentId = randomUUID();
  users = { owner: randomUUID(), stranger: randomUUID(), bot: randomUUID(), self: this.agentId };
  secrets = [this.key];
  loudText = `@[[${this.users.stranger}]]`;
  /** Those that the agent is in, by id: `{ members, messages, isStopped }`. */
  rooms = new Map();
  /** The accepted marks and posts, in order, as `{ what, room, message }`. */
  journal = [];
  socket = new BandSocket(this);
  #messages = new Map();

  static async start(clock) {
    // biome-ignore lint/complexity/noThisInStatic: the base class makes an instance of `this`
    const fake = await super.start(clock);
    await fake.socket.listen();
    return fake;
  }

  get options() {
    return { type: "band", token: this.key, agentId: this.agentId, apiUrl: this.url, socketUrl: this.socket.url };
  }

  async close() {
    this.socket.close();
    await super.close();
  }

  /** Band has only rooms. */
  openChat() {
    const id = randomUUID();
    this.rooms.set(id, { members: new Set(Object.values(this.users)), messages: [], isStopped: false });
    this.socket.push(`agent_rooms:${this.agentId}`, "room_added", this.#describe(id));
    return { chat: id };
  }

  removeRoom(id) {
    this.rooms.delete(id);
    this.socket.push(`agent_rooms:${this.agentId}`, "room_removed", { id });
  }

  /** A deletion is announced on the room's own channel only. */
  deleteRoom(id) {
    this.rooms.delete(id);
    this.socket.push(`room_participants:${id}`, "room_deleted", { id });
  }

  /** Every message mentions the agent, since no other would reach it. `pushed: false` loses the push. */
  say({ chat, text, from = this.users.owner, pushed = true, mentions = [], attachments }) {
    const all = [{ id: this.agentId, handle: "owner/coder" }, ...mentions];
    const content = `${all.map(({ id }) => (text.includes(id) ? "" : `@[[${id}]] `)).join("")}${text}`;
    const message = {
      id: randomUUID(),
      chat,
      from,
      content,
      mentions: all,
      attachments,
      status: "delivered",
      attempts: 0,
    };
    if (from === this.agentId) return message.id;
    this.#messages.set(message.id, message);
    this.rooms.get(chat).messages.push(message);
    if (pushed) this.redeliver(chat, message.id);
    return message.id;
  }

  redeliver(chat, id) {
    this.socket.push(`chat_room:${chat}`, "message_created", this.#show(this.message(id)));
  }

  /** `{ status, attempts, error }`, which a test may also set. */
  message(id) {
    return this.#messages.get(id);
  }

  acknowledged(_chat, id) {
    return this.message(id).status === "processed";
  }

  /** What a person's button does, for one room or all. Returns the payload, which `control` can repeat. */
  signal(mode, room, more = {}) {
    for (const [id, state] of this.rooms) {
      if (mode !== "interrupt" && (room ?? id) === id) state.isStopped = mode === "stop";
    }
    const target = { scope: room ? "room" : "agent", agent_id: this.agentId, room_id: room ?? null };
    return this.control({ type: "agent.control", mode, ...target, correlation_id: randomUUID(), ...more });
  }

  control(payload) {
    this.socket.push(`agent_control:${this.agentId}`, "agent.control", payload);
    return payload;
  }

  listeners() {
    return this.socket.holder && !this.socket.holder.isDeaf ? 1 : 0;
  }

  setInbound(state) {
    if (state === "deaf") return this.socket.deafen();
    this.inbound = state;
    if (state !== "up") this.socket.hangUp();
  }

  /** Channels have a server of their own, which can refuse an upgrade. */
  accept(socket, url) {
    this.strayUpgrade = url;
    socket.close(1011);
  }

  refuse({ kind, ms }) {
    if (kind === "rate_limit") return new Refusal(429, "Too Many Requests", { "retry-after": Math.ceil(ms / 1000) });
    return kind === "blocked" ? refusal(404, "not_found") : refusal(503, "service_unavailable");
  }

  handle({ method, path, query, body, headers }) {
    if (headers["x-api-key"] !== this.key || this.inbound === "revoked") throw refusal(401, "unauthorized");
    const route = `${method} ${path.replace(/^\/api\/v1\/agent\//, "")}`;
    if (route === "GET me") {
      return { data: { id: this.agentId, handle: "owner/coder", name: "Coder", owner_uuid: this.users.owner } };
    }
    if (route === "GET chats") return this.#listRooms(query);
    const [, chat, rest] = /^\w+ chats\/([^/]+)\/(.+)$/.exec(route) ?? [];
    const room = this.rooms.get(chat);
    if (!room) throw refusal(404, "not_found");
    const [, id, mark] = /^messages\/([^/]+)\/(processing|processed|failed)$/.exec(rest) ?? [];
    switch (`${method} ${mark ? "mark" : rest}`) {
      case "GET messages/next": {
        const head = room.messages.find(({ status }) => status !== "processed");
        return head && !room.isStopped ? { data: this.#show(head) } : undefined;
      }
      case "GET messages":
        return this.#listMessages(room, query);
      case "POST mark":
        return room.isStopped ? undefined : this.#mark(chat, id, mark, body);
      case "POST messages":
        return this.#post(chat, room, () => this.#readMessage(room, body.message));
      case "POST events":
        return this.#post(chat, room, () => this.#readEvent(body.event));
      case "POST activity":
        if (body.working) this.countTyping(chat);
        return { data: { working: body.working && !room.isStopped } };
      default:
        this.violate(`no such route: ${route}`, refusal(404, "not_found"));
    }
  }

  #describe(id) {
    const at = new Date(this.now()).toISOString();
    return { id, title: null, task_id: null, inserted_at: at, updated_at: at };
  }

  #show({ id, chat, from, content, mentions, attachments, status, attempts }) {
    const delivery = { [this.agentId]: { status, current_attempt: attempts, attempts: [] } };
    return {
      ...this.#describe(id),
      chat_room_id: chat,
      content,
      attachments,
      message_type: "text",
      sender_id: from,
      sender_type: from === this.users.bot ? "Agent" : "User",
      sender_name: null,
      metadata: { mentions, delivery_status: delivery },
    };
  }

  #listRooms(query) {
    const [page, size] = [Number(query.get("page") ?? 1), Number(query.get("page_size") ?? 20)];
    const data = [...this.rooms.keys()].slice((page - 1) * size, page * size).map((id) => this.#describe(id));
    const total = this.rooms.size;
    return { data, metadata: { page, page_size: size, total_count: total, total_pages: Math.ceil(total / size) } };
  }

  #listMessages({ messages }, query) {
    const [wanted, limit] = [query.get("status"), Number(query.get("limit") ?? 20)];
    if (limit > 100 || query.has("page")) this.violate("a listing out of bounds", invalid("validation_error"));
    const fits = ({ status }) =>
      wanted ? [status.replace("delivered", "pending"), "all"].includes(wanted) : status !== "processed";
    const found = messages.slice(messages.findIndex(({ id }) => id === query.get("cursor")) + 1).filter(fits);
    const has_more = found.length > limit;
    return {
      data: found.slice(0, limit).map((message) => this.#show(message)),
      metadata: { has_more, next_cursor: has_more ? found[limit - 1].id : null, limit },
    };
  }

  #mark(room, id, mark, { error }) {
    const message = this.message(id);
    if (message?.chat !== room) throw refusal(404, "not_found");
    if (mark === "failed" && !error?.trim()) this.violate("a failure with no error", invalid("validation_error"));
    if (mark === "processing") message.attempts++;
    else if (message.status !== "processing") throw invalid("validation_error", "/processing_attempt");
    Object.assign(message, { status: mark, error });
    this.journal.push({ what: mark, room, message: id });
    return { data: { id, attempt_number: message.attempts, status: mark, success: true } };
  }

  #post(chat, room, read) {
    if (room.isStopped) throw refusal(403, "forbidden", "This agent's execution is stopped in this room.");
    const post = { id: randomUUID(), chat, buttons: [], ...read() };
    const answer = this.send(chat, () => {
      this.record({ ...post, pinged: post.text.includes(this.loudText) });
      this.journal.push({ what: "post", room: chat, text: post.text });
      return post;
    });
    return answer === HANG_UP ? answer : created({ id: post.id, success: true });
  }

  #readMessage({ members }, { content = "", mentions = [] } = {}) {
    const ids = mentions.map(({ id }) => id);
    const broken = [
      [!/\S/.test(content), "validation_error"],
      [ids.length === 0, "mentions_required"],
      [mentions.some(({ id, handle }) => !id && !handle), "mention_missing_identifier"],
      [mentions.some(({ kind = "mention" }) => kind !== "mention" && kind !== "reference"), "invalid_mention_kind"],
      [ids.includes(undefined), "handle_not_found"],
      [ids.includes(this.agentId), "cannot_mention_self"],
      [new Set(ids).size < ids.length, "duplicate_mentions"],
    ].find(([isBroken]) => isBroken)?.[1];
    if (broken) this.violate(broken, invalid(broken));
    if (ids.some((id) => !members.has(id))) throw invalid("mentioned_participant_not_in_room");
    return { text: content, mentions: ids };
  }

  #readEvent({ content = "", message_type } = {}) {
    const isValid = /\S/.test(content) && content.length <= LONGEST_EVENT && EVENT_TYPES.includes(message_type);
    if (!isValid) this.violate("a malformed event", invalid("validation_error"));
    return { text: content, mentions: [], event: message_type };
  }
}
