import { describe, expect, test } from "vitest";
import { deferred } from "../../actors/deferred.js";
import { refusal } from "../fakes/band.js";
import { Refusal } from "../fakes/loopback-platform.js";
import { instanceOn, onBand, poll, startBand } from "./harness.js";

const steps = ({ journal }) => journal.map(({ what }) => what);

describe("a message", () => {
  test("is claimed, run, answered with its sender's mention, and marked", async () => {
    const band = await onBand();
    const { id, turn } = await band.begin("hello");
    expect(steps(band.fake)).toEqual(["processing"]);
    turn.release();
    await band.settles(id);
    expect(steps(band.fake)).toEqual(["processing", "post", "processed"]);
    expect(band.fake.posts(band.room)).toMatchObject([{ text: "echo: hello", mentions: [band.fake.users.owner] }]);
  });

  test("whose turn fails is marked failed with the cause, and hides nothing behind it", async () => {
    const band = await onBand();
    band.agent.when("doomed", { fail: new Error("the model is on fire") });
    const doomed = band.say("doomed");
    await band.settles(doomed, "failed");
    expect(band.fake.message(doomed).error).toMatch(/on fire/);
    expect(band.replies()).toEqual([expect.stringMatching(/Failed.*on fire/)]);

    await band.close();
    const behind = band.say("behind");
    // Even an instance that has never heard of it.
    const fresh = instanceOn(band.fake);
    await fresh.connect();
    await band.settles(behind);
    expect(fresh.agent.prompts).toEqual(["behind"]);
    expect(band.fake.message(doomed)).toMatchObject({ status: "failed", attempts: 1 });
  });

  test("that comes by push during the drain runs once, after the older ones", async () => {
    const fake = await startBand();
    const chat = fake.room();
    const older = Array.from({ length: 3 }, (_, index) => `older ${index}`);
    for (const text of older) fake.say({ chat, text });
    const next = deferred();
    fake.answerNext("/next", next.promise);
    const instance = instanceOn(fake);
    await instance.host.start();
    await poll(() => fake.calls("/next")).toHaveLength(1);
    const both = fake.say({ chat, text: "both" });
    await poll(() => instance.steps.some(({ event }) => event === "pushed")).toBe(true);
    next.resolve(fake.handle(fake.calls("/next")[0]));
    await poll(() => fake.message(both).status).toBe("processed");
    expect(instance.agent.prompts).toEqual([...older, "both"]);
  });

  test("behind more than a page of failed ones is found", async () => {
    const band = await onBand();
    await band.close();
    for (let count = 0; count < 250; count++) band.fake.message(band.say("old")).status = "failed";
    const id = band.say("new");
    await band.connect();
    await band.settles(id);
    expect(band.agent.prompts).toEqual(["new"]);
  });

  test.each([503, 403, 422])("does not run before its claim has succeeded, and outlasts a %i", async (status) => {
    const band = await onBand();
    band.fake.answerNext("/processing", refusal(status, "no"));
    const id = band.say("patient");
    await poll(() => band.logged("could not be handed over")).toHaveLength(1);
    await band.clock.settle();
    expect(band.agent.prompts).toEqual([]);
    await band.clock.advance("1s");
    await band.settles(id);
    expect(band.replies()).toEqual(["echo: patient"]);
  });

  test("from a stranger, a command and a broken push are dealt with, and hold nothing up", async () => {
    const band = await onBand();
    band.fake.socket.push(`chat_room:${band.room}`, "message_created", { id: 7 });
    const ids = [band.say("let me in", band.room, { from: band.fake.users.stranger }), band.say("/help")];
    for (const id of ids) await band.settles(id);
    expect(band.replies()).toEqual([expect.stringContaining("Write to prompt")]);
    expect(band.logged("could not be read")).toHaveLength(1);
    expect(band.agent.prompts).toEqual([]);
  });

  test("shows mentions as handles, and a command may follow them", async () => {
    const band = await onBand();
    const { bot, self } = band.fake.users;
    const mentions = [{ id: bot, handle: "ada/reviewer" }];
    for (const text of ["compare notes", `ask @[[${bot}]] about @[[${self}]] and @[[x]]`, "/status"]) {
      await band.settles(band.say(text, band.room, { mentions }));
    }
    expect(band.agent.prompts).toEqual([
      "@ada/reviewer compare notes",
      "ask @ada/reviewer about @owner/coder and @[[x]]",
    ]);
  });

  test("is heard with the join's ref, and not with that of an older join", async () => {
    const band = await onBand();
    const stale = band.fake.handle({
      ...band.fake.calls("/next")[0],
      message: band.say("stale", band.room, { pushed: false }),
    });
    band.fake.socket.push(`chat_room:${band.room}`, "message_created", stale.data, "0");
    band.fake.socket.fillsJoinRef = true;
    await band.roundTrip("current");
    expect(band.agent.prompts).toEqual(["current"]);
  });
});

