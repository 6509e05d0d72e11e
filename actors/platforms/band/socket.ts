import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import WebSocket from "ws";
import type { Actor } from "xstate";
import type { Link } from "../../../machines/chat/port.js";
import { messageOf } from "../../../machines/errors.js";
import { type Ending, endingOfClose, endingOfRefusal } from "../../../machines/platforms/band/endings.js";
import { Frame, Reply, readRefusal, readRetryAfter } from "../../../machines/platforms/band/frames.js";
import { bandSocketMachine } from "../../../machines/platforms/band/socket.js";
import { deferred } from "../../deferred.js";
import { aborted, within } from "../common/time.js";
import { openWebSocket } from "../common/websocket.js";
import { parseJson } from "./rest.js";

const JOIN_DEADLINE = 10_000;

export interface Listener {
  /** It must not wait for anything: the next frame may be an eviction. */
  pushed(event: string, payload: unknown): void;
  /** The channel crashed or was closed, and has to be joined again. */
  ended(): void;
}

interface Channel extends Listener {
  joinRef: string;
  answer(payload: unknown): void;
}

/** Phoenix channels on one WebSocket. */
export class Socket {
  readonly #key: string;
  readonly #actor: Actor<typeof bandSocketMachine>;
  readonly #channels = new Map<string, Channel>();
  readonly #opened = deferred();
  readonly #closed = deferred();
  #socket: WebSocket | undefined;
  #lastRef = 0;

  constructor(
    private readonly link: Link,
    private readonly url: URL,
    key: string,
    readonly report: (ending: Ending) => void,
  ) {
    link.signal.throwIfAborted();
    this.#key = key;
    link.defer(() => this.cutOff());
    this.#actor = link.spawn(bandSocketMachine, { effects: this });
    link.signal.addEventListener("abort", () => this.#actor.send({ type: "stop" }));
  }

  /** Resolves once nothing is left of the connection. */
  get closed(): Promise<void> {
    return this.#closed.promise;
  }

  async opened(): Promise<void> {
    await Promise.race([this.#opened.promise, this.closed]);
    this.link.signal.throwIfAborted();
  }

  has(topic: string): boolean {
    return this.#channels.has(topic);
  }

  /** The listener hears pushes from now on, since one can overtake the answer. */
  async join(topic: string, listener: Listener): Promise<void> {
    const { promise, resolve } = deferred<unknown>();
    const joinRef = this.#nextRef();
    this.#channels.set(topic, { ...listener, joinRef, answer: resolve });
    this.#send(joinRef, joinRef, topic, "phx_join");
    const answer = await within(this.link, JOIN_DEADLINE, (signal) => Promise.race([promise, aborted(signal)]));
    const reply = Reply.safeParse(answer).data;
    if (reply?.status === "ok") return;
    if (this.#channels.get(topic)?.joinRef === joinRef) this.leave(topic);
    const cause = reply ? JSON.stringify(reply.response ?? reply.status).slice(0, 200) : "no answer came";
    throw new Error(`Band did not let the agent join ${topic}: ${cause}`);
  }

  /** Nothing more is heard on it, whatever Band answers. */
  leave(topic: string): void {
    const channel = this.#channels.get(topic);
    if (channel && this.#channels.delete(topic)) this.#send(channel.joinRef, this.#nextRef(), topic, "phx_leave");
  }

  /** Ends the connection now, for this reason. */
  end(ending: Ending): void {
    this.#actor.send({ type: "turnedAway", ending });
  }

  dial() {
    let failure = "";
    // In a header, the key stays out of every log of addresses.
    this.#socket = openWebSocket(this.url, { "x-api-key": this.#key })
      .on("open", () => {
        this.#actor.send({ type: "opened" });
        this.#opened.resolve();
      })
      .on("unexpected-response", (_, response) => void this.#readRefusal(response))
      .on("error", (error) => {
        failure = error.message;
      })
      .on("close", (code, reason) => {
        this.#actor.send({ type: "dropped", ending: endingOfClose({ code, reason: String(reason) || failure }) });
        this.#closed.resolve();
      })
      .on("message", (data) => {
        try {
          if (!this.link.signal.aborted) this.#read(Frame.parse(JSON.parse(String(data))));
        } catch (error) {
          this.link.log.warn({ cause: messageOf(error) }, "Ignored a frame from Band that could not be read");
        }
      });
  }

  beat() {
    this.#send(null, this.#nextRef(), "phoenix", "heartbeat");
  }

  hangUp() {
    for (const topic of this.#channels.keys()) this.leave(topic);
    this.#socket?.close(1000);
  }

  cutOff() {
    this.#socket?.terminate();
    this.#closed.resolve();
  }

  #read({ joinRef, ref, topic, event, payload }: Frame) {
    if (topic === "phoenix") return this.#actor.send({ type: "beatAnswered" });
    const channel = this.#channels.get(topic);
    // A ref of an earlier join marks what that join left behind.
    if (!channel || (joinRef !== null && joinRef !== channel.joinRef)) return;
    if (event === "phx_reply") return ref === channel.joinRef ? channel.answer(payload) : undefined;
    if (event !== "phx_error" && event !== "phx_close") return channel.pushed(event, payload);
    this.#channels.delete(topic);
    channel.ended();
  }

  async #readRefusal(response: IncomingMessage) {
    const body = parseJson(await text(response).catch(() => ""));
    const { statusCode = 0, headers } = response;
    const wait = readRetryAfter(headers["retry-after"], headers.date, this.link.clock.now());
    this.end(endingOfRefusal(readRefusal(statusCode, body, wait)));
  }

  #nextRef() {
    return String(++this.#lastRef);
  }

  #send(joinRef: string | null, ref: string, topic: string, event: string) {
    if (this.#socket?.readyState === WebSocket.OPEN)
      this.#socket.send(JSON.stringify([joinRef, ref, topic, event, {}]));
  }
}
