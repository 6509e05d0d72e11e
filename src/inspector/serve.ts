import { randomBytes } from "node:crypto";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import type { Secrets } from "../../actors/secrets.js";
import type { Scope } from "../../actors/supervisor/scope.js";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import type { Secret } from "../../machines/values.js";
import { createApp } from "../server/app.js";
import type { System } from "../server/host.js";
import { serveApp } from "../server/listen.js";
import { readPage } from "./document.js";
import { guarded } from "./guard.js";
import { type InspectorAddress, TOKEN, TOKEN_HINT } from "./options.js";
import { WorkflowCharts } from "./workflow-charts.js";

const LOOPBACK = "127.0.0.1";

/** Serves the page and the HTTP API on a loopback port, until the scope closes. */
export async function serveInspector(
  scope: Scope,
  system: System,
  secrets: Secrets,
  { port = 0, token: chosen }: { port?: number | undefined; token?: Secret | undefined },
): Promise<InspectorAddress> {
  const token = reveal(secrets, chosen ?? randomBytes(24).toString("base64url"));
  const app = createApp(system, { scope, stateDir: system.stateDir, caller: { kind: "page" } });
  app.get("/", async (c) => {
    const { html, policy } = await readPage();
    return c.html(html, 200, { "content-security-policy": policy });
  });
  const charts = new WorkflowCharts(scope);
  app.get("/v1/workflows/:name/drawing", async (c) => {
    const name = c.req.param("name");
    return c.body(await charts.of(name, await system.workflows.chart(name)), 200, {
      "content-type": "application/json",
    });
  });

  const server = serveApp(scope, { fetch: guarded(token, app.fetch) });
  const refuse = (error: Error) => scope.fail(refusal(error, port));
  await once(server.prependOnceListener("error", refuse).listen(port, LOOPBACK), "listening");
  server.off("error", refuse);
  const url = new URL(`http://${LOOPBACK}:${(server.address() as AddressInfo).port}`);
  url.searchParams.set("token", token);
  return { url: url.href };
}

function reveal(secrets: Secrets, secret: Secret) {
  try {
    const token = secrets.reveal(secret, "inspector.token");
    if (TOKEN.test(token)) return token;
    throw new Error(`inspector.token: ${TOKEN_HINT}.`);
  } catch (error) {
    throw new HoldfastError("invalid_options", messageOf(error));
  }
}

const refusal = (error: unknown, port: number) =>
  new HoldfastError("invalid_argument", `The inspector cannot use port ${port}; choose another. ${messageOf(error)}`);