describe("a reply", () => {
  test("mentions the owner when its prompter has left, and is an event when both have", async () => {
    const band = await onBand({ platform: { allow: ["*"] } });
    const { owner, stranger } = band.fake.users;
    const { members } = band.fake.rooms.get(band.room);
    for (const leaver of [stranger, owner]) {
      members.delete(leaver);
      await band.settles(band.say("bye", band.room, { from: stranger }));
    }
    expect(band.fake.posts(band.room)).toMatchObject([
      { mentions: [owner] },
      { event: "attention", text: expect.stringMatching(/^echo: bye/) },
    ]);
  });

  test("that begins with a fence leaves the first line to the mention", async () => {
    const band = await onBand();
    await band.host.system.platforms.notify({ platform: "band", chat: band.room }, "```\n@[[NSNull null]]\n```");
    await poll(() => band.fake.posts(band.room)).toMatchObject([
      { text: "\n\n```\n@[[NSNull null]]\n```", mentions: [band.fake.users.owner] },
    ]);
  });
});

describe("after a crash", () => {
  test("an interrupted message runs again as a new, linked turn, at most three times", async () => {
    const band = await onBand();
    band.agent.when("", { hold: true });
    const id = band.say("fragile");
    for (let run = 1; run <= 4; run++) {
      await band.agent.received("fragile", run);
      band.host.crash();
      await band.connect();
    }
    await band.settles(id, "failed");
    const turns = await (await band.sessionOf(band.room)).turns();
    const first = turns[0].id;
    expect(turns.map(({ id, outcome }) => [id, outcome.kind])).toEqual(
      ["", "#1", "#2", "#3"].map((suffix) => [first + suffix, "interrupted"]),
    );
    expect(band.agent.prompts).toEqual(["fragile", ...Array(3).fill(expect.stringContaining(first))]);
    expect(band.replies()).toEqual([expect.stringContaining("Interrupted")]);
  });

  test.each(["before", "after"])("a message whose turn had ended %s its mark is only marked again", async (when) => {
    const band = await onBand();
    if (when === "before") band.fake.answerNext("/processed", new Promise(() => {}));
    const id = band.say("done");
    await poll(() => band.fake.calls("/processed")).toHaveLength(1);
    await poll(async () => (await band.status()).outbox.pending).toBe(when === "before" ? 1 : 0);
    band.host.crash();
    band.fake.message(id).status = "processing";
    await band.connect();
    await band.settles(id);
    expect([band.agent.prompts, band.replies()]).toEqual([["done"], ["echo: done"]]);
  });
});

