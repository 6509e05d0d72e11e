import type { Actor } from "xstate";
import { type InboundMessage, type Link, PlatformError } from "../../../machines/chat/port.js";
import { messageOf } from "../../../machines/errors.js";
import { isWaiting, Message, toInbound } from "../../../machines/platforms/band/messages.js";
import { type BandRoomEvent, bandRoomMachine, type Drain } from "../../../machines/platforms/band/room.js";
import { type BandRest, type Bound, isGone, roomPath } from "./rest.js";
import type { Socket } from "./socket.js";

/** What the rooms of one connection share. */
export interface RoomContext {
  readonly link: Link;
  readonly socket: Socket;
  readonly rest: BandRest;
  readonly agentId: string;
  readonly bound: Bound;
  /** Runs a drain once few enough others are running. */
  inTurn(drain: () => Promise<Drain>): Promise<Drain>;
  /** Band says that this message still waits. */
  seen(message: string): void;
  left(room: string): void;
}

/** One room's channel and backlog. */
export class Room {
  readonly #kept: InboundMessage[] = [];
  readonly #topic: string;
  readonly #participantsTopic: string;
  readonly #actor: Actor<typeof bandRoomMachine>;
  #joined: Promise<void> | undefined;

  constructor(
    private readonly context: RoomContext,
    private readonly id: string,
  ) {
    this.#topic = `chat_room:${id}`;
    this.#participantsTopic = `room_participants:${id}`;
    this.#actor = context.link.spawn(bandRoomMachine, { name: `room:${id}`, effects: this });
  }

  send(event: BandRoomEvent): void {
    this.#actor.send(event);
  }

  drain(abandoned: AbortSignal): Promise<Drain> {
    const { link } = this.context;
    return this.context.inTurn(async () => {
      try {
        abandoned.throwIfAborted();
        // The channel comes first, so that no message falls between the two. If Band refuses it,
        // reading still tells whether the room is gone, and each try brings in what has come since.
        const joined = this.#join();
        await Promise.all([joined.catch(() => {}), this.#watchDeletion()]);
        await this.#readBacklog(abandoned);
        await joined;
        return { kind: "drained" };
      } catch (error) {
        if (isGone(error)) return { kind: "gone" };
        const known = error instanceof PlatformError ? error : undefined;
        if (known?.kind === "final") link.fail(error);
        else if (!abandoned.aborted) link.log.error({ chat: this.id, cause: messageOf(error) }, "A room was not read");
        return { kind: "failed", retryAfter: known?.advice.retryAfter };
      }
    });
  }

  /** The link ends the connection if they cannot be stored. */
  keep(message: InboundMessage): void {
    this.#kept.push(message);
  }

  forward(message: InboundMessage): void {
    this.#receive([message]);
  }

  forwardKept(): void {
    this.#receive(this.#kept.splice(0));
  }

  #receive(messages: InboundMessage[]): void {
    if (messages.length > 0) this.context.link.receive(messages).catch(() => {});
  }

  leave(): void {
    this.context.socket.leave(this.#topic);
    this.context.socket.leave(this.#participantsTopic);
    this.context.left(this.id);
  }

  #join(): Promise<void> {
    const { socket } = this.context;
    if (this.#joined && socket.has(this.#topic)) return this.#joined;
    this.#joined = socket.join(this.#topic, {
      pushed: (event, payload) => {
        if (event !== "message_created") return;
        for (const message of this.#translate([payload])) this.send({ type: "pushed", message });
      },
      ended: () => this.send({ type: "lost" }),
    });
    return this.#joined;
  }

  /** The room works without this channel: the next read finds a deleted room too, and joins again. */
  async #watchDeletion(): Promise<void> {
    const { socket } = this.context;
    if (socket.has(this.#participantsTopic)) return;
    const pushed = (event: string) => event === "room_deleted" && this.send({ type: "removed" });
    await socket.join(this.#participantsTopic, { pushed, ended() {} }).catch(() => {});
  }

  /** `/next` gives only the head, which may be a failed message that hides the rest. */
  async #readBacklog(abandoned: AbortSignal) {
    const { link, rest, bound } = this.context;
    const store = async (page: unknown[]) => {
      abandoned.throwIfAborted();
      const messages = this.#translate(page).map((message) => ({ ...message, unsettled: true }));
      if (messages.length > 0) await link.receive(messages);
    };
    const head = await bound((signal) => rest.call(`${roomPath(this.id)}/messages/next`, signal));
    await store(head ? [head.data] : []);
    // Even without a head: a stopped room shows none, and what it holds is older than any push.
    for await (const page of rest.messages(this.id, bound)) await store(page);
  }

  /** One message that cannot be read hides none behind it. */
  #translate(payloads: unknown[]): InboundMessage[] {
    const { link, agentId, seen } = this.context;
    return payloads.flatMap((payload) => {
      const { data, error } = Message.safeParse(payload);
      if (error) link.log.error({ chat: this.id, cause: error.message }, "A message from Band could not be read");
      if (!data || !isWaiting(data, agentId)) return [];
      seen(data.id);
      return toInbound(data, this.id, agentId);
    });
  }
}
