import type { IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { eventsOf, lostDaemon, open, withQuery } from "../client.js";
import { codeOf } from "../failure.js";
import { note } from "../output.js";

/** How long a daemon may stay away, and after how long a person is told of the wait. */
export const PATIENCE = 10_000;
const UNNOTICED = 1500;
/** Many may be waiting at once, and they compete with the next daemon for the processor. */
const POLL = 100;

export const breathe = () => sleep(POLL);

export const isAway = (error: unknown) => ["daemon_lost", "restarting"].includes(codeOf(error) ?? "");

/** Whether the next daemon would end this error. */
export const isAbsent = (error: unknown) =>
  isAway(error) || ["no_daemon", "shutting_down"].includes(codeOf(error) ?? "");

/** Repeats a request, which has to be harmless to repeat, while the daemon is being replaced. It starts none. */
export async function whenBack<Result>(request: () => Promise<Result>, say: (text: string) => void = () => {}) {
  const since = Date.now();
  for (let hasSaid = false; Date.now() - since < PATIENCE; await breathe()) {
    try {
      return await request();
    } catch (error) {
      if (!isAbsent(error)) throw error;
    }
    if (hasSaid || Date.now() - since < UNNOTICED) continue;
    say(`The daemon has gone. Waiting up to ${PATIENCE / 1000}s for the next one.`);
    hasSaid = true;
  }
  throw lostDaemon();
}

const autostart = async () => (await import("../daemon/autostart.js")).autostart();

/** Starts a daemon if none runs. The request has to be harmless to repeat, as one that names its turn's id is. */
export async function withDaemon<Result>(request: () => Promise<Result>, start = autostart): Promise<Result> {
  try {
    return await request();
  } catch (error) {
    if (isAway(error)) return whenBack(request, note);
    if (codeOf(error) !== "no_daemon") throw error;
    await start();
    return request();
  }
}

/** Opens the events of the session or turn at `path`. */
export const openEvents = (path: string, place: { cursor?: string } = {}) =>
  open("GET", withQuery(`${path}/events`, place), undefined, "text/event-stream");

/** The events of the session or turn at `path`. When their stream breaks off, the next daemon is asked for the rest. */
export async function* acrossRestarts<Event>(first: IncomingMessage, path: string, say: (text: string) => void) {
  const place: { cursor?: string } = {};
  for (let response = first; ; response = await whenBack(() => openEvents(path, place), say)) {
    try {
      yield* eventsOf<Event>(response, place);
    } catch (error) {
      if (!isAway(error)) throw error;
    }
    await breathe();
  }
}
