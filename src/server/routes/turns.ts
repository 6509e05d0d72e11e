import type { Context } from "hono";
import { z } from "zod";
import type { Session, Turn } from "../../../actors/session/api.js";
import { turnEntry } from "../../../actors/session/lookups.js";
import { Prompt } from "../../../machines/agent/content.js";
import { HoldfastError } from "../../../machines/errors.js";
import { SetArguments } from "../../../machines/session/arguments.js";
import { SendMode } from "../../../machines/session/records.js";
import { isShortId } from "../../../machines/session/short-id.js";
import { WorktreeOptions } from "../../../machines/workspace/worktree.js";
import { callerOf } from "../caller.js";
import { framesOf } from "../frames.js";
import type { Routes, System } from "../host.js";
import { Flag, namedSession, Page, readBody, readQuery, SeenTurn } from "../request.js";
import { cursorOf, eventStream } from "../sse.js";
import { Directory } from "./sessions.js";

const Wanted = z
  .strictObject({
    agent: z.string().optional(),
    node: z.string().optional(),
    ...WorktreeOptions.shape,
    cwd: Directory.optional(),
    defaultCwd: Directory.optional(),
  })
  .refine(({ cwd, defaultCwd }) => cwd ?? defaultCwd, "expected cwd or defaultCwd");
const Sending = z.strictObject({
  prompt: Prompt,
  id: z.string().optional(),
  mode: SendMode.optional(),
  turn: SeenTurn,
  session: Wanted.optional(),
  settings: SetArguments.optional(),
});
const Opening = z.strictObject({ session: Wanted, settings: SetArguments.optional() });
const Cancelling = z.strictObject({ queued: z.boolean().optional() });
const History = Page.extend({ before: z.string().optional(), newest: Flag, activity: Flag, answers: Flag, work: Flag });

export const turnRoutes: Routes = (app, { system }) => {
  app.post("/v1/sessions/:name/turns", async (c) => {
    const { prompt, id: given, mode, turn: seenTurn, session: wanted, settings } = await readBody(c, Sending);
    const session = await (wanted ? findOrCreate(c, system, wanted) : namedSession(c, system));
    const id = (given && isShortId(given) && (await session.turn(given))?.id) || given;
    if (settings && !(id && (await session.turn(id)))) await session.set(settings);
    const { id: turn, promptDiffers } = await session.send(prompt, { id, mode, seenTurn });
    if (promptDiffers) c.header("holdfast-prompt-differs", "true");
    if (session.mayDelegate) c.header("holdfast-delegates", "true");
    c.header("location", `/v1/sessions/${session.id}/turns/${encodeURIComponent(turn)}`);
    if (c.req.header("accept")?.includes("text/event-stream"))
      return eventStream(c, (signal) => framesOf(session.followTurn(turn, { signal }), system));
    return c.json({ id: turn, session: session.name, sessionId: session.id, promptDiffers }, 202);
  });

  app.post("/v1/sessions/:name/open", async (c) => {
    const { session: wanted, settings } = await readBody(c, Opening);
    const session = await findOrCreate(c, system, wanted);
    if (settings) await session.set(settings);
    return c.json(await session.status());
  });

  app.get("/v1/sessions/:name/turns", async (c) => {
    const session = await namedSession(c, system);
    return c.json(await session.turns(readQuery(c, History)));
  });

  app.get("/v1/sessions/:name/turns/:id", async (c) => {
    const session = await namedSession(c, system);
    const { id } = await namedTurn(c, session);
    const entry = await turnEntry(session, id);
    if (entry) return c.json(entry);
    throw new HoldfastError("not_found", `The turn ${id} is older than the retention period.`);
  });

  app.get("/v1/sessions/:name/turns/:id/events", async (c) => {
    const session = await namedSession(c, system);
    const { id } = await namedTurn(c, session);
    return eventStream(c, (signal) => framesOf(session.followTurn(id, { cursor: cursorOf(c), signal }), system));
  });

  app.post("/v1/sessions/:name/turns/:id/cancel", async (c) => {
    const session = await namedSession(c, system);
    const { queued } = await readBody(c, Cancelling);
    const turn = await namedTurn(c, session);
    await (queued ? session.command({ type: "cancel", turn: turn.id, queued }) : turn.cancel());
    return c.json(await session.status());
  });
};

async function findOrCreate(c: Context, system: System, wanted: z.output<typeof Wanted>) {
  const [name, caller] = [c.req.param("name") ?? "", callerOf(c)];
  const { cwd, defaultCwd, ...rest } = wanted;
  const existing = cwd === undefined ? await system.get(name) : undefined;
  if (existing && Object.keys(rest).length === 0) return existing.as(caller);
  return (await system.session(name, { ...rest, cwd: existing ? undefined : (cwd ?? defaultCwd) }, caller)).as(caller);
}

async function namedTurn(c: Context, session: Session): Promise<Turn> {
  const id = c.req.param("id") ?? "";
  const turn = await session.turn(id);
  if (turn) return turn;
  throw new HoldfastError("not_found", `${session.name} has no turn ${id}.`);
}
