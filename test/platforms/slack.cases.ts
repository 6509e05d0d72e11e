import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { FakeSlack } from "../fakes/slack.js";
import { Bench, call, open } from "./harness.js";

test("acknowledges an envelope only once it is stored", async () => {
  const { fake, bench, from } = await Bench.of(FakeSlack);
  const attempt = await bench.connect();
  const { chat } = fake.openChat("direct");
  let write;
  bench.disk = new Promise((resolve) => {
    write = resolve;
  });
  const id = fake.say({ chat, from, text: "keep me" });
  // There is nothing to store for an empty change, so its acknowledgement shows that the message before it was seen.
  fake.emit({ type: "message", subtype: "message_changed", channel: chat, ts: "1.1" });
  await expect.poll(() => fake.acknowledged(chat, "1.1")).toBe(true);
  expect(fake.acknowledged(chat, id)).toBe(false);
  write();
  await expect.poll(() => fake.acknowledged(chat, id)).toBe(true);
  expect([bench.texts, attempt.roundTrips]).toEqual([["keep me"], 2]);
});

test.each([
  ["link_disabled", "final"],
  ["too_many_websockets", "passing"],
])("takes a disconnect for %s as %s", async (reason, kind) => {
  const { fake, bench } = await Bench.of(FakeSlack);
  const attempt = await bench.connect();
  fake.sendFrame({ type: "disconnect", reason });
  expect(await attempt.ended).toMatchObject({ kind });
  expect(fake.calls("apps.connections.open")).toHaveLength(1);
});

test("gives the cause when the socket cannot be opened, and the wait when Slack asks for one", async () => {
  const { fake, bench } = await Bench.of(FakeSlack);
  fake.answerNext("apps.connections.open", fake.refuse({ kind: "rate_limit", ms: 30_000 }));
  expect(await bench.attempt().ended).toMatchObject({ kind: "passing", advice: { retryAfter: 30_000 } });
  fake.answerNext("apps.connections.open", { ok: true, url: `${fake.socketUrl}/link/?ticket=stale` });
  expect(await bench.attempt().ended).toMatchObject({ message: "Slack did not answer: the connection broke" });
});

test("survives frames that make no sense, and parks when the app is uninstalled", async () => {
  const { fake, bench, from } = await Bench.of(FakeSlack);
  const attempt = await bench.connect();
  for (const frame of ["null", "{", "[]"]) fake.sendFrame(frame);
  fake.emit({ type: "message" });
  fake.say({ ...fake.openChat("direct"), from, text: "still here" });
  await expect.poll(() => bench.texts).toEqual(["still here"]);
  fake.emit({ type: "app_uninstalled" });
  expect(await attempt.ended).toMatchObject({ kind: "final" });
});

test("answers under the question in a channel, and beside it in a direct chat", async () => {
  const { fake, adapter, from } = await Bench.of(FakeSlack);
  for (const kind of ["group", "direct"]) {
    const { chat } = fake.openChat(kind);
    const message = fake.say({ chat, from, text: "?" });
    await adapter.send({ chat }, { text: "!", replyTo: { message, sender: from } }, call());
    expect(fake.posts(chat)[0].thread).toBe(kind === "group" ? message : undefined);
  }
});

test("sends its token to no other host, and takes no login page for a file", async () => {
  const { fake, adapter } = await Bench.of(FakeSlack);
  const elsewhere = await open(FakeSlack);
  const download = ({ url }) => adapter.download({ ref: `${url}/files-pri/file0`, name: "a.png" }, call());
  await expect(download(elsewhere)).rejects.toMatchObject({ kind: "rejected" });
  expect(elsewhere.requests).toEqual([]);
  fake.scopes = ["chat:write"];
  await expect(download(fake)).rejects.toThrow("files:read");
});

test("the check names missing scopes and tokens in the wrong place", async () => {
  const { fake, adapter } = await Bench.of(FakeSlack);
  const problems = async (adapter) => (await adapter.check(call())).flatMap(({ ok, message }) => (ok ? [] : message));
  fake.scopes = fake.scopes.filter((scope) => scope !== "im:history");
  expect(await problems(adapter)).toEqual([expect.stringContaining("lacks im:history.")]);
  const swapped = await Bench.of(FakeSlack, { token: fake.options.appToken, appToken: fake.options.token });
  expect(await problems(swapped.adapter)).toEqual([expect.stringContaining("xoxb-"), expect.stringContaining("xapp-")]);
});

