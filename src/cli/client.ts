import type { IncomingMessage } from "node:http";
import { attempt } from "../../actors/paths.js";
import { stateDirectory } from "../../actors/state-directories.js";
import { LARGEST_PROMPT_BODY } from "../server/limits.js";
import { findSocket } from "../server/socket.js";
import { version } from "../version.js";
import { CliError, codeOf } from "./failure.js";
import { inertLine, note } from "./output.js";

// Importing it would read every export, and newer Nodes load all of `fetch` for one of them.
const http = process.getBuiltinModule("node:http");

type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
type Query = Record<string, string | number | boolean | undefined>;

/** Longer than any deadline of the daemon's own, so it only ends a wait for one that is frozen. */
const ANSWER_DEADLINE = 120_000;

/** Builds a path whose values stay single segments: route`/v1/sessions/${name}`. */
export const route = (parts: TemplateStringsArray, ...values: string[]) => String.raw(parts, ...values.map(segment));

/** No escape keeps these in a path. */
export function assertSegment(value: string): void {
  if (/^\.{0,2}$/.test(value)) throw new CliError("invalid_argument", `"${value}" cannot be a name or an id.`);
}

function segment(value: string) {
  assertSegment(value);
  return encodeURIComponent(value);
}

export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return `${path}?${new URLSearchParams(given.map(([key, value]): [string, string] => [key, String(value)]))}`;
}

let ownHost: string | undefined;

/** From now on, requests go to a system in this process, which has this state directory, and not to the daemon. */
export function useOwnHost(stateDir: string): void {
  ownHost = stateDir;
}

const noDaemon = () =>
  new CliError("no_daemon", `No daemon is running for ${stateDirectory()}. Start one with \`holdfast serve\`.`);
export const tooLarge = () => new CliError("too_large", `The prompt is larger than ${LARGEST_PROMPT_BODY / 1e6} MB.`);
export const lostDaemon = () => new CliError("daemon_lost", "The connection to the daemon was lost.");

let userAgent = "holdfast";

/** Has this process's answers recorded as an editor's. */
export function identifyAsEditor(): void {
  userAgent = "holdfast-acp";
}

/** Resolves with a successful response. A refusal is thrown with the daemon's code. */
export async function open(method: Method, path: string, body?: unknown, accept = "application/json") {
  const socketPath = findSocket(ownHost ?? stateDirectory());
  if (!socketPath) throw noDaemon();
  const text = body === undefined ? "" : JSON.stringify(body);
  // The daemon would hang up on the rest, and its refusal could be lost with it.
  if (Buffer.byteLength(text) > LARGEST_PROMPT_BODY) throw tooLarge();
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const headers = {
      accept,
      "user-agent": userAgent,
      ...(body !== undefined && { "content-type": "application/json" }),
    };
    // Without `servername`, Node spends milliseconds on testing whether "localhost" is an IPv6 address.
    const options = { socketPath, method, path, headers, agent: false, servername: "", timeout: ANSWER_DEADLINE };
    const request = http.request(options);
    request.on("response", (response) => {
      request.setTimeout(0);
      resolve(response);
    });
    request.on("timeout", () => request.destroy(new CliError("daemon_lost", "The daemon does not answer.")));
    request.on("error", (error) => reject(explained(error)));
    // Finding the version takes milliseconds, which are free while the daemon works.
    request.end(text, () => attempt(version));
  });
  compareVersions(response);
  if ((response.statusCode ?? 500) < 400) return response;
  const { error } = await readJson<{ error: { code: string; message: string } }>(response);
  throw new CliError(error.code, error.message);
}

let hasCompared = false;

/** For a command that ends the daemon, and so cures a difference. */
export function ignoreVersion(): void {
  hasCompared = true;
}

function compareVersions({ headers }: IncomingMessage) {
  if (hasCompared) return;
  hasCompared = true;
  const [own, served] = [version(), headers["holdfast-version"]];
  if (served === own) return;
  const cure = served
    ? "`holdfast restart --daemon` starts"
    : "After `holdfast shutdown --when-idle`, the next start is";
  note(inertLine(`The daemon is ${served ? `version ${served}` : "an older version"}. ${cure} this one, ${own}.`));
}

function explained(error: unknown) {
  const code = codeOf(error);
  if (code === "ENOENT" || code === "ECONNREFUSED") return noDaemon();
  return code === "ECONNRESET" || code === "EPIPE" ? lostDaemon() : error;
}

async function* textOf(response: IncomingMessage): AsyncGenerator<string> {
  try {
    yield* response.setEncoding("utf8");
  } catch (error) {
    throw explained(error);
  }
}

async function readJson<Result>(response: IncomingMessage): Promise<Result> {
  let text = "";
  for await (const piece of textOf(response)) text += piece;
  return JSON.parse(text);
}

/** One request to the daemon. Fails with `no_daemon` when none runs. */
export const call = async <Result>(method: Method, path: string, body?: unknown): Promise<Result> =>
  readJson(await open(method, path, body));

/** Every page of a listing, whose `after` takes the `key` of an item. */
export async function* pages<Item>(path: string, query: Query = {}, key = "id"): AsyncGenerator<Item[]> {
  let after: string | undefined;
  do {
    const page = await call<Item[]>("GET", withQuery(path, { ...query, after }));
    yield page;
    after = Object(page.at(-1))[key];
  } while (after);
}

export async function wholeListing<Item>(path: string, query?: Query): Promise<Item[]> {
  const found: Item[] = [];
  for await (const page of pages<Item>(path, query)) found.push(...page);
  return found;
}

/**
 * The events of one of the daemon's streams, in the batches in which they arrive. Each is one line of JSON.
 * `place.cursor` is kept at the last event given.
 */
export async function* eventsOf<Event>(
  response: IncomingMessage,
  place: { cursor?: string } = {},
): AsyncGenerator<Event[]> {
  let unfinished = "";
  let id = place.cursor;
  for await (const piece of textOf(response)) {
    const lines = piece.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    const events: Event[] = [];
    for (const line of lines) {
      if (line.startsWith("id: ")) id = line.slice("id: ".length);
      if (!line.startsWith("data: ")) continue;
      events.push(JSON.parse(line.slice("data: ".length)));
      place.cursor = id;
    }
    yield events;
  }
}
