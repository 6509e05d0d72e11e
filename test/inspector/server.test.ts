import { once } from "node:events";
import { createServer, request } from "node:http";
import { text } from "node:stream/consumers";
import { createTestHost } from "holdfast/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { Scope } from "../../actors/supervisor/scope.js";
import { createApp } from "../../src/server/app.js";
import { readEvents } from "../server/http.js";

function clientOf(url: string) {
  const { port, searchParams } = new URL(url);
  const token = searchParams.get("token");
  async function open(path: string, headers = {}, method = "GET") {
    const all = Object.entries({ authorization: `Bearer ${token}`, ...headers }).filter(([, value]) => value);
    const sent = request({ host: "127.0.0.1", port, path, method, headers: Object.fromEntries(all), agent: false });
    return (await once(sent.end(), "response"))[0];
  }
  const status = async (...args: Parameters<typeof open>) => (await open(...args)).destroy().statusCode;
  return { port, token, open, status, read: async (path: string) => text(await open(path)) };
}

async function start(options = {}) {
  const host = await createTestHost(options);
  onTestFinished(() => host.stop());
  const { url } = await host.system.inspect();
  return { host, url, ...clientOf(url) };
}

async function occupyPort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const free = () => new Promise((resolve) => server.close(resolve));
  onTestFinished(free);
  return { port: server.address().port, free };
}

const ROUTES = [
  "/",
  "/health",
  "/metrics",
  "/v1/tree",
  "/v1/trace",
  "/v1/sessions",
  "/v1/events",
  "/v1/timeline/events",
];

test("every route checks the token, the Host and the Origin", async () => {
  const { url, port, token, status, host } = await start();
  expect(new URL(url).hostname).toBe("127.0.0.1");
  for (const path of ROUTES) {
    expect(await status(path), path).toBe(200);
    expect(await status(path, { host: `localhost:${port}`, origin: `http://localhost:${port}` })).toBe(200);
    for (const authorization of ["", "Bearer", `Bearer ${token}x`, token])
      expect(await status(path, { authorization })).toBe(401);
    for (const host of ["example.test", "127.0.0.1.example.test"]) expect(await status(path, { host })).toBe(403);
    for (const origin of ["null", "http://example.test", "http://127.0.0.1:1"])
      expect(await status(path, { origin })).toBe(403);
  }
  expect(await status(`/?token=${token}`, { authorization: "" })).toBe(200);
  expect(await status(`/v1/sessions?token=${token}`, { authorization: "" })).toBe(401);
  expect(await status("/no/route", { authorization: "" })).toBe(401);

  const session = await host.system.session("review");
  expect(await status("/v1/sessions/review/close", { origin: "http://example.test" }, "POST")).toBe(403);
  expect((await session.status()).state).toBe("idle");
  expect(JSON.stringify(host.logs)).not.toContain(token);
});

test("the page admits only its own script and style, and is never cached or framed", async () => {
  const { open } = await start();
  const { headers } = (await open("/")).destroy();
  expect(headers["content-security-policy"]).toMatch(
    /^default-src 'none'; script-src 'sha256-[^ ]+'; style-src 'sha256-[^ ]+';/,
  );
  expect(headers["content-security-policy"]).toContain("frame-ancestors 'none'");
  expect(headers).toMatchObject({ "cache-control": "no-store", "referrer-policy": "no-referrer" });
});

test("the timeline streams in Stately's format, resumes from a cursor, and owns up to a gap", async () => {
  const { host, open } = await start();
  const session = await host.system.session("review");
  const stream = `/v1/timeline/events?path=root/sessions/${session.id}/session`;
  const until = (type: string) => (event) => event.event?.type === type;
  const following = readEvents(await open(stream), until("pause"));
  await session.pause();
  const first = await following;
  expect(first.map(({ event }) => event.type)).toEqual(["xstate.init", "pause"]);
  expect(first[1]).toMatchObject({
    type: "@xstate.snapshot",
    snapshot: { value: { queue: "paused" } },
    machine: "session",
  });

  await session.play();
  const resumed = await readEvents(await open(stream, { "last-event-id": first[1].cursor }), until("play"));
  expect(resumed).toHaveLength(1);

  const foreign = await readEvents(await open(`${stream}&cursor=earlier-9999`), until("play"));
  expect(foreign.map(({ type, event }) => event?.type ?? type)).toEqual(["gap", "xstate.init", "pause", "play"]);
});

test("nothing is read for a viewer that reads nothing, and it gets a gap and the present on its return", async () => {
  const { host } = await start();
  const { system } = host;
  const session = await system.session("review");
  const scope = new Scope({ clock: host.clock, random: Math.random, log: console }, "test", () => {});
  onTestFinished(() => scope.close());
  const reads = vi.spyOn(system.actors, "timeline");
  const waits = vi.spyOn(system.actors, "changed");
  // Without a socket, whose buffers would take minutes to fill.
  const reader = (await createApp(system, { scope, stateDir: "" }).request("/v1/timeline/events")).body.getReader();
  await reader.read();
  await expect.poll(() => reads).toHaveBeenCalledOnce();
  for (let turn = 0; turn < 60; turn++) await (await session.send("again")).outcome;
  expect([reads.mock.calls.length, waits.mock.calls.length]).toEqual([1, 0]);

  await reader.read();
  const frames = Buffer.from((await reader.read()).value)
    .toString()
    .trim()
    .split("\n\n");
  await reader.cancel();
  expect(frames).toHaveLength(201);
  expect(frames[0]).toBe('data: {"type":"gap"}');
});

