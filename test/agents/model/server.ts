import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";
import { DIALECTS } from "./dialects.js";
import { type Action, callsFor, offeredTools } from "./tools.js";

/**
 * A loopback model for real agents. The latest order in the user's messages decides its reply:
 *
 *   {{say one}}              "answer-one"
 *   {{slow one}}             "answer-one", then a word every 100 ms for a minute
 *   {{brief one}}            the same, for two seconds, or for as many words as follow the tag
 *   {{run one touch x}}      "I will look.", a call of the agent's shell tool, then "answer-one"
 *   {{write one /dir/file}}  the same with another action of tools.ts: also read, edit, plan and mcp
 *   {{play one}}             the steps that were given to `script("one", steps)`
 *   {{break one}}            the first time, "answer-one" in a stream that ends too early
 *   {{fail one 401 text}}    that HTTP status and message
 *
 * Words that were given to `when(words, steps)` are an order too, for prompts that have to read as a person's.
 */
const ORDER = /\{\{(say|slow|brief|break|run|read|write|edit|plan|mcp|play|fail) (\w+) ?([^}]*)\}\}/g;
const TOOL_RESULT = /"role":"tool"|"(tool_result|function_call_output|functionResponse)"/;

/** One response of the model: its words, then its calls, in parallel. */
export interface Step {
  say?: string;
  calls?: Action[];
}

interface Order {
  verb: string;
  tag: string;
  argument: string;
  /** How many results of tools have followed it. */
  results: number;
}

export interface ModelRequest {
  /** The tags of every order in the history that the agent sent, oldest first. */
  orders: string[];
  /** The whole request, for looking up anything else. */
  text: string;
  model: string;
}

/** Agents put tool results and the next prompt into one message, so each block is looked at alone. */
function readOrders(body, phrases: string[]) {
  const orders: Order[] = [];
  for (const message of [body.messages ?? body.input ?? body.contents ?? []].flat()) {
    for (const block of [message.parts ?? message.content ?? message].flat()) {
      const text = JSON.stringify({ role: message.role, block });
      if (TOOL_RESULT.test(text)) for (const order of orders) order.results++;
      else if (message.role === "user") {
        for (const tag of phrases) if (text.includes(tag)) orders.push({ verb: "play", tag, argument: "", results: 0 });
        for (const [, verb, tag, argument] of text.matchAll(ORDER)) {
          orders.push({ verb, tag, argument: JSON.parse(`"${argument}"`), results: 0 });
        }
      }
    }
  }
  return orders;
}

function stepsOf({ verb, tag, argument }: Order): Step[] {
  const answer = { say: `answer-${tag}` };
  return ["say", "slow", "brief", "break"].includes(verb)
    ? [answer]
    : [{ say: "I will look.", calls: [[verb, argument]] }, answer];
}

/** The first step whose calls have no results yet. A step is left out if the agent has a tool for none of its calls. */
function nextStep(steps: Step[], results: number, body) {
  let made = 0;
  for (const { say = "", calls: actions = [] } of steps) {
    const calls = actions.flatMap((action) => callsFor(action, body));
    made += calls.length;
    if (actions.length === 0 || made > results) return { say, calls };
  }
  return { say: "", calls: [] };
}

async function* speak(text: string, more: number) {
  yield* text.match(/\s*\S+|\s+/g) ?? [];
  for (let count = 0; count < more; count++) {
    await pause(100);
    yield ` word${count}\n`;
  }
}

export async function startModel({ keepsRequests = true } = {}) {
  /** Only the requests of a turn; those for titles and the like offer no tools, or ask for JSON. */
  const requests: ModelRequest[] = [];
  const scripts = new Map<string, Step[]>();
  const phrases = new Map<string, (request: string) => Step[]>();
  const broken = new Set<string>();
  let serial = 0;

  async function answer(request: IncomingMessage, response: ServerResponse) {
    const send = (status: number, value: object) =>
      void response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
    const { pathname } = new URL(request.url ?? "/", "http://127.0.0.1");
    if (/count_?tokens$/i.test(pathname)) return send(200, { input_tokens: 7, totalTokens: 7 });
    const dialect = DIALECTS.find(({ path }) => path.test(pathname));
    if (!dialect || request.method !== "POST") return send(404, { error: { message: "No such route" } });

    const body = await json(request);
    const model = body.model ?? pathname.match(/models\/(.*):/)?.[1];
    const isTurn = offeredTools(body).length > 1 && !body.text?.format;
    const orders = isTurn ? readOrders(body, [...phrases.keys()]) : [];
    const order = orders.at(-1);
    if (order && keepsRequests)
      requests.push({ orders: orders.map(({ tag }) => tag), text: JSON.stringify(body), model });
    if (order?.verb === "fail") {
      const [status, ...words] = order.argument.split(" ");
      return send(Number(status), {
        type: "error",
        error: { type: "refused", code: Number(status), message: words.join(" ") },
      });
    }

    const scripted = order && (scripts.get(order.tag) ?? phrases.get(order.tag)?.(JSON.stringify(body)));
    const steps = scripted ?? (order ? stepsOf(order) : [{ say: "Untitled" }]);
    const { say, calls } = nextStep(steps, order?.results ?? 0, body);
    const words = speak(say, { slow: 600, brief: Number(order?.argument) || 20 }[order?.verb ?? ""] ?? 0);
    const reply = { id: `${Date.now()}x${serial++}`, model, words, calls };
    if (!body.stream && !pathname.includes(":stream")) return send(200, dialect.whole(say, reply));

    response.writeHead(200, { "content-type": "text/event-stream" });
    for await (const event of dialect.events(reply)) {
      if (response.destroyed) return;
      if (typeof event === "string") response.write(`data: ${event}\n\n`);
      else response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
      if (order?.verb === "break" && !broken.has(order.tag) && JSON.stringify(event).includes(say)) {
        broken.add(order.tag);
        return void response.end();
      }
    }
    response.end();
  }

  const server = createServer((request, response) => answer(request, response).catch(() => response.destroy()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    /** The last request whose latest order has this tag. */
    requestFor: (tag: string) => requests.findLast(({ orders }) => orders.at(-1) === tag),
    /** Returns the order that plays these steps. */
    script(tag: string, steps: Step[]) {
      scripts.set(tag, steps);
      return `{{play ${tag}}}`;
    },
    /** A prompt with these words gets the steps that `stepsFor` makes of the whole request. */
    when: (words: string, stepsFor: (request: string) => Step[]) => void phrases.set(words, stepsFor),
    stop() {
      server.closeAllConnections();
      server.close();
    },
  };
}
