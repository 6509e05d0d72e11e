import { open, pause, Refusal, visible } from "./client.js";

/** A browser has six connections to one address for all its windows. Two are always left for calls. */
const STREAM_LOCKS = ["stream 1", "stream 2", "stream 3", "stream 4"];
/** How long a stream keeps its connection while another waits for one. */
const TURN = 500;

/** Resolves once this stream may use a connection. `ending` frees it, and is aborted when another's turn has come. */
function takeConnection(ending: AbortController): Promise<void> {
  const taken = new AbortController();
  const signal = AbortSignal.any([taken.signal, ending.signal]);
  const hold = async (granted: () => void) => {
    if (taken.signal.aborted) return;
    taken.abort();
    granted();
    const timer = setInterval(async () => (await navigator.locks.query()).pending?.length && ending.abort(), TURN);
    if (!ending.signal.aborted) await new Promise((resolve) => ending.signal.addEventListener("abort", resolve));
    clearInterval(timer);
  };
  return new Promise((resolve) => {
    ending.signal.addEventListener("abort", () => resolve());
    for (const lock of STREAM_LOCKS) navigator.locks.request(lock, { signal }, () => hold(resolve)).catch(() => {});
  });
}

/** Follows server-sent events until `signal` aborts, resuming from the last id. `EventSource` cannot send a token. */
export async function follow<Event>(path: string, signal: AbortSignal, hear: (events: Event[]) => void): Promise<void> {
  let cursor: string | undefined;
  for (await visible(); !signal.aborted; await visible()) {
    const ending = new AbortController();
    document.addEventListener("visibilitychange", () => ending.abort(), { signal: ending.signal });
    signal.addEventListener("abort", () => ending.abort(), { signal: ending.signal });
    try {
      await takeConnection(ending);
      const headers: Record<string, string> = cursor ? { "last-event-id": cursor } : {};
      const { body } = await open(path, { headers, signal: ending.signal });
      const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
      let unfinished = "";
      for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) {
        unfinished += piece.value;
        if (!piece.value.includes("\n")) continue;
        const frames = unfinished.split("\n\n");
        unfinished = frames.pop() ?? "";
        const lines = frames.flatMap((frame) => frame.split("\n"));
        cursor = lines.findLast((line) => line.startsWith("id: "))?.slice(4) ?? cursor;
        hear(lines.filter((line) => line.startsWith("data: ")).map((line) => JSON.parse(line.slice(6))));
      }
    } catch (error) {
      if (error instanceof Refusal && error.status < 500) return ending.abort();
    }
    const wasGivenUp = ending.signal.aborted;
    ending.abort();
    if (!wasGivenUp) await pause(1000);
  }
}
