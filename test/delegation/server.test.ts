import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { deferred } from "#dist/actors/deferred.js";
import { Secrets } from "#dist/actors/secrets.js";
import { Scope } from "#dist/actors/supervisor/scope.js";
import { serveTools } from "#dist/src/server/mcp.js";
import { startHost, temporaryDirectory } from "../session/setup.js";

const SESSION = crypto.randomUUID();

async function serve(stateDir: string, call = async () => "done") {
  const { clock } = await startHost();
  const failures = [];
  const scope = new Scope({ clock, random: Math.random, log: console }, "test", (error) => failures.push(error));
  onTestFinished(() => scope.close());
  const { serverFor } = await serveTools(scope, { stateDir, secrets: new Secrets(), call });
  return { clock, failures, close: () => scope.close(), ...serverFor(SESSION) };
}

const list = (url: string, headers: object) =>
  fetch(url, {
    method: "POST",
    headers: {
      ...headers,
      connection: "close",
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": "2025-06-18",
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "list", arguments: {} } }),
  });

test("a call is answered after 50 s at the latest, in words that say what to do", async () => {
  const called = deferred();
  const { clock, url, headers } = await serve(temporaryDirectory(), () => {
    called.resolve();
    return new Promise(() => {});
  });
  const answer = list(url, headers).then((response) => response.text());
  await called.promise;
  await clock.advance(50_000);
  expect(await answer).toMatch(/has not finished this yet.*`list`.*"isError":true/);
});

test("address and token survive a restart, and both are replaced for good if the port is taken", async () => {
  const stateDir = temporaryDirectory();
  const addressOf = ({ url, headers }) => ({ url, headers });
  const first = await serve(stateDir);
  await first.close();
  const squatter = createServer().listen(Number(new URL(first.url).port), "127.0.0.1");
  onTestFinished(() => void squatter.close());
  await once(squatter, "listening");

  const second = await serve(stateDir);
  expect(second.url).not.toBe(first.url);
  expect((await list(second.url, first.headers)).status).toBe(401);
  expect(await (await list(second.url, second.headers)).text()).toContain("done");
  expect(second.failures).toEqual([]);
  await second.close();
  expect(addressOf(await serve(stateDir))).toEqual(addressOf(second));
});
