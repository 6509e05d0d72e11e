import { z } from "zod";
import { RunState } from "../../../machines/workflow/records.js";
import { callerOf } from "../caller.js";
import type { Routes } from "../host.js";
import { Page, readBody, readQuery, Waiting } from "../request.js";
import { Directory } from "./sessions.js";

/** `system.workflows` validates the rest. */
const NewRun = z.strictObject({ id: z.string().optional(), input: z.unknown().optional(), cwd: Directory.optional() });
const ChartEvent = z.looseObject({ type: z.string() });
const Listing = Page.extend({ workflow: z.string().optional(), state: RunState.optional() });
const History = Waiting.extend({ after: z.coerce.number().optional() });

export const workflowRoutes: Routes = (app, { system: { workflows } }) => {
  app.post("/v1/workflows/:name/runs", async (c) =>
    c.json(await workflows.start(c.req.param("name"), await readBody(c, NewRun), callerOf(c))),
  );

  app.get("/v1/workflow-runs", async (c) => c.json(await workflows.list(readQuery(c, Listing))));

  app.get("/v1/workflow-runs/:id", async (c) =>
    c.json(await workflows.wait(c.req.param("id"), { timeout: readQuery(c, Waiting).wait })),
  );

  app.get("/v1/workflow-runs/:id/history", async (c) => {
    const { after, wait: timeout } = readQuery(c, History);
    return c.json(await workflows.history(c.req.param("id"), { after, timeout }));
  });

  app.post("/v1/workflow-runs/:id/events", async (c) =>
    c.json({ taken: await workflows.send(c.req.param("id"), await readBody(c, ChartEvent), callerOf(c)) }),
  );

  app.post("/v1/workflow-runs/:id/cancel", async (c) => c.json(await workflows.cancel(c.req.param("id"))));

  app.post("/v1/workflow-runs/:id/retry", async (c) => c.json(await workflows.retry(c.req.param("id"), callerOf(c))));
};
