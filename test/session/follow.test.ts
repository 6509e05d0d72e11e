import { settle } from "holdfast/testing";
import { expect, test } from "vitest";
import { refusal, startSession } from "./setup.js";

const lineOf = ({ type, turn, text, outcome, answer }) =>
  [turn, type, text ?? outcome?.kind ?? answer].filter(Boolean).join(" ");
const isNews = ({ type }) => type !== "state" && type !== "synced";

/** Reads in the background. `lines` has one for each event but `state` and `synced`. */
function watch(session, options = {}) {
  const follower = session.follow(options);
  const events = [];
  const ended = (async () => {
    for await (const event of follower) events.push({ ...event, cursor: follower.cursor() });
  })();
  return { events, ended, lines: () => events.filter(isNews).map(lineOf) };
}

test("a follower hears each prompt's acceptance, start, output and outcome, in order", async () => {
  const { session, begin, clock } = await startSession();
  const { lines } = watch(session);
  const { received } = await begin("hold", { id: "a" });
  await session.send("second", { id: "b" });
  await (await session.send("third", { id: "c" })).cancel();
  await settle();
  received.release("!");
  await clock.advance(0);
  expect(lines()).toEqual([
    ...["a accepted", "a started", "a text so far", "b accepted", "c accepted", "c outcome cancelled"],
    ...["a text !", "a outcome completed", "b started", "b text echo: second", "b outcome completed"],
  ]);
});

test("a new follower begins with the unfinished turns and their open questions, and leaves ended ones out", async () => {
  const { session, begin, run, agent, clock } = await startSession();
  agent.when("risky", { ask: "rm -r build" });
  await run("earlier");
  await begin("risky", { id: "a" });
  await session.send("later", { id: "b" });
  const { lines, events } = watch(session);
  await clock.advance(0);
  expect(lines()).toEqual(["a accepted", "b accepted", "a started", "a permission"]);
  expect(events.slice(-2)).toMatchObject([{ type: "state", state: "running", queued: 1 }, { type: "synced" }]);
});

test("every cursor resumes without a gap or a repeat, also after a crash and a pause", async () => {
  const { host, session, begin, clock } = await startSession();
  const first = watch(session);
  const { received } = await begin("hold", { id: "a" });
  for (const id of ["b", "c", "d"]) await session.send(id, { id });
  received.say(" and more");
  await clock.advance("1s");
  await session.pause();
  await clock.advance("1s");
  host.crash();
  await first.ended;
  const before = first.events.filter(({ outcome }) => outcome?.kind !== "deferred").filter(isNews);

  const again = await (await host.restart()).get("s");
  host.agent.when("hold", { reply: "anew" });
  await again.play();
  await clock.advance("1s");
  host.agent.release();
  await clock.advance("1s");
  const story = async (seen) => {
    const { events } = watch(again, { cursor: seen.at(-1).cursor });
    await clock.advance(0);
    const turns = {};
    for (const { turn, type, text } of [...seen, ...events.filter(isNews)])
      turns[turn] = (turns[turn] ?? "") + (text ?? `[${type}]`);
    return turns;
  };
  const whole = await story(before);
  expect(whole.a).toMatch(/^\[accepted]\[started]so far and more\[notice].+\[outcome]$/);
  expect(whole.d).toBe("[accepted][started]echo: d[outcome]");
  for (const index of before.keys()) expect(await story(before.slice(0, index + 1))).toEqual(whole);
});

test("a follower that reads late misses nothing of thousands of events", async () => {
  const { session, run } = await startSession();
  const events = session.follow()[Symbol.asyncIterator]();
  while ((await events.next()).value.type !== "synced");
  for (let turn = 0; turn < 200; turn++) await run(`${turn}`);
  const replies = [];
  while (replies.length < 200) {
    const { value } = await events.next();
    if (value.type === "outcome") replies.push(value.outcome.text);
  }
  expect(replies).toEqual(replies.map((_, turn) => `echo: ${turn}`));
});

