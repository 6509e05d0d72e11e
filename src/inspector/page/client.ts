const token = new URLSearchParams(location.search).get("token");

/** In a cluster, the node whose actors are shown, unless that is the one that serves the page. */
export const chosenNode = new URLSearchParams(location.search).get("node");

/** For a route about actors that already has a query. */
export const onNode = (path: string) => (chosenNode ? path + route`&node=${chosenNode}` : path);

/** Without a node, the one that serves the page. */
export function showNode(node: string | undefined, hash = "") {
  const url = new URL(location.href);
  if (node) url.searchParams.set("node", node);
  else url.searchParams.delete("node");
  location.replace(Object.assign(url, { hash }));
}

export class Refusal extends Error {
  constructor(
    message: string,
    readonly status: number,
    readonly code?: string,
  ) {
    super(message);
  }
}

/** Builds a path whose values cannot change its shape. */
export const route = (parts: TemplateStringsArray, ...values: (string | number | boolean)[]) =>
  String.raw(parts, ...values.map(encodeURIComponent));

export async function open(path: string, init: RequestInit & { headers?: Record<string, string> }) {
  const response = await fetch(path, { ...init, headers: { ...init.headers, authorization: `Bearer ${token}` } });
  if (response.ok) return response;
  const { message, code } = (await response.json()).error;
  throw new Refusal(message, response.status, code);
}

/** A daemon that is suspended keeps its port open, and would be waited for without end. */
const PATIENCE = 5000;

export async function get<Result>(path: string, left?: AbortSignal, patience = PATIENCE): Promise<Result> {
  const overdue = new AbortController();
  const timer = setTimeout(() => overdue.abort(), patience);
  const signal = left ? AbortSignal.any([left, overdue.signal]) : overdue.signal;
  return (await open(path, { signal }).finally(() => clearTimeout(timer))).json();
}

export const post = (path: string, body: object = {}, method = "POST") =>
  open(path, { method, body: JSON.stringify(body) });

export const NO_ANSWER = "Holdfast does not answer.";

export const describeError = (error: unknown) => (error instanceof Refusal ? error.message : NO_ANSWER);

export const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

/** A hidden tab costs the daemon nothing. */
export const visible = () =>
  new Promise<unknown>((resolve) => {
    if (document.hidden) document.addEventListener("visibilitychange", resolve, { once: true });
    else resolve(undefined);
  });
