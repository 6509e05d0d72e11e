import { filter } from "rxjs";
import { formatPosition, parsePosition } from "../../machines/session/cursor.js";
import type { SessionEvent } from "../../machines/session/events.js";
import { NO_REPLY } from "../../machines/session/messages.js";
import type { Follower, FollowOptions } from "./api.js";
import { type Backlog, type FollowedSession, follower, isOutage } from "./follow.js";
import { TurnReader } from "./turn-reader.js";

/** One turn's output and then its outcome, which is `deferred` if the system closes first. */
export function followTurn(
  session: FollowedSession,
  turn: string,
  { cursor, signal }: FollowOptions,
): Follower<SessionEvent> {
  const from = cursor === undefined ? undefined : parsePosition(cursor);
  const reader = new TurnReader(session.store, { ...session.source(), turn }, session.feed(turn), from);

  async function* read(backlog: Backlog): AsyncGenerator<SessionEvent> {
    backlog.listen(
      session.hints.pipe(filter((hint) => hint.type === "resync" || (hint.type === "turn" && hint.turn === turn))),
    );
    for (;;) {
      const { isClosed } = backlog;
      let more = reader.changed();
      backlog.items.length = 0;
      try {
        for (let event = await reader.next(); event; event = await reader.next()) {
          if (event.type === "outcome") backlog.close();
          yield event;
          if (event.type === "outcome") return;
        }
      } catch (error) {
        if (!isOutage(error)) throw error;
        more = session.pause();
      }
      if (isClosed) return yield { type: "outcome", outcome: { kind: "deferred", ...NO_REPLY }, ...reader.source };
      await backlog.wait(more);
    }
  }

  return follower(read, () => formatPosition(reader.position), signal);
}