describe("rooms", () => {
  test("each has a session from its first message until it is removed, online or not", async () => {
    const band = await onBand({ rooms: 2 });
    const added = band.fake.room();
    const { turn } = await band.begin("early", added);
    for (const room of band.rooms) await band.roundTrip("hello", room);
    const names = async () => (await band.host.system.list()).map(({ name }) => name.replace("band_", "")).sort();
    expect(await names()).toEqual([...band.rooms, added].sort());

    band.fake.removeRoom(added);
    await poll(names).toEqual(band.rooms.toSorted());
    expect(turn.state).toBe("cancelled");
    await poll(() => band.fake.socket.hasJoined(`chat_room:${added}`)).toBe(false);

    await band.close();
    band.fake.removeRoom(band.rooms[1]);
    await band.connect();
    await poll(names).toEqual([band.room]);
    await poll(() => band.disk.sql("SELECT name FROM chat_cursors")).toEqual([{ name: band.room }]);
    expect((await band.status()).outbox.failed).toBe(0);
  });

  test("one that the listing skips, or that a proxy does not find, keeps its session", async () => {
    const band = await onBand();
    await band.roundTrip("first");
    const { id } = await band.sessionOf(band.room);
    await band.close();
    band.fake.answerNext("/chats", { data: [], metadata: { total_pages: 0 } });
    band.fake.answerNext("/next", refusal(404, undefined));
    await band.host.start();
    await poll(() => band.stateOf(`room:${band.room}`)).toBe("backoff");
    await band.clock.advance("1s");
    await band.roundTrip("second");
    expect((await band.sessionOf(band.room)).id).toBe(id);
  });

  test("one whose channel crashes and is refused is joined again, and disturbs no other", async () => {
    const band = await onBand({ rooms: 2 });
    const topic = `chat_room:${band.room}`;
    band.fake.socket.refusedTopics.add(topic);
    band.fake.socket.endChannel(topic);
    const unheard = band.say("unheard");
    await band.roundTrip("elsewhere", band.rooms[1]);
    await band.clock.advance("1s");
    await band.settles(unheard);
    await poll(() => band.logged("A room was not read")).toMatchObject([{ level: "error", chat: band.room }]);
    band.fake.socket.refusedTopics.clear();
    await band.clock.advance("2s");
    await band.follows(band.room);
    await band.roundTrip("heard");
    expect((await band.status()).restarts).toBe(0);
  });
});

test("a long question is shown whole, and the code that answers it comes last", async () => {
  const band = await onBand({ platform: { pace: 0 } });
  const words = Array.from({ length: 4000 }, (_, index) => `w${index}x`);
  const { turn } = await band.begin("query");
  void turn.ask({ title: "db: query", input: { sql: words.join(" ") } });
  await poll(() => band.replies().at(-1)).toMatch(/w3999x.*approve \w{6}/s);
  expect(band.replies().join().match(/w\d+x/g)).toEqual(words);
});

test("the sender of a file is told that it was left out", async () => {
  const band = await onBand();
  const attachments = [{ id: "f1", name: "a.txt", content_type: "text/plain", bytes: 1 }];
  await band.settles(band.say("read this", band.room, { attachments }));
  expect(band.replies()).toEqual([expect.stringContaining("cannot use a file"), "echo: read this"]);
});

describe("a room", () => {
  test("is read each minute for lost pushes, which run once", async () => {
    const band = await onBand();
    const id = band.say("lost", band.room, { pushed: false });
    await band.pass(60_000);
    await band.settles(id);
    await band.follows(band.room);
    await band.pass(60_000);
    await band.roundTrip("later");
    expect(band.agent.prompts).toEqual(["lost", "later"]);
  });

  test("answers pushes while that read hangs, and after it fails", async () => {
    const band = await onBand();
    const next = deferred();
    band.fake.answerNext("/next", next.promise);
    await band.pass(60_000);
    await band.roundTrip("during");
    next.resolve(refusal(503, "service_unavailable"));
    await band.follows(band.room);
    await band.roundTrip("after");
    expect(band.replies()).toEqual(["echo: during", "echo: after"]);
  });

  test("that is deleted has its turn cancelled and its session closed", async () => {
    const band = await onBand();
    await band.begin("work");
    band.fake.deleteRoom(band.room);
    await poll(() => band.host.system.list()).toEqual([]);
    expect(band.stateOf(`room:${band.room}`)).toBe("closed");
  });
});

test("Retry-After as a date is measured by Band's own clock", async () => {
  const fake = await startBand();
  const headers = { date: "Wed, 21 Oct 2015 07:28:00 GMT", "retry-after": "Wed, 21 Oct 2015 07:32:00 GMT" };
  fake.answerNext("/me", new Refusal(429, "Too Many Requests", headers));
  fake.socket.refuseNext(429, undefined, { headers });
  const instance = instanceOn(fake);
  const wait = async () => (await instance.status()).retryAt - fake.clock.now();
  await instance.host.start();
  await poll(wait).toBeGreaterThanOrEqual(240_000);
  await instance.retry();
  await poll(wait).toBeGreaterThanOrEqual(240_000);
});