test("a question between turns reaches a follower that comes later, once, with its answer and the activity", async () => {
  const { host, session, run, clock } = await startSession();
  await run("first");
  const [connection] = host.pool.open;
  connection.say("One more thing.");
  void connection.request.listener.ask({ title: "Push", kind: "other" }, new AbortController().signal);
  await clock.advance(0);
  const { lines, events } = watch(session);
  await clock.advance(0);
  await session.approve(events.find(({ type }) => type === "permission").id);
  await clock.advance("1m");
  expect(lines()).toEqual(["permission", "answer allowed", "activity One more thing."]);
});

test("a follower waits out a store that cannot be read", async () => {
  const { host, session, run, clock } = await startSession();
  await run("first");
  host.disk.unreadable = true;
  const { events } = watch(session, { cursor: "0" });
  await clock.advance("10s");
  host.disk.unreadable = false;
  await clock.advance("1s");
  expect(events.filter(isNews).map(({ type }) => type)).toEqual(["accepted", "started", "text", "outcome"]);
});

test("following ends when its signal aborts or the system closes", async () => {
  const { host, session } = await startSession();
  const left = new AbortController();
  const [aborted, stayed] = [watch(session, { signal: left.signal }), watch(session)];
  await settle();
  left.abort();
  await aborted.ended;
  await session.pause();
  await session.send("kept", { id: "a" });
  await host.stop();
  await stayed.ended;
  expect([aborted.lines(), stayed.lines()]).toEqual([[], ["a accepted", "a outcome deferred"]]);
});

test("the cursor after a deferred outcome still has that turn", async () => {
  const { host, session } = await startSession();
  const first = watch(session);
  await session.pause();
  await session.send("kept", { id: "a" });
  const again = await (await host.restart()).get("s");
  await again.play();
  const { lines } = watch(again, { cursor: first.events.at(-1).cursor });
  await host.clock.advance("1s");
  expect(first.lines()).toEqual(["a accepted", "a outcome deferred"]);
  expect(lines()).toEqual(["a started", "a text echo: kept", "a outcome completed"]);
});

test("after a restart of the sessions, the interrupted turn ends before the next one starts", async () => {
  const { host, session, begin, clock } = await startSession();
  const { lines } = watch(session);
  await begin("hold", { id: "a" });
  await session.send("hold on", { id: "b" });
  await clock.advance("1s");
  host.fail("sessions");
  await clock.advance("5s");
  expect(lines().slice(4, 6)).toEqual(["a outcome interrupted", "b started"]);
});

test("a replay tells the history turn by turn, with a cursor that stays short", async () => {
  const { host, session, run, clock } = await startSession();
  await run("one");
  host.pool.open[0].say("Between.");
  await clock.advance("1m");
  for (let turn = 0; turn < 20; turn++) await run("more");
  const { events } = watch(session, { cursor: "0" });
  await clock.advance(0);
  const types = events.slice(0, 6).map(({ type }) => type);
  expect(types).toEqual(["accepted", "started", "text", "outcome", "activity", "accepted"]);
  expect(events.filter(({ cursor }) => !/^(\d+)(,\1(@\d+|-\1))?$/.test(cursor))).toEqual([]);
});

test("a cursor that no follower gave is refused", async () => {
  const { session } = await startSession();
  for (const cursor of ["", "latest", "-1", "3,", "3,2@", "3,2@1.2.3", "9,1-999999999"])
    expect(() => session.follow({ cursor })).toThrow(expect.objectContaining(refusal("invalid_argument", /cursor/)));
});

test.each([
  { size: "many small pieces", pieces: 520, length: 1 },
  { size: "a few large pieces", pieces: 5, length: 600_000 },
])("an ended turn of $size is replayed whole, and then its outcome", async ({ pieces, length }) => {
  const { host, begin, clock } = await startSession();
  const { received } = await begin("hold", { id: "a" });
  for (let piece = 0; piece < pieces; piece++) {
    received.say("x".repeat(length));
    await clock.advance("1s");
  }
  received.release("!");
  await clock.advance("1s");
  host.crash();

  const events = [];
  for await (const event of await (await (await host.restart()).get("s")).turn("a")) events.push(event);
  const text = events.flatMap(({ type, text }) => (type === "text" ? text : [])).join("");
  expect(text.length).toBe("so far".length + pieces * length + "!".length);
  expect(events.at(-1)).toMatchObject({ type: "outcome", outcome: { kind: "completed" } });
});
