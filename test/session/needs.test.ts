import { expect, test } from "vitest";
import { startSession } from "./setup.js";

async function startWatched(options = {}) {
  const started = await startSession(options);
  const { host, session } = started;
  const announced: unknown[] = [];
  session.events.subscribe((event) => {
    if (event.type === "state" && event.needs !== announced.at(-1)) announced.push(event.needs);
  });
  /** What `status` says, once `list` is known to agree. */
  async function needs() {
    const [status, [listed]] = await Promise.all([(await host.system.get("s")).status(), host.system.list()]);
    expect(listed.needs).toBe(status.needs);
    return status.needs;
  }
  return { ...started, needs, announced };
}

test("a session needs a person while it asks, and not while it works", async () => {
  const { session, begin, clock, needs, announced } = await startWatched();
  const { received } = await begin("hold");
  expect(await needs()).toBeUndefined();
  await clock.advance("1m");
  void received.ask("deploy");
  await clock.advance("1m");
  expect(await needs()).toBe("permission");
  const { questions, since } = await session.status();
  expect(clock.now() - since).toBe(60_000);
  await session.approve(questions[0].id);
  expect(await needs()).toBeUndefined();
  expect(announced).toEqual(["permission", undefined]);
});

test("a long silence is announced by itself, and progress ends it", async () => {
  const { begin, clock, needs, announced } = await startWatched();
  const { received } = await begin("hold");
  await clock.advance("4m");
  received.say("more");
  await clock.advance(0);
  await clock.advance("4m");
  expect(announced).toEqual([]);
  await clock.advance("1m");
  expect([announced, await needs()]).toEqual([["quiet"], "quiet"]);
  received.say("back");
  await clock.advance(0);
  expect([announced, await needs()]).toEqual([["quiet", undefined], undefined]);
});

test("time that the host slept is no silence", async () => {
  const { begin, clock, needs } = await startWatched();
  await begin("hold");
  await clock.suspend("2h");
  await clock.advance("1m");
  expect(await needs()).toBeUndefined();
});

test("a failed turn needs a person, also once its session is dormant, until the next one begins", async () => {
  const { host, begin, clock, needs } = await startWatched();
  const { turn } = await begin("hold");
  await clock.until(turn.outcome);
  const lastTurn = { id: turn.id, outcome: "failed", at: clock.now() };
  expect(await needs()).toBe("failed");
  await clock.advance("1h");
  expect(await host.system.list()).toMatchObject([{ needs: "failed", lastTurn, since: lastTurn.at }]);
  const next = await begin("hold again");
  expect(await needs()).toBeUndefined();
  next.received.release();
  await next.turn.outcome;
  expect(await host.system.list()).toMatchObject([{ lastTurn: { id: next.turn.id, outcome: "completed" } }]);
  expect(await needs()).toBeUndefined();
});

test("a turn that a crash interrupted needs a person, until a reset", async () => {
  const { host, begin, clock, needs } = await startWatched();
  await begin("hold");
  await host.crash();
  await host.start();
  expect(await needs()).toBe("failed");
  await (await host.system.get("s")).reset();
  expect(await needs()).toBeUndefined();
  await clock.advance("1h");
  expect(await needs()).toBeUndefined();
});

test("neither a cancel nor a pause needs anybody", async () => {
  const { session, begin, clock, needs } = await startWatched();
  const { turn } = await begin("hold");
  await session.cancel();
  await clock.until(turn.outcome);
  await session.pause();
  expect([await needs(), (await session.status()).lastTurn?.outcome]).toEqual([undefined, "cancelled"]);
});
