import { map, merge } from "rxjs";
import { z } from "zod";
import type { SessionHandle } from "../../../actors/session/handle.js";
import { formatCursor, isCursor, parseCursor, rewound } from "../../../machines/session/cursor.js";
import { framesOf } from "../frames.js";
import type { Routes } from "../host.js";
import { LiveStream } from "../live-stream.js";
import { Flag, namedSession, readQuery } from "../request.js";
import { cursorOf, eventStream, frame } from "../sse.js";

const Beginning = z.object({ history: z.coerce.number().int().min(0).optional(), watching: Flag });

export const eventRoutes: Routes = (app, { scope, system }) => {
  const gaps = system.gaps.pipe(map(() => ({ type: "gap" })));
  const allSessions = new LiveStream(scope, merge(system.events, gaps));

  app.get("/v1/events", (c) => eventStream(c, (gone) => allSessions.frames(cursorOf(c), gone)));

  app.get("/v1/sessions/:name/events", async (c) => {
    const session = await namedSession(c, system);
    const given = cursorOf(c);
    const { history, watching = true } = readQuery(c, Beginning);
    const cursor =
      given !== undefined && isCursor(given) ? given : await firstCursor(session, history, c.req.raw.signal);
    return eventStream(c, async function* (signal) {
      const follower = session.follow({ cursor, signal, isWatching: watching });
      yield given === undefined || given === cursor ? `id: ${cursor}\n\n` : frame({ type: "gap" }, cursor);
      yield* framesOf(follower, system);
    });
  });
};

/** The cursor after all that has happened so far, or else before the newest `history` turns and the unfinished ones. */
async function firstCursor(session: SessionHandle, history: number | undefined, signal: AbortSignal): Promise<string> {
  const follower = session.follow({ signal });
  for await (const { type } of follower) if (type === "synced") break;
  return history === undefined ? follower.cursor() : formatCursor(rewound(parseCursor(follower.cursor()), history));
}
