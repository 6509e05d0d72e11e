import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { SocketModeClient } from "@slack/socket-mode";
import { z } from "zod";
import { type Link, PlatformError } from "../../../machines/chat/port.js";
import { readEdit, readMessage, readPresses } from "../../../machines/platforms/slack/inbound.js";
import { deferred } from "../../deferred.js";
import type { CatchUp } from "../common/catch-up.js";
import { networkError } from "../common/http.js";
import { EnvironmentDispatcher } from "../common/network.js";
import { classify, clientOptions, refusedToken, SILENT } from "./web.js";

/** The client pings three times in this span. */
export const PONG_DEADLINE = 30_000;
const REFRESH = ["warning", "refresh_requested"];
const PONGS = "undici:websocket:pong";

const Disconnect = z.object({ type: z.literal("disconnect"), reason: z.string().optional() });
const EventCallback = z.object({
  event: z.looseObject({
    type: z.string(),
    channel: z.string().optional(),
    tokens: z.object({ bot: z.array(z.string()).optional() }).optional(),
  }),
});

interface Envelope {
  type: string;
  body: unknown;
  ack(): Promise<void>;
}

/** Slack's client, made to tell why it closes, and to survive a frame that it cannot read. */
class SocketClient extends SocketModeClient {
  protected override async onWebSocketMessage(...frame: Parameters<SocketModeClient["onWebSocketMessage"]>) {
    try {
      const goodbye = Disconnect.safeParse(JSON.parse(String(frame[0]))).data;
      // The client would close at once, while the socket can still deliver.
      if (goodbye) this.emit("goodbye", goodbye.reason);
      else await super.onWebSocketMessage(...frame);
    } catch {
      this.emit("unreadable");
    }
  }

  /** It reports pongs to nobody, but its WebSocket publishes them for the whole process. */
  owns(pong: unknown): boolean {
    const socket: unknown = this.websocket && Reflect.get(this.websocket, "websocket");
    return (pong as { websocket?: unknown }).websocket === socket;
  }
}

export interface SocketOptions {
  appToken: string;
  apiUrl: string;
  self: string;
}

/** Unless Slack has asked for its replacement, every way in which it ends goes through `link.fail`. */
export class SlackSocket {
  readonly greeted = deferred();
  readonly retiring = deferred();
  /** How far each chat had been read when it closed. */
  marksAtClose: ReturnType<CatchUp["marks"]> = [];
  readonly #client: SocketClient;
  readonly #cutOff = new AbortController();

  constructor(link: Link, { appToken, apiUrl, self }: SocketOptions, chats: CatchUp, onGreeted?: () => void) {
    const client = new SocketClient({
      appToken,
      autoReconnectEnabled: false,
      clientPingTimeout: PONG_DEADLINE,
      logger: SILENT,
      clientOptions: clientOptions(apiUrl, link.signal),
      dispatcher: new EnvironmentDispatcher(this.closed),
    });
    this.#client = client;
    const fail = (error: unknown) => link.fail(error);
    const onPong = (pong: unknown) => client.owns(pong) && link.alive();
    subscribe(PONGS, onPong);
    this.closed.addEventListener("abort", () => unsubscribe(PONGS, onPong));

    const onError = (error: unknown) => fail(networkError("Slack", error));
    // The client closes before it reports the error that made it close.
    const onClose = () => queueMicrotask(() => fail(new PlatformError("passing", "Slack's socket closed.")));
    client.on("error", onError).on("disconnected", onClose);
    client.on("disconnected", () => {
      this.marksAtClose = chats.marks();
      this.#cutOff.abort();
    });
    client.on("goodbye", (reason) => {
      if (!REFRESH.includes(reason)) return fail(describeGoodbye(reason));
      client.off("error", onError).off("disconnected", onClose);
      this.retiring.resolve();
    });
    client.on("unreadable", () => link.log.warn({}, "Ignored a frame from Slack that could not be read"));
    client.once("connected", () => {
      onGreeted?.();
      this.greeted.resolve();
    });
    client.on("slack_event", (envelope: Envelope) => {
      link.alive();
      // If the socket has closed by the time it is stored, Slack delivers it again.
      const acknowledge = () => (link.signal.aborted ? undefined : envelope.ack().catch(() => {}));
      store(envelope, link, self, chats).then(acknowledge, fail);
    });
    // It rejects with nothing when the socket closes early, which the listeners above report.
    client.start().catch((error) => error && fail(classify(error, "appToken")));
  }

  get closed(): AbortSignal {
    return this.#cutOff.signal;
  }

  async close(): Promise<void> {
    if (!this.closed.aborted) await this.#client.disconnect();
  }
}

async function store({ type, body }: Envelope, link: Link, self: string, chats: CatchUp) {
  if (type === "interactive") return link.receive(readPresses(body));
  const event = EventCallback.safeParse(body).data?.event;
  if (event?.type === "app_uninstalled" || event?.tokens?.bot?.includes(self)) throw refusedToken("token", event.type);
  if (!event?.channel || !["message", "app_mention"].includes(event.type)) return;
  const message = readMessage(event, event.channel, self) ?? readEdit(event, event.channel, self);
  if (message) await chats.receive(message);
}

function describeGoodbye(reason: string | undefined): PlatformError {
  if (reason === "link_disabled") {
    return new PlatformError("final", "Socket Mode is off for this Slack app. Turn it on in the app's settings.");
  }
  return new PlatformError("passing", `Slack closed the socket: ${reason ?? "it gave no reason"}.`);
}
