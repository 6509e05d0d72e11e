import type { Follower } from "../../actors/session/api.js";
import { TEXT_PIECE } from "../../actors/session/feed.js";
import type { FollowedEvent, SessionEvent } from "../../machines/session/events.js";
import type { System } from "./host.js";
import { frame } from "./sse.js";

/** A follower's events as server-sent events, each with its cursor as the id. */
export async function* framesOf(follower: Follower<FollowedEvent>, system: Pick<System, "isHandingOver">) {
  for await (const event of follower) {
    // The viewer goes on from its cursor with the next daemon.
    if (event.type === "outcome" && event.outcome.kind === "deferred" && system.isHandingOver()) return;
    if (event.type === "outcome") yield* outcomeFrame(event, follower.cursor());
    else if (event.type !== "synced") yield frame(event, follower.cursor());
  }
}

const isLongText = (field: [string, unknown]): field is [string, string] =>
  typeof field[1] === "string" && field[1].length > TEXT_PIECE;

/** One frame, written piece by piece, so that a stalled viewer holds no copy of the reply. */
function* outcomeFrame({ outcome, ...event }: SessionEvent & { type: "outcome" }, cursor: string) {
  const closing = "}}\n\n";
  const texts = Object.entries(outcome).filter(isLongText);
  const rest = { ...outcome, ...Object.fromEntries(texts.map(([field]) => [field, undefined])) };
  let pending = frame({ ...event, outcome: rest }, cursor).slice(0, -closing.length);
  for (const [field, value] of texts) {
    pending += `,"${field}":"`;
    // Half of a surrogate pair is escaped, and JSON joins the halves again.
    for (let start = 0; start < value.length; start += TEXT_PIECE) {
      if (pending.length > TEXT_PIECE / 2) {
        yield pending;
        pending = "";
      }
      pending += JSON.stringify(value.slice(start, start + TEXT_PIECE)).slice(1, -1);
    }
    pending += '"';
  }
  yield pending + closing;
}
