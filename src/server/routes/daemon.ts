import { z } from "zod";
import { assertUnlimited } from "../../../machines/session/caller.js";
import { version } from "../../version.js";
import { callerOf } from "../caller.js";
import { HttpError } from "../errors.js";
import type { Routes } from "../host.js";
import { readBody } from "../request.js";

export interface DaemonStatus {
  version: string;
  pid: number;
  stateDir: string;
  startedAt: number;
  /** Those of the query's `variables` that the daemon's environment lacks. */
  lacks?: string[] | undefined;
}

const Restart = z.strictObject({ command: z.array(z.string().min(1)).min(1).optional() });

const embedded = (what: string) =>
  new HttpError(501, "not_supported", `This Holdfast is part of another program, which decides when it ${what}.`);

export const daemonRoutes: Routes = (app, { scope, stateDir, reload, shutdown, restart }) => {
  const status: DaemonStatus = { version: version(), pid: process.pid, stateDir, startedAt: scope.clock.now() };

  app.get("/v1/daemon", (c) => {
    const variables = c.req.query("variables")?.split(",");
    return c.json({ ...status, lacks: variables?.filter((name) => name && !process.env[name]) });
  });

  app.post("/v1/daemon/reload", async (c) => {
    if (!reload) throw embedded("reloads");
    assertUnlimited(callerOf(c), "reload the configuration");
    await reload();
    return c.json(status);
  });

  app.post("/v1/daemon/restart", async (c) => {
    if (!restart) throw embedded("restarts");
    assertUnlimited(callerOf(c), "restart the daemon");
    const { pid } = await restart((await readBody(c, Restart)).command);
    return c.json({ ...status, successor: pid }, 202);
  });

  app.post("/v1/daemon/shutdown", (c) => {
    if (!shutdown) throw embedded("stops");
    // The next start would read the configuration anew.
    assertUnlimited(callerOf(c), "stop the daemon");
    shutdown();
    return c.json(status, 202);
  });
};
