import { z } from "zod";
import type { ScheduleOptions } from "../../../actors/schedule/api.js";
import { CancelArguments } from "../../../machines/schedule/options.js";
import { callerOf } from "../caller.js";
import type { Routes } from "../host.js";
import { Flag, Page, readBody, readQuery, Waiting } from "../request.js";
import { Directory } from "./sessions.js";

/** `system.schedules` validates the rest. */
const Definition = z.looseObject({ cwd: Directory.optional() });
const Adding = z.strictObject({ replace: Flag });
const NewRun = z.strictObject({ id: z.string().optional() });
const Runs = Page.extend({
  before: z.string().optional(),
  failed: Flag,
  newest: Flag,
  limit: z.coerce.number().default(100),
});

export const scheduleRoutes: Routes = (app, { system: { schedules } }) => {
  app.get("/v1/schedules", async (c) => c.json(await schedules.list(readQuery(c, Page))));

  app.get("/v1/schedules/:name", async (c) => c.json(await schedules.status(c.req.param("name"))));

  app.put("/v1/schedules/:name", async (c) => {
    const options: ScheduleOptions = await readBody(c, Definition);
    return c.json(await schedules.add(c.req.param("name"), options, readQuery(c, Adding), callerOf(c)));
  });

  app.delete("/v1/schedules/:name", async (c) => {
    const name = c.req.param("name");
    await schedules.remove(name);
    return c.json({ name, removed: true });
  });

  for (const signal of ["pause", "play"] as const) {
    app.post(`/v1/schedules/:name/${signal}`, async (c) => {
      await schedules[signal](c.req.param("name"), callerOf(c));
      return c.json(await schedules.status(c.req.param("name")));
    });
  }

  app.post("/v1/schedules/:name/cancel", async (c) => {
    await schedules.cancel(c.req.param("name"), await readBody(c, CancelArguments));
    return c.json(await schedules.status(c.req.param("name")));
  });

  app.post("/v1/schedules/:name/runs", async (c) =>
    c.json(await schedules.run(c.req.param("name"), await readBody(c, NewRun), callerOf(c))),
  );

  app.get("/v1/schedules/:name/runs", async (c) =>
    c.json(await schedules.runs(c.req.param("name"), readQuery(c, Runs))),
  );

  app.get("/v1/schedules/:name/runs/:id", async (c) => {
    const { name, id } = c.req.param();
    return c.json(await schedules.wait(name, id, { timeout: readQuery(c, Waiting).wait }));
  });
};
