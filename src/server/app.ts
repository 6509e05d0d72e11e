import { Hono, type MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { LONGEST_JSON } from "../../actors/heap.js";
import { HoldfastError, isShutdown, messageOf } from "../../machines/errors.js";
import { version } from "../version.js";
import { identifyCaller } from "./caller.js";
import { asRefusal, HttpError } from "./errors.js";
import type { Host, Routes, System } from "./host.js";
import { LARGEST_BODY, LARGEST_PROMPT_BODY } from "./limits.js";
import { actorRoutes } from "./routes/actors.js";
import { clusterRoutes } from "./routes/cluster.js";
import { commandRoutes } from "./routes/commands.js";
import { daemonRoutes } from "./routes/daemon.js";
import { eventRoutes } from "./routes/events.js";
import { fileRoutes } from "./routes/files.js";
import { healthRoutes } from "./routes/health.js";
import { platformRoutes } from "./routes/platforms.js";
import { scheduleRoutes } from "./routes/schedules.js";
import { sessionRoutes } from "./routes/sessions.js";
import { turnRoutes } from "./routes/turns.js";
import { workflowRoutes } from "./routes/workflows.js";

const ROUTES: readonly Routes[] = [
  daemonRoutes,
  sessionRoutes,
  turnRoutes,
  commandRoutes,
  fileRoutes,
  eventRoutes,
  scheduleRoutes,
  workflowRoutes,
  platformRoutes,
  clusterRoutes,
  actorRoutes,
  healthRoutes,
];

/** The whole HTTP API. It trusts every caller but an agent: whoever serves it decides who gets that far. */
export function createApp(system: System, options: Omit<Host, "system">): Hono {
  const app = new Hono();
  const served = version();
  app.use((c, next) => {
    c.header("holdfast-version", served);
    return next();
  });
  const [forPrompts, forOthers] = [limitBody(Math.min(LARGEST_PROMPT_BODY, LONGEST_JSON)), limitBody(LARGEST_BODY)];
  app.on(["POST", "PUT", "PATCH"], "*", (c, next) => (c.req.path.endsWith("/turns") ? forPrompts : forOthers)(c, next));
  const host = { ...options, system };
  app.on(["POST", "PUT", "PATCH", "DELETE"], "*", identifyCaller(host));
  for (const register of ROUTES) register(app, host);

  app.notFound((c) => {
    throw new HttpError(404, "no_route", `There is no route ${c.req.method} ${c.req.path}.`);
  });
  app.onError((error, c) => {
    const isPassing = isShutdown(error) && system.isHandingOver();
    const refusal = asRefusal(
      isPassing ? new HoldfastError("restarting", "Holdfast is restarting. Try again.") : error,
    );
    if (refusal) return c.json({ error: { code: refusal.code, message: refusal.message } }, refusal.status);
    options.scope.log.error({ path: c.req.path, cause: messageOf(error) }, "A request failed");
    return c.json({ error: { code: "internal", message: "The request failed; the daemon's log has the cause." } }, 500);
  });
  return app;
}

function limitBody(maxSize: number): MiddlewareHandler {
  const onError = () => {
    throw new HttpError(413, "too_large", `The request is larger than ${Math.floor(maxSize / 1_000_000)} MB.`);
  };
  const limit = bodyLimit({ maxSize, onError });
  return (c, next) => {
    const length = c.req.header("content-length");
    // `bodyLimit` would have the Node adapter build a whole `Request`, and read the body through a web stream.
    if (length !== undefined) return Number(length) > maxSize ? onError() : next();
    // It copies a request of unknown length, and the adapter's stand-in for one cannot be copied.
    const { url, method, headers, body, signal } = c.req.raw;
    c.req.raw = new Request(url, { method, headers, body, signal, duplex: "half" } as RequestInit);
    return limit(c, next);
  };
}
