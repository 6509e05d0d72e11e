import { type Link, PlatformError } from "../../../machines/chat/port.js";
import type { CatchUp } from "../common/catch-up.js";
import { aborted, within } from "../common/time.js";
import { SlackSocket, type SocketOptions } from "./socket.js";

const GREETING_DEADLINE = 10_000;
/** Slack asks every few hours. Refreshes closer together than this end the attempt, so that a loop meets a backoff. */
const SHORTEST_LIFE = 60_000;

/**
 * One Socket Mode connection. When Slack asks for a refresh, the next socket opens before the last one closes,
 * so nothing is missed and no chat has to be read again.
 */
export async function listen(link: Link, options: SocketOptions, chats: CatchUp) {
  const sockets = new Set<SlackSocket>();
  link.defer(() => Promise.all([...sockets].map((socket) => socket.close())));
  const open = (greeted?: () => void) => {
    link.signal.throwIfAborted();
    const socket = new SlackSocket(link, options, chats, greeted);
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
