import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { SocketModeClient } from "@slack/socket-mode";
import { z } from "zod";
import { type Link, PlatformError } from "../../../machines/chat/port.js";
import { readEdit, readMessage, readPresses } from "../../../machines/platforms/slack/inbound.js";
import { deferred } from "../../deferred.js";
import type { CatchUp } from "../common/catch-up.js";
import { networkError } from "../common/http.js";
import { EnvironmentDispatcher } from "../common/network.js";
import { aborted, within } from "../common/time.js";
import { classify, clientOptions, refusedToken, SILENT } from "./web.js";

/** The client pings three times in this span. */
export const PONG_DEADLINE = 30_000;
const GREETING_DEADLINE = 10_000;
/** Slack asks every few hours. Refreshes closer together than this end the attempt, so that a loop meets a backoff. */
const SHORTEST_LIFE = 60_000;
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
class Client extends SocketModeClient {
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

interface SocketOptions {
  appToken: string;
  apiUrl: string;
  self: string;
}

/**
 * One Socket Mode connection. When Slack asks for a refresh, the next socket opens before the last one closes,
 * so nothing is missed and no chat has to be read again.
 */
export async function listen(link: Link, options: SocketOptions, chats: CatchUp) {
  const sockets = new Set<Socket>();
  link.defer(() => Promise.all([...sockets].map((socket) => socket.close())));
  const open = (greeted?: () => void) => {
    link.signal.throwIfAborted();
    const socket = new Socket(link, options, chats, greeted);
    sockets.add(socket);
    return socket;
  };
  const fail = (error: unknown) => link.fail(error);
  const ended = aborted(link.signal);
  let current = open(() => {
    link.connected();
    chats.run().catch(fail);
  });
  for (let refreshedAt = Number.NEGATIVE_INFINITY; ; refreshedAt = link.clock.now()) {
    await Promise.race([current.retiring.promise, ended]);
    if (link.signal.aborted) return;
    if (link.clock.now() - refreshedAt < SHORTEST_LIFE)
      throw new PlatformError("routine", "Slack asked for a new connection.");
    const next = open();
    const isGreeted = await within(link, GREETING_DEADLINE, (signal) =>
      Promise.race([next.greeted.promise.then(() => true), aborted(signal).then(() => false)]),
    );
    if (link.signal.aborted) return;
    if (!isGreeted) throw new PlatformError("passing", "Slack did not greet the new socket in time.");
    if (current.closed.aborted) chats.reread(current.marksAtClose).catch(fail);
    await current.close();
    sockets.delete(current);
    current = next;
  }
}

/** Unless Slack has asked for its replacement, every way in which it ends goes through `link.fail`. */
class Socket {
  readonly greeted = deferred();
  readonly retiring = deferred();
  /** How far each chat had been read when it closed. */
  marksAtClose: ReturnType<CatchUp["marks"]> = [];
  readonly #client: Client;
  readonly #cutOff = new AbortController();

  constructor(link: Link, { appToken, apiUrl, self }: SocketOptions, chats: CatchUp, onGreeted?: () => void) {
    const client = new Client({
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
