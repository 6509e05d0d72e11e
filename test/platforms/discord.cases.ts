import { GatewayOpcodes as Op } from "discord-api-types/v10";
import { expect, test } from "vitest";
import { FakeDiscord } from "../fakes/discord.js";
import { Refusal } from "../fakes/loopback-platform.js";
import { Bench, call, createAdapter } from "./harness.js";

async function connected() {
  const world = await Bench.of(FakeDiscord);
  const attempt = await world.bench.connect();
  await expect.poll(() => world.bench.cursors.session).toBeDefined();
  return { ...world, attempt, gateway: world.fake.gateway, chat: world.fake.openChat("direct").chat };
}

test("resumes after a restart from what was stored, not from what was received", async () => {
  const { fake, bench, attempt, gateway, chat, from } = await connected();
  bench.disk = new Promise(() => {});
  fake.say({ chat, from, text: "received" });
  gateway.sendFrame({ op: Op.Heartbeat });
  await expect.poll(() => attempt.roundTrips).toBe(1);
  bench.disk = undefined;
  gateway.sendFrame({ op: Op.Heartbeat });
  await expect.poll(() => attempt.roundTrips).toBe(2);
  await attempt.stop();
  fake.say({ chat, from, text: "meanwhile" });

  const restarted = Object.assign(new Bench(await createAdapter(fake.options)), { cursors: bench.cursors });
  await restarted.connect();
  await expect.poll(() => restarted.texts).toEqual(["received", "meanwhile"]);
  expect(gateway.received(Op.Identify)).toHaveLength(1);
  expect(gateway.closeCodes).toEqual([4200]);
});

test.each([
  ["a request to reconnect", (gateway) => gateway.sendFrame({ op: Op.Reconnect }), "routine", 1],
  ["a resumable invalidation", (gateway) => gateway.sendFrame({ op: Op.InvalidSession, d: true }), "routine", 1],
  ["an invalidation", (gateway) => gateway.sendFrame({ op: Op.InvalidSession, d: false }), "passing", 2],
  ["an unknown error", (gateway) => gateway.closeWith(4000), "passing", 1],
  ["a timed-out session", (gateway) => gateway.closeWith(4009), "passing", 2],
  ["a refused intent", (gateway) => gateway.closeWith(4014), "final", 2],
])("after %s, it logs in again only if it must", async (_, disturb, kind, logins) => {
  const { bench, attempt, gateway } = await connected();
  disturb(gateway);
  expect(await attempt.ended).toMatchObject({ kind });
  await bench.connect();
  expect(gateway.received(Op.Identify)).toHaveLength(logins);
});

test.each([
  ["has expired", (gateway) => gateway.expireSessions(), "routine"],
  ["cannot be resumed", (gateway) => Object.assign(gateway, { refuseResumes: 4000 }), "passing"],
])("logs in afresh when the session %s", async (_, spoil, kind) => {
  const { bench, attempt, gateway } = await connected();
  await attempt.stop();
  spoil(gateway);
  expect(await bench.attempt().ended).toMatchObject({ kind });
  await bench.connect();
  expect([gateway.received(Op.Resume).length, gateway.received(Op.Identify).length]).toEqual([1, 2]);
});

test("finds a deaf connection by its heartbeat, and resumes with nothing lost", async () => {
  const { fake, bench, attempt, gateway, chat, from } = await connected();
  fake.setInbound("deaf");
  fake.say({ chat, from, text: "unheard" });
  for (let beat = 0; beat < 2; beat++) bench.clock.increment(gateway.heartbeatInterval);
  expect(await attempt.ended).toMatchObject({ kind: "passing", message: expect.stringContaining("heartbeats") });
  await bench.connect();
  await expect.poll(() => bench.texts).toEqual(["unheard"]);
});

test("waits for the next day instead of spending the last logins", async () => {
  const { fake, bench } = await Bench.of(FakeDiscord);
  fake.gateway.loginsLeft = 3;
  expect(await bench.attempt().ended).toMatchObject({ kind: "passing", advice: { retryAfter: 3_600_000 } });
  expect(fake.gateway.frames).toEqual([]);
});

test("takes its own role for a mention, and skips notices and frames that make no sense", async () => {
  const { fake, bench, gateway, from } = await connected();
  const { chat } = fake.openChat("group");
  for (const frame of ["null", "{", { op: Op.Dispatch, t: "MESSAGE_CREATE", d: null }]) gateway.sendFrame(frame);
  fake.say({ chat, from, text: "pinned a message", raw: { type: 6 } });
  fake.say({ chat, from, text: `<@&${fake.guild.roles[0].id}> ask <@${from}>` });
  await expect.poll(() => bench.events).toMatchObject([{ text: `ask <@${from}>`, addressed: true }]);
  gateway.dispatch("CHANNEL_DELETE", { id: chat });
  await expect.poll(() => bench.events.at(-1)).toEqual({ type: "left", chat });
});

