import { MoveOptions } from "../../../machines/cluster/options.js";
import { assertUnlimited } from "../../../machines/session/caller.js";
import { callerOf } from "../caller.js";
import type { Routes } from "../host.js";
import { readBody } from "../request.js";
import { Directory } from "./sessions.js";

const Moving = MoveOptions.extend({ cwd: Directory.optional() });

export const clusterRoutes: Routes = (app, { system }) => {
  app.get("/v1/nodes", async (c) => c.json(await system.nodes()));

  app.post("/v1/sessions/:name/move", async (c) => {
    assertUnlimited(callerOf(c), "move a session");
    return c.json(await system.move(c.req.param("name"), await readBody(c, Moving)));
  });
};
