import { randomUUID } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import { z } from "zod";
import type { Step } from "../../../actors/observe/api.js";
import { mergeOverviews } from "../../../actors/observe/overview.js";
import type { NodeActors } from "../../../actors/session/homes.js";
import { HoldfastError } from "../../../machines/errors.js";
import { assertNoAgent } from "../../../machines/session/caller.js";
import { InspectOptions } from "../../inspector/options.js";
import { callerOf } from "../caller.js";
import type { Routes } from "../host.js";
import { LONGEST_PAGE } from "../limits.js";
import { Flag, readBody, readQuery } from "../request.js";
import { cursorOf, eventStream, frame } from "../sse.js";

/** The busier the system, the longer the pause after a batch, so that a viewer takes little time from the agents. */
const [SHORTEST_PAUSE, LONGEST_PAUSE] = [100, 2000];
/** The steps per second, in the whole system, that bring the longest pause. */
const BUSY = 600;
const BATCH = 200;

const Limit = z.coerce.number().int().min(1).max(LONGEST_PAGE).optional();
const OnNode = z.strictObject({ node: z.string().optional() });
const Place = OnNode.extend({ path: z.string().default("root") });
const Filter = OnNode.extend({
  search: z.string().max(200).optional(),
  attention: Flag,
  limit: Limit,
  open: z.string().optional(),
});
const Stretch = Place.extend({ after: z.coerce.number().int().min(0).optional(), limit: Limit });
const Following = Place.extend({ cursor: z.string().optional() });

/** Tells a cursor of this run from one of an earlier run. */
const newRun = () => randomUUID().slice(0, 8);

export const actorRoutes: Routes = (app, { system }) => {
  const run = newRun();

  app.post("/v1/inspector", async (c) => {
    // Whoever has the address acts as a person.
    assertNoAgent(callerOf(c), "get the inspector's address");
    return c.json(await system.inspect(await readBody(c, InspectOptions)));
  });

  app.get("/v1/tree", async (c) => {
    const { node, ...filter } = readQuery(c, Filter);
    return c.json(await system.actorsOn(node).tree({ ...filter, open: c.req.queries("open") }));
  });

  app.get("/v1/overview", async (c) => {
    const filter = readQuery(c, Filter.pick({ search: true, limit: true }));
    // Without the store, no other node is known or can be asked.
    const nodes = (await system.nodes().catch(() => [])).filter(({ up, here }) => up && !here);
    const asked = Promise.allSettled(nodes.map(({ node }) => system.actorsOn(node).overview(filter)));
    const [own, answers] = await Promise.all([system.actors.overview(filter), asked]);
    const others = answers.flatMap((answer) => (answer.status === "fulfilled" ? answer.value : []));
    const silent = nodes.filter((_, index) => answers[index]?.status === "rejected").map(({ node }) => node);
    return c.json({ ...mergeOverviews([own, ...others], filter.limit), ...(silent.length > 0 && { silent }) });
  });

  app.get("/v1/actor", async (c) => {
    const { node, path } = readQuery(c, Place);
    const subject = await system.actorsOn(node).subject(path);
    if (subject) return c.json(subject);
    throw new HoldfastError("not_found", `There is no actor at ${path}. It may have ended long ago.`);
  });

  app.get("/v1/timeline", async (c) => {
    const { node, ...stretch } = readQuery(c, Stretch);
    return c.json(await system.actorsOn(node).timeline(stretch));
  });

  app.get("/v1/timeline/events", (c) => {
    const { node, path } = readQuery(c, Following);
    const actors = system.actorsOn(node);
    // Another node may have restarted since a cursor was given, so none of its cursors is trusted.
    const position = { run: actors === system.actors ? run : newRun(), cursor: cursorOf(c) };
    return eventStream(c, (gone) => stepFrames(actors, path, position, gone));
  });

  app.get("/v1/trace", async (c) => {
    const { node, path } = readQuery(c, Place);
    return c.json(await system.actorsOn(node).trace(path));
  });
};

/** Reads straight from the recorder, so a viewer holds a cursor and nothing else. */
async function* stepFrames(
  actors: NodeActors,
  path: string,
  { run, cursor }: { run: string; cursor: string | undefined },
  gone: AbortSignal,
) {
  const toEvent = await statelyEvents();
  const [itsRun, position] = cursor?.split("-") ?? [];
  let after = (itsRun === run && Number(position)) || 0;
  let isForeign = cursor !== undefined && after === 0;
  for (let readAt = 0; !gone.aborted; ) {
    const reading = actors.timeline({ path, after, limit: BATCH });
    // A node that does not answer ends the stream. Here, no step may slip in between reading and waiting.
    const steps = Array.isArray(reading) ? reading : await reading.catch(() => undefined);
    if (!steps) return;
    // Only now that there is something to replace it, so that a viewer keeps the last steps of a node that has died.
    const gap = isForeign || (steps.length === BATCH && after > 0) ? frame({ type: "gap" }) : "";
    isForeign = false;
    const [latest, now] = [steps.at(-1)?.seq ?? after, performance.now()];
    const pace = readAt && ((latest - after) * 1000) / (now - readAt);
    if (steps.length > 0) [after, readAt] = [latest, now];
    if (gap || steps.length > 0) yield gap + steps.map((step) => frame(toEvent(step), `${run}-${step.seq}`)).join("");
    else await actors.changed(gone);
    const rest = Math.max(SHORTEST_PAUSE, LONGEST_PAUSE * Math.min(1, pace / BUSY) ** 2);
    await pause(rest, undefined, { signal: gone, ref: false }).catch(() => {});
  }
}

/** Puts a step in the format of `@statelyai/inspect`, with the rest of its fields beside those. */
async function statelyEvents() {
  const { createInspector } = await import("@statelyai/inspect");
  let sent: object = {};
  const inspector = createInspector({ send: (event) => (sent = event) });
  return ({ id, at, path, event, value, ...rest }: Step) => {
    inspector.snapshot(path, { value }, { event: { type: event } });
    return { ...sent, ...rest, id: String(id), createdAt: String(at), rootId: "root" };
  };
}