test("a send that is repeated after a lost answer appears once", async () => {
  const { fake, adapter } = await Bench.of(FakeDiscord);
  const [to, once] = [fake.openChat("direct"), call()];
  fake.failSend(to.chat, { kind: "lost_response" });
  await expect(adapter.send(to, { text: "Hello" }, once)).rejects.toMatchObject({ kind: "uncertain" });
  expect(fake.posts(to.chat)).toMatchObject([{ id: await adapter.send(to, { text: "Hello" }, once) }]);
  expect(fake.posts(to.chat)).toHaveLength(1);
});

test("makes no call into an empty rate limit bucket, and tells a global limit from a chat's", async () => {
  const { fake, adapter } = await Bench.of(FakeDiscord);
  const send = (to) => adapter.send(to, { text: "Hello" }, call());
  const [busy, quiet] = [fake.openChat("direct"), fake.openChat("direct")];
  const headers = { "x-ratelimit-limit": 5, "x-ratelimit-remaining": 0, "x-ratelimit-reset-after": 50 };
  fake.answerNext("/messages", new Refusal(200, { id: "1" }, headers));
  await send(busy);
  await expect(send(busy)).rejects.toMatchObject({ advice: { global: false, retryAfter: expect.any(Number) } });
  expect(fake.requests).toHaveLength(1);
  fake.answerNext("/messages", new Refusal(429, { retry_after: 0.25, global: true }));
  await expect(send(quiet)).rejects.toMatchObject({ advice: { global: true, retryAfter: 250 } });
});

test("the check names the intent, the endpoint and the permissions, and how to invite the bot", async () => {
  const { fake, adapter } = await Bench.of(FakeDiscord);
  const problems = async () => (await adapter.check(call())).flatMap(({ ok, message }) => (ok ? [] : message));
  fake.gateway.contentIntent = false;
  fake.interactionsUrl = "https://example.com/interactions";
  fake.guild.permissions = "3072";
  expect(await problems()).toEqual([
    expect.stringContaining("Message Content Intent is off"),
    expect.stringContaining("Interactions Endpoint URL"),
    expect.stringContaining("In Acme it lacks Send Messages in Threads, Read Message History."),
  ]);
  fake.guild.permissions = undefined;
  expect((await problems()).at(-1)).toContain(`client_id=${fake.users.self}&scope=bot&permissions=274878008320`);
});

test("finds a thread that was opened while it was away, and reads no channel that stayed quiet", async () => {
  const { fake, bench, attempt, gateway, from } = await connected();
  const [quiet, busy, opened] = ["group", "group", "thread"].map((kind) => fake.openChat(kind).chat);
  fake.say({ chat: quiet, from, text: "before" });
  await expect.poll(() => bench.texts).toEqual(["A topic", "before"]);
  bench.events.length = 0;
  gateway.closeWith(4009);
  await attempt.ended;
  for (let count = 0; count < 501; count++) fake.say({ chat: busy, from, text: "among ourselves" });
  fake.say({ chat: opened, from, text: "while away", mention: true });

  await bench.connect();
  await expect.poll(() => bench.events).toMatchObject([{ text: "while away", addressed: true }]);
  expect(fake.calls(`${quiet}/messages`)).toEqual([]);
});

test("quotes a forwarded message, so that it is no command", async () => {
  const { fake, bench, chat, from } = await connected();
  fake.say({ chat, from, text: "", raw: { message_snapshots: [{ message: { content: "!new", attachments: [] } }] } });
  await expect.poll(() => bench.texts).toEqual(["Forwarded message:\n> !new"]);
});

test("finds what opens a thread or a forum's post, and a reply's original that did not come with it", async () => {
  const { fake, bench, adapter, from } = await Bench.of(FakeDiscord);
  await bench.connect();
  const quotedBy = async (message) => {
    const id = fake.say({ from, text: "why?", ...message });
    await expect.poll(() => bench.events.at(-1)?.id).toBe(id);
    return (await adapter.lookUp(bench.events.at(-1), call())).quoted?.text;
  };
  const { chat } = fake.openChat("group");
  const replyTo = fake.say({ chat, from, text: "It failed" });
  expect(await quotedBy(fake.openThread(chat, replyTo))).toBe("Thread: Plans\nIt failed");
  expect(await quotedBy(fake.openThread(fake.openChat("forum").chat, undefined, "A post"))).toBe(
    "Thread: Plans\nA post",
  );
  expect(await quotedBy(fake.openThread(chat))).toBe("Thread: Plans");
  expect(await quotedBy({ chat, replyTo, raw: { referenced_message: undefined } })).toBe("It failed");
  expect(await quotedBy({ chat, replyTo: "1000000000000009999", raw: { referenced_message: null } })).toBeUndefined();
  expect(await quotedBy({ chat })).toBeUndefined();
});