test("an app made from the documented manifest passes the check", async () => {
  const { fake, adapter } = await Bench.of(FakeSlack);
  const page = await readFile(new URL("../../docs/slack.md", import.meta.url), "utf8");
  fake.scopes = JSON.parse(/```json([^`]+)```/.exec(page)[1]).oauth_config.scopes.bot;
  expect((await adapter.check(call())).filter(({ ok }) => !ok)).toEqual([]);
});

test("counts pongs on its own socket as signs of life, and no others", async () => {
  const [first, second] = [await Bench.of(FakeSlack), await Bench.of(FakeSlack)];
  const [answered, deaf] = [await first.bench.connect(), await second.bench.connect()];
  first.fake.pong();
  await expect.poll(() => answered.roundTrips).toBe(1);
  expect(deaf.roundTrips).toBe(0);
});

test("closes a socket that was never greeted when the attempt ends", async () => {
  const { fake, bench } = await Bench.of(FakeSlack);
  fake.greets = false;
  const attempt = bench.attempt();
  await expect.poll(() => fake.ungreeted).toHaveLength(1);
  expect(await attempt.stop()).toBeUndefined();
  await expect.poll(() => fake.ungreeted[0].readyState).toBe(fake.ungreeted[0].CLOSED);
});

test("still answers a question that was deleted", async () => {
  const { fake, adapter, from } = await Bench.of(FakeSlack);
  const { chat } = fake.openChat("group");
  await adapter.send({ chat }, { text: "Done", replyTo: { message: "1.1", sender: from } }, call());
  expect(fake.posts(chat)).toMatchObject([{ text: "Done", thread: undefined }]);
});

test("quotes a shared message, and leaves out link previews", async () => {
  const { fake, bench, from } = await Bench.of(FakeSlack);
  await bench.connect();
  const attachments = [
    { is_share: true, text: "!new\nplease" },
    { text: "A preview", from_url: "https://example.com" },
  ];
  fake.say({ ...fake.openChat("direct"), from, text: "See this", raw: { attachments } });
  await expect.poll(() => bench.texts).toEqual(["See this\nForwarded message:\n> !new\n> please"]);
});

/** A connection that knows one chat, whose history is rate-limited from now on. */
async function beforeRefresh() {
  const { fake, bench, from } = await Bench.of(FakeSlack);
  const attempt = await bench.connect();
  const { chat } = fake.openChat("direct");
  const say = (text) => fake.say({ chat, from, text });
  say("before");
  await expect.poll(() => bench.texts).toEqual(["before"]);
  fake.answerNext("conversations.history", fake.refuse({ kind: "rate_limit", ms: 7000 }));
  return { fake, bench, attempt, chat, say };
}

test.each(["warning", "refresh_requested"])(
  "replaces its socket at a %s without reading any chat again",
  async (reason) => {
    const { fake, bench, chat, say } = await beforeRefresh();
    fake.refresh(reason);
    say("on the old socket");
    await expect.poll(() => [fake.greetings, fake.listeners()]).toEqual([2, 1]);
    const id = say("!stop");
    await expect.poll(() => fake.acknowledged(chat, id)).toBe(true);
    expect(bench.texts).toEqual(["before", "on the old socket", "!stop"]);
    expect(fake.calls("conversations.history")).toEqual([]);
  },
);

test("finds what came between two sockets, and holds no live command for it", async () => {
  const { fake, bench, chat, say } = await beforeRefresh();
  fake.greets = false;
  fake.refresh("refresh_requested")();
  await expect.poll(() => [fake.ungreeted.length, fake.closings]).toEqual([1, 1]);
  say("in between");
  fake.greet(fake.ungreeted[0]);
  await expect.poll(() => fake.calls("conversations.history")).toHaveLength(1);
  const id = say("!stop");
  await expect.poll(() => fake.acknowledged(chat, id)).toBe(true);
  await expect.poll(() => bench.clock.increment(7000) ?? bench.texts).toContain("in between");
});

test("ends the attempt if the next socket is never greeted, or is refreshed at once", async () => {
  const silent = await beforeRefresh();
  silent.fake.greets = false;
  silent.fake.refresh();
  await expect.poll(() => silent.fake.ungreeted).toHaveLength(1);
  silent.bench.clock.increment(10_000);
  expect(await silent.attempt.ended).toMatchObject({ kind: "passing" });

  const { fake, attempt } = await beforeRefresh();
  fake.refresh();
  await expect.poll(() => [fake.greetings, fake.listeners()]).toEqual([2, 1]);
  fake.refresh();
  expect(await attempt.ended).toMatchObject({ kind: "routine" });
});

test("an app without the optional scopes passes the check, and still quotes", async () => {
  const { fake, bench, adapter, from } = await Bench.of(FakeSlack);
  fake.scopes = fake.scopes.filter((scope) => !["users:read", "files:write"].includes(scope));
  await bench.connect();
  fake.say({ ...fake.openChat("thread"), from, text: "why?" });
  await expect.poll(() => bench.texts).toEqual(["why?"]);
  expect(await adapter.lookUp(bench.events[0], call())).toMatchObject({ quoted: { author: from, text: "A topic" } });
  const findings = await adapter.check(call());
  expect(findings.every(({ ok }) => ok)).toBe(true);
  expect(JSON.stringify(findings)).toMatch(/files:write.*users:read/);
});