test("a configured secret inside an error is masked in the tree, the sentence and the log, and absent from the rest", async () => {
  const token = "PLANTED-token-of-some-length";
  const { port, free } = await occupyPort();
  await free();
  const connect = () => Promise.reject(new Error(`refused ${token}`));
  const adapter = { traits: { textLimit: 1000 }, connect, send: async () => ({ id: "1" }) };
  const { host, read } = await start({ inspector: { port, token } });
  await host.system.configure({ platforms: { phone: { adapter, allow: [], cwd: "." } } });

  await expect.poll(() => read("/v1/tree?attention=true")).toContain("refused [secret]");
  expect(await read("/v1/actor?path=root/chat/phone/poller")).toMatch(/restarts in .+refused \[secret]/);
  expect(JSON.stringify(host.logs)).toContain("refused [secret]");
  const paths = ["tree?attention=true", "actor?path=root/chat/phone/poller", "timeline", "trace", "platforms"];
  const everything = await Promise.all([...paths.map((path) => read(`/v1/${path}`)), read("/metrics")]);
  expect(JSON.stringify([everything, host.logs])).not.toContain("PLANTED");
});

test("health and metrics follow the sessions and the store", async () => {
  const { host, read, status } = await start();
  const [one, other] = [await host.system.session("one"), await host.system.session("other")];
  await (await one.send("hello")).outcome;
  await one.pause();
  expect(JSON.parse(await read("/health"))).toEqual({ status: "ok", attention: 0 });

  host.agent.when("", { ask: "Run it" });
  await Promise.all([other.send("go"), other.send("then")]);
  await expect.poll(async () => JSON.parse(await read("/health"))).toEqual({ status: "degraded", attention: 1 });
  const lines = (await read("/metrics")).trimEnd().split("\n");
  for (const line of lines) expect(line).toMatch(/^(# (HELP|TYPE) \w+ .+|\w+(\{\w+="[^"]+"\})? [\d.]+)$/);
  expect(lines).toEqual(
    expect.arrayContaining([
      ...[
        'holdfast_sessions{state="idle"} 0',
        'holdfast_sessions{state="running"} 1',
        'holdfast_sessions{state="paused"} 1',
      ],
      ...['holdfast_turns_total{outcome="completed"} 1', "holdfast_turns_queued 1", "holdfast_questions_open 1"],
      ...['holdfast_sessions_needing{needs="permission"} 1', 'holdfast_sessions_needing{needs="failed"} 0'],
    ]),
  );

  host.disk.unreadable = true;
  expect(await status("/health")).toBe(503);
  host.disk.unreadable = false;
});

test("bad queries are refused by field", async () => {
  const { read, status } = await start();
  expect(await read("/v1/tree?limit=0")).toContain("limit");
  expect(await status("/v1/timeline?after=soon")).toBe(400);
  expect(await status("/v1/actor?path=root/none")).toBe(404);
});

test("there is one inspector, which ends with its system", async () => {
  const { host, url, port, status } = await start();
  expect(await Promise.all([host.system.inspect(), host.system.inspect({ port: Number(port) })])).toEqual([
    { url },
    { url },
  ]);
  await expect(host.system.inspect({ port: Number(port) - 1 })).rejects.toThrow(`already listens on ${port}`);
  await host.stop();
  await expect(status("/health")).rejects.toThrow("ECONNREFUSED");
});

test("a configured port and token serve from the start, and a changed token ends the old one", async () => {
  const { port, free } = await occupyPort();
  await free();
  const [old, fresh] = ["a-token/with+odd=characters&", "another-token-of-some-length"];
  const as = (token: string) => clientOf(`http://127.0.0.1:${port}/?token=${encodeURIComponent(token)}`);
  const host = await createTestHost({ inspector: { port, token: old } });
  onTestFinished(() => host.stop());
  expect(await as(old).status("/metrics")).toBe(200);

  await host.system.configure({ inspector: { port, token: fresh } });
  expect([await as(old).status("/metrics"), await as(fresh).status("/metrics")]).toEqual([401, 200]);
  await expect(host.system.configure({ inspector: { port, token: "short" } })).rejects.toThrow("inspector.token");
  expect(await as(fresh).status("/metrics")).toBe(200);
  await host.system.configure({}, { replace: true });
  await expect(as(fresh).status("/metrics")).rejects.toThrow("ECONNREFUSED");
});

test("a taken port is reported, stops no session, and can be tried again", async () => {
  const { port, free } = await occupyPort();
  const host = await createTestHost({ inspector: { port } });
  onTestFinished(() => host.stop());
  expect(JSON.stringify(host.logs)).toContain(`cannot use port ${port}`);
  await expect(host.system.inspect()).rejects.toThrow(`cannot use port ${port}`);
  expect((await (await (await host.system.session("review")).send("hello")).outcome).kind).toBe("completed");

  await free();
  expect(await clientOf((await host.system.inspect()).url).status("/health")).toBe(200);
});
