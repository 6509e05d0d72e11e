import { expect, test } from "vitest";
import { kinds, startSession } from "./setup.js";

const tool = (status) => ({ type: "tool", id: "1", title: "make", kind: "execute", status });

async function repeat(clock, times, every, action) {
  for (let count = 0; count < times; count++) {
    action(count);
    await clock.advance(0);
    await clock.advance(every);
  }
}

test("a silent turn is stopped with its text, says which limit it was, and releases the queue", async () => {
  const { session, begin, clock } = await startSession();
  const { turn } = await begin("stubborn");
  const queued = await session.send("next");
  await clock.advance("9m");
  expect((await session.status()).explanation).toBe(
    "s is running: it has waited 9m for the agent's answer, with 1 prompt queued; in 1m the turn is stopped as stalled.",
  );
  await clock.advance("65s");
  expect(await turn.outcome).toMatchObject({
    kind: "failed",
    reason: "stalled",
    limit: "silence",
    forced: true,
    text: "so far",
  });
  expect(await kinds(queued)).toEqual(["completed"]);
});

test("a silent twenty-minute build is no hang", async () => {
  const { session, begin, clock } = await startSession();
  const { turn, received } = await begin("hold");
  await repeat(clock, 1, "20m", () => received.say(tool("in_progress")));
  expect((await session.status()).explanation).toContain('20m for the tool "make"; in 40m');
  received.say(tool("completed"));
  received.release();
  expect(await kinds(turn)).toEqual(["completed"]);
});

test.each([
  ["usage figures", (count) => ({ type: "usage", usage: { totalTokens: count } }), "silence", 11],
  ["empty chunks", () => "", "silence", 11],
  ["the same plan", () => ({ type: "plan", entries: [] }), "silence", 11],
  ["a command that stays marked as running", () => tool("in_progress"), "toolSilence", 61],
  ["endless talk", () => "more ", "turn", 361],
])("%s cannot keep a turn alive", async (_, noise, limit, minutes) => {
  const { session, begin, clock } = await startSession();
  const { turn, received } = await begin("hold");
  await repeat(clock, minutes - 2, "1m", (count) => received.say(noise(count)));
  expect((await session.status()).state).toBe("running");
  await repeat(clock, 2, "1m", (count) => received.say(noise(count)));
  expect((await session.status()).state).toBe("idle");
  expect(await turn.outcome).toMatchObject({ reason: "stalled", limit });
});

test("waiting for a person is charged to no limit of the agent's", async () => {
  const { session, begin, clock } = await startSession({ timeouts: { turn: "8m", permission: "2h" } });
  const { turn, received } = await begin("hold");
  await clock.advance("5m");
  const asked = received.ask("deploy");
  await clock.advance("1h");
  await session.approve((await session.status()).questions[0].id);
  expect(await asked).toBe(true);
  await clock.advance("2m");
  expect((await session.status()).explanation).toContain("in 1m the turn reaches its time limit");
  await clock.advance("1m");
  expect(await turn.outcome).toMatchObject({ limit: "turn" });
});

test("time that the host slept is charged to nobody", async () => {
  const { session, begin, clock } = await startSession({ timeouts: { turn: "1h" } });
  const { turn, received } = await begin("hold");
  await clock.advance("1m");
  await clock.suspend("2h");
  await clock.advance("1m");
  expect((await session.status()).explanation).toContain("in 8m the turn is stopped as stalled");
  const asked = received.ask("deploy");
  await clock.advance(0);
  await session.approve((await session.status()).questions[0].id);
  await asked;
  await clock.advance("1m");
  received.release();
  expect(await kinds(turn)).toEqual(["completed"]);
});

test("a question that the host slept through expires when its status says", async () => {
  const { session, begin, clock } = await startSession({ timeouts: { permission: "10m" } });
  const { received } = await begin("hold");
  const asked = received.ask("deploy");
  await clock.advance("1m");
  await clock.suspend("2h");
  expect((await session.status()).wait.deadline.at).toBe(clock.now() + 9 * 60_000);
  await clock.advance("9m");
  expect(await asked).toBe(false);
});

test("each chunk moves the explanation's deadline along with the watchdog's", async () => {
  const { session, begin, clock } = await startSession();
  const { received } = await begin("hold");
  await repeat(clock, 3, "2m", () => received.say("more"));
  expect((await session.status()).explanation).toContain("waited 2m for the agent's answer; in 8m");
});
