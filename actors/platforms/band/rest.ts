import { z } from "zod";
import { type Call, PlatformError, type PlatformErrorKind } from "../../../machines/chat/port.js";
import { BAD_KEY } from "../../../machines/platforms/band/endings.js";
import {
  describeRefusal,
  Identified,
  Profile,
  type Refused,
  readRefusal,
  readRetryAfter,
} from "../../../machines/platforms/band/frames.js";
import { attempt } from "../../paths.js";
import { networkError, serverError } from "../common/http.js";
import { request } from "../common/network.js";

const PAGE = 100;

const Answer = z.object({
  data: z.unknown(),
  metadata: z
    .object({ total_pages: z.number(), has_more: z.boolean(), next_cursor: z.string().nullable() })
    .partial()
    .nullish(),
});
type Answer = z.output<typeof Answer>;

/** Runs one request under a deadline. */
export type Bound = <Result>(request: (signal: AbortSignal) => Promise<Result>) => Promise<Result>;

export const boundBy =
  ({ signal }: Call): Bound =>
  (request) =>
    request(signal);

export class BandError extends PlatformError {
  constructor(readonly refused: Refused) {
    const message = refused.status === 401 ? BAD_KEY : describeRefusal(refused);
    super(kindOf(refused), message, { retryAfter: refused.retryAfter });
  }
}

function kindOf({ status, code, message = "" }: Refused): PlatformErrorKind {
  if (status === 401) return "final";
  if (status === 403 && /execution is stopped/i.test(message)) return "held";
  if (status >= 500) return serverError("Band", status).kind;
  // Only Band's own word gives a message up: a proxy's refusal has no code.
  return code && code !== "limit_reached" && status !== 408 && status !== 429 ? "rejected" : "passing";
}

export const refusalOf = (error: unknown): Refused | undefined =>
  error instanceof BandError ? error.refused : undefined;

/** The room or the message does not exist, or the agent is no member. */
export const isGone = (error: unknown): boolean =>
  error instanceof BandError && error.kind === "rejected" && error.refused.status === 404;

export const roomPath = (room: string) => `/chats/${encodeURIComponent(room)}`;

export class BandRest {
  readonly #key: string;
  readonly #base: string;

  constructor(key: string, apiUrl: string) {
    this.#key = key;
    this.#base = `${apiUrl}/api/v1/agent`;
  }

  /** A POST if there is a body. Resolves with nothing for a 204. */
  async call(path: string, signal: AbortSignal, body?: object): Promise<Answer | undefined> {
    const broken = (error: unknown) => Promise.reject(networkError("Band", error));
    const response = await request(this.#base + path, {
      method: body ? "POST" : "GET",
      headers: { "x-api-key": this.#key, accept: "application/json", "content-type": "application/json" },
      body: body && JSON.stringify(body),
      // A redirect would take the key along.
      redirect: "manual",
      signal,
    }).catch(broken);
    const json = parseJson(await response.text().catch(broken));
    if (!response.ok) {
      const wait = readRetryAfter(response.headers.get("retry-after"), response.headers.get("date"), Date.now());
      throw new BandError(readRefusal(response.status, json, wait));
    }
    return response.status === 204 ? undefined : read(Answer, json);
  }

  async profile(signal: AbortSignal) {
    return read(Profile, (await this.call("/me", signal))?.data);
  }

  /** Pages are by offset, so a room can appear twice. */
  async rooms(bound: Bound): Promise<Set<string>> {
    const ids = new Set<string>();
    for (let page = 1; ; page++) {
      const answer = await bound((signal) => this.call(`/chats?page=${page}&page_size=${PAGE}`, signal));
      const rooms = read(z.array(Identified), answer?.data);
      for (const { id } of rooms) ids.add(id);
      if (rooms.length === 0 || page >= (answer?.metadata?.total_pages ?? 1)) return ids;
    }
  }

  /** Pages of messages, oldest first. Without a status, all that are not processed. */
  async *messages(room: string, bound: Bound, status?: "processed"): AsyncGenerator<unknown[]> {
    const query = new URLSearchParams({ limit: String(PAGE), ...(status && { status }) });
    for (;;) {
      const answer = await bound((signal) => this.call(`${roomPath(room)}/messages?${query}`, signal));
      yield read(z.array(z.unknown()), answer?.data ?? []);
      const { has_more, next_cursor } = answer?.metadata ?? {};
      if (!has_more || !next_cursor || next_cursor === query.get("cursor")) return;
      query.set("cursor", next_cursor);
    }
  }
}

export const parseJson = (text: string): unknown => attempt(() => JSON.parse(text));

export function read<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new PlatformError("uncertain", "The answer is not in the form that Band uses. Check `apiUrl`.");
}
