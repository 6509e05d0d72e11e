import type { SessionHandle } from "../../../actors/session/handle.js";
import { isCursor } from "../../../machines/session/cursor.js";
import { framesOf } from "../frames.js";
import type { Routes } from "../host.js";
import { LiveStream } from "../live-stream.js";
import { namedSession } from "../request.js";
import { cursorOf, eventStream, frame } from "../sse.js";

export const eventRoutes: Routes = (app, { scope, system }) => {
  const allSessions = new LiveStream(scope, system.events);

  app.get("/v1/events", (c) => eventStream(c, (gone) => allSessions.frames(cursorOf(c), gone)));

  app.get("/v1/sessions/:name/events", async (c) => {
    const session = await namedSession(c, system);
    const given = cursorOf(c);
    const cursor = given !== undefined && isCursor(given) ? given : await presentCursor(session, c.req.raw.signal);
    return eventStream(c, async function* (signal) {
      const follower = session.follow({ cursor, signal });
      yield given === undefined || given === cursor ? `id: ${cursor}\n\n` : frame({ type: "gap" }, cursor);
      yield* framesOf(follower, system);
    });
  });
};

/** The cursor after all that has happened so far. */
async function presentCursor(session: SessionHandle, signal: AbortSignal): Promise<string> {
  const follower = session.follow({ signal });
  for await (const { type } of follower) if (type === "synced") break;
  return follower.cursor();
}
