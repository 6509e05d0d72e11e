import { type GatewayDispatchPayload, GatewayIntentBits, GatewayOpcodes } from "discord-api-types/v10";
import type WebSocket from "ws";
import { type Actor, toPromise } from "xstate";
import { z } from "zod";
import type { Link } from "../../../machines/chat/port.js";
import { messageOf } from "../../../machines/errors.js";
import { type GatewayEnding, gatewayMachine } from "../../../machines/platforms/discord/gateway.js";
import { aborted } from "../common/time.js";
import { openWebSocket } from "../common/websocket.js";

const INTENTS =
  GatewayIntentBits.Guilds |
  GatewayIntentBits.GuildMessages |
  GatewayIntentBits.DirectMessages |
  GatewayIntentBits.MessageContent;
/** Closing with 1000 or 1001 would destroy the session. */
const CLOSE_AND_KEEP_SESSION = 4200;

export const GatewaySession = z.object({ id: z.string(), url: z.string(), sequence: z.int() });
export type GatewaySession = z.output<typeof GatewaySession>;

const Frame = z.object({ op: z.int(), d: z.unknown().optional(), s: z.int().nullish(), t: z.string().nullish() });
const Hello = z.object({ heartbeat_interval: z.number().positive() });

export interface GatewayOptions {
  url: string;
  token: string;
  session: GatewaySession | undefined;
  dispatch(payload: GatewayDispatchPayload): void;
  heartbeatAnswered(): void;
}

/** The socket under the gateway chart. */
export class Gateway {
  readonly #link: Link;
  readonly #options: GatewayOptions;
  readonly #actor: Actor<typeof gatewayMachine>;
  #socket: WebSocket | undefined;
  #sequence: number | null;

  constructor(link: Link, options: GatewayOptions) {
    link.signal.throwIfAborted();
    this.#link = link;
    this.#options = options;
    this.#sequence = options.session?.sequence ?? null;
    link.defer(() => this.cutOff());
    const input = { resumes: options.session !== undefined, jitter: Math.random() };
    this.#actor = link.spawn(gatewayMachine, { input, effects: this });
    link.signal.addEventListener("abort", () => this.#actor.send({ type: "stop" }));
  }

  /** Nothing, if it was the attempt that ended. */
  async ending(): Promise<GatewayEnding | undefined> {
    await Promise.race([toPromise(this.#actor), aborted(this.#link.signal)]);
    return this.#link.signal.aborted ? undefined : this.#actor.getSnapshot().context.ending;
  }

  dial() {
    const url = new URL(this.#options.url);
    url.search = "v=10&encoding=json";
    let failure = "";
    this.#socket = openWebSocket(url)
      .on("error", (error) => {
        failure = error.message;
      })
      .on("close", (code, reason) => this.#actor.send({ type: "dropped", code, reason: String(reason) || failure }))
      .on("message", (data) => {
        try {
          this.#read(Frame.parse(JSON.parse(String(data))));
        } catch (error) {
          this.#link.log.warn({ cause: messageOf(error) }, "Ignored a frame from Discord that could not be read");
        }
      });
  }

  identify() {
    const properties = { os: process.platform, browser: "holdfast", device: "holdfast" };
    this.#send(GatewayOpcodes.Identify, { token: this.#options.token, intents: INTENTS, properties });
  }

  resume() {
    const { token, session } = this.#options;
    this.#send(GatewayOpcodes.Resume, { token, session_id: session?.id, seq: session?.sequence });
  }

  beat() {
    this.#send(GatewayOpcodes.Heartbeat, this.#sequence);
  }

  hangUp() {
    this.#socket?.close(CLOSE_AND_KEEP_SESSION);
  }

  cutOff() {
    this.#socket?.terminate();
  }

  #read(frame: z.output<typeof Frame>) {
    if (this.#link.signal.aborted) return;
    switch (frame.op) {
      case GatewayOpcodes.Dispatch:
        this.#sequence = frame.s ?? this.#sequence;
        this.#options.dispatch(frame as GatewayDispatchPayload);
        if (frame.t === "READY" || frame.t === "RESUMED") this.#actor.send({ type: "ready" });
        return;
      case GatewayOpcodes.Hello:
        return this.#actor.send({ type: "hello", interval: Hello.parse(frame.d).heartbeat_interval });
      case GatewayOpcodes.Heartbeat:
        return this.#actor.send({ type: "beatRequested" });
      case GatewayOpcodes.HeartbeatAck:
        this.#options.heartbeatAnswered();
        return this.#actor.send({ type: "beatAcknowledged" });
      case GatewayOpcodes.Reconnect:
        return this.#actor.send({ type: "reconnect" });
      case GatewayOpcodes.InvalidSession:
        return this.#actor.send({ type: "invalidated", resumable: frame.d === true });
    }
  }

  #send(op: GatewayOpcodes, d: unknown) {
    this.#socket?.send(JSON.stringify({ op, d }));
  }
}
