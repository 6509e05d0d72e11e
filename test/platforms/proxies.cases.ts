import { describe, expect, onTestFinished, test, vi } from "vitest";
import { proxyFor } from "../../machines/platforms/proxy.js";
import { Trial } from "../../src/testing/platform-trial.js";
import { FakeBand } from "../fakes/band.js";
import { FakeProxy } from "../fakes/proxy.js";
import { FAKES } from "./harness.js";

async function behindProxy(Fake, env = {}) {
  const proxy = await FakeProxy.start();
  const trial = await Trial.create({ start: (clock) => Fake.start(clock) });
  const variables = { http_proxy: "", no_proxy: "", HTTP_PROXY: proxy.url, NO_PROXY: "", ...env };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await trial.close();
    proxy.close();
  });
  return { proxy, trial, fake: trial.fake };
}

const SOCKETS = { Telegram: "/getUpdates", Slack: "GET /link/", Discord: "GET /?v=10", Band: "GET /api/v1/socket" };

describe.each(Object.entries({ ...FAKES, Band: FakeBand }))("%s", (name, Fake) => {
  async function converse({ trial, fake }) {
    await trial.start();
    const chat = fake.openChat("direct");
    await trial.say(chat, "hello", { files: [{ name: "a.txt", mimeType: "text/plain", data: Buffer.from("a") }] });
    await trial.sees(chat, "hello", 100);
  }

  test("makes every call, socket and download through the proxy", async () => {
    const world = await behindProxy(Fake);
    await converse(world);
    const { proxy, fake } = world;
    expect(proxy.traffic).toContain(SOCKETS[name]);
    expect(fake.requests.filter(({ path }) => !proxy.traffic.includes(path))).toEqual([]);
    expect(fake.calls("file0")).toHaveLength(name === "Band" ? 0 : 1);
  });

  test("goes directly to a host in NO_PROXY", async () => {
    const world = await behindProxy(Fake, { NO_PROXY: "example.com, 127.0.0.1" });
    await converse(world);
    expect(world.proxy.traffic).toBe("");
  });

  test("says that it is the proxy that refuses, and tries again", async () => {
    const { proxy, trial } = await behindProxy(Fake);
    proxy.refuses = () => 407;
    await trial.launch();
    await trial.reaches("backoff");
    expect(JSON.stringify(await trial.status())).toContain("the proxy answered with status 407");
    expect(JSON.stringify(trial.logs)).not.toMatch(/p(@|%40)ss/);
  });
});

test("a proxy that refuses Band's socket is not taken for Band refusing the key", async () => {
  const { proxy, trial, fake } = await behindProxy(FakeBand);
  proxy.refuses = (target) => (fake.socket.url.includes(target) ? 403 : undefined);
  await trial.launch();
  await trial.reaches("backoff");
  expect(JSON.stringify(await trial.status())).toContain("the proxy answered with status 403");
});

test.each([
  ["https://slack.com", { HTTPS_PROXY: "http://s:1", HTTP_PROXY: "http://p:1" }, "http://s:1/"],
  ["wss://slack.com", { https_proxy: "s:1", HTTPS_PROXY: "http://other" }, "http://s:1/"],
  ["https://slack.com", { HTTP_PROXY: "https://p:1" }, "https://p:1/"],
  ["http://bots.lan", { HTTPS_PROXY: "http://s:1" }, undefined],
  ["wss://wss.slack.com", { HTTPS_PROXY: "s:1", NO_PROXY: "a.co,Slack.com" }, undefined],
  ["https://slack.com", { HTTPS_PROXY: "s:1", no_proxy: "*.slack.com:443" }, undefined],
  ["https://slack.com", { HTTPS_PROXY: "s:1", NO_PROXY: "*" }, undefined],
  ["https://slack.com", { HTTPS_PROXY: "s:1", NO_PROXY: "ack.com,slack.com:80," }, "http://s:1/"],
  ["http://localhost:8081", { HTTP_PROXY: "http://p:1" }, undefined],
])("%s with %j goes through %s", (address, env, proxy) => {
  expect(proxyFor(new URL(address), env)?.href).toBe(proxy);
});

test("a proxy that is not HTTP parks the platform, without showing its address", async () => {
  const { trial } = await behindProxy(FAKES.Telegram, { HTTP_PROXY: "socks5://ada:secret@127.0.0.1:1" });
  await trial.launch();
  await trial.reaches("parked");
  const status = JSON.stringify(await trial.status());
  expect(status).toContain("HTTP_PROXY is not the address of an HTTP or HTTPS proxy");
  expect(status).not.toContain("secret");
});
