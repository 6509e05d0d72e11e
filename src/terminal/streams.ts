import { setTimeout as sleep } from "node:timers/promises";
import { eventsOf, open } from "../cli/client.js";

// Importing it would read every export, as with `node:http` in the client.
const { addAbortSignal } = process.getBuiltinModule("node:stream");

/** A restart takes a moment, and a daemon that was shut down may stay away for hours. */
const RETRY = { soon: 100, times: 50, later: 1000 };

export async function* streamOf<Event>(path: string, signal: AbortSignal): AsyncGenerator<Event[]> {
  yield* eventsOf<Event>(addAbortSignal(signal, await open("GET", path, undefined, "text/event-stream")));
}

/** Runs `follow` again whenever it ends, until `signal` aborts. `follow` calls `connected` once it has caught up. */
export async function keepFollowing(
  follow: (connected: () => void) => Promise<void>,
  onChange: (problem: Error | undefined) => void,
  signal: AbortSignal,
): Promise<void> {
  let failures = 0;
  const connected = () => {
    failures = 0;
    onChange(undefined);
  };
  while (!signal.aborted) {
    await follow(connected).catch((error) => signal.aborted || onChange(error));
    await sleep(++failures > RETRY.times ? RETRY.later : RETRY.soon);
  }
}

/** Returns a way to ask for `read`. One runs at a time, and all who ask meanwhile share the next. */
export function coalesced(read: () => Promise<void>, pause: number): () => void {
  let isWanted = false;
  let reading: Promise<void> | undefined;
  async function readWhileWanted() {
    while (isWanted) {
      isWanted = false;
      await read();
      await sleep(pause);
    }
    reading = undefined;
  }
  return () => {
    isWanted = true;
    if (!reading) reading = readWhileWanted();
  };
}
