import {
  DiscordAPIError,
  HTTPError,
  RateLimitError,
  REST,
  type RESTOptions,
  type RequestData,
  type RouteLike,
} from "@discordjs/rest";
import { RESTJSONErrorCodes } from "discord-api-types/v10";
import { z } from "zod";
import { PlatformError } from "../../../machines/chat/port.js";
import { BAD_TOKEN } from "../../../machines/platforms/discord/gateway.js";
import { networkError, serverError } from "../common/http.js";
import { request } from "../common/network.js";

const MOST_HANDLERS = 1000;
const RateLimited = z.object({ retry_after: z.number(), global: z.boolean().optional() });

/** Discord's HTTP API. It follows the rate limit headers, but never waits or retries by itself. */
export class DiscordRest {
  readonly #rest: REST;
  readonly #token: string;

  constructor(token: string, apiUrl: string) {
    this.#token = token;
    this.#rest = new REST({
      api: apiUrl,
      retries: 0,
      // Each call brings its own deadline, and an upload outlasts the default of 15 s.
      timeout: 600_000,
      rejectOnRateLimit: () => true,
      // The outbox sets the overall pace.
      globalRequestsPerSecond: Number.POSITIVE_INFINITY,
      // Their timers would outlive the adapter.
      hashSweepInterval: 0,
      handlerSweepInterval: 0,
      makeRequest,
    });
  }

  async call<Result>(method: "get" | "post" | "patch", route: RouteLike, data: RequestData & { signal: AbortSignal }) {
    // The library never removes its listener from a signal, erases the token after a 401, and keeps a handler per route.
    const signal = AbortSignal.any([data.signal]);
    this.#rest.setToken(this.#token);
    if (this.#rest.handlers.size > MOST_HANDLERS) this.#rest.handlers.sweep((handler) => handler.inactive);
    try {
      const result = await this.#rest[method](route, { ...data, signal });
      // A page from a proxy, say.
      if (result instanceof ArrayBuffer && result.byteLength > 0) throw new Error("what came back was not JSON");
      return result as Result;
    } catch (error) {
      throw classify(error, data.auth !== false);
    }
  }
}

/** Takes a 429 before the library does, which would lose the body's exact wait and keep a second record of it. */
const makeRequest: RESTOptions["makeRequest"] = async (url, init) => {
  const response = await request(url, init);
  if (response.status !== 429) return response;
  const limit = RateLimited.safeParse(await response.json().catch(() => undefined)).data;
  // Without Discord's own body, it is the proxy in front that blocks this address.
  const seconds = limit?.retry_after ?? (Number(response.headers.get("retry-after")) || 1);
  throw rateLimited(Math.ceil(seconds * 1000), limit ? limit.global : true);
};

const rateLimited = (retryAfter: number, global: boolean | undefined) =>
  new PlatformError("passing", "Discord asked for a pause.", { retryAfter, global });

function classify(error: unknown, usedToken: boolean): PlatformError {
  if (error instanceof PlatformError) return error;
  if (error instanceof RateLimitError) return rateLimited(error.retryAfter, error.global);
  if (error instanceof HTTPError) return serverError("Discord", error.status);
  if (!(error instanceof DiscordAPIError)) return networkError("Discord", error);
  if (error.status === 401 && usedToken) return new PlatformError("final", BAD_TOKEN);
  if (error.code === undefined) return serverError("Discord", error.status);
  // The plain form of a message quotes nothing, so it needs no such permission.
  const cannotQuote = error.code === RESTJSONErrorCodes.CannotReplyWithoutPermissionToReadMessageHistory;
  return new PlatformError(cannotQuote ? "markup" : "rejected", `Discord refused the call: ${error.message}`);
}
