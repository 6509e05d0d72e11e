import { createTestHost, settle } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import { deferred } from "../../actors/deferred.js";
import "./quiet.js";

// What the generated tests have found, each in its shortest form.

describe("a commit that outlasts every deadline, so that its session is rebuilt meanwhile,", () => {
  test("does not strand the prompt that it accepts", async () => {
    const host = await createTestHost();
    const session = await host.system.session("a");
    host.disk.hold();
    const sending = session.send("first");
    await host.clock.advance("6m");
    host.disk.release();
    await host.clock.until((await sending).outcome, "5m");
    const second = await host.clock.until(session.send("second"));
    expect(await host.clock.until(second.outcome)).toMatchObject({ kind: "completed" });
    await host.stop();
  });

  test("does not give a turn a second outcome", async () => {
    const host = await createTestHost();
    host.agent.when("", { hold: true });
    const session = await host.system.session("a");
    const turn = await session.send("first");
    await settle();
    host.disk.hold();
    host.agent.release();
    await host.clock.advance("6m");
    host.disk.release();
    const outcome = await host.clock.until(turn.outcome);
    await host.clock.advance("5m");
    expect(await session.turns()).toMatchObject([{ outcome }]);
    await host.stop();
  });
});

test("a steer that arrives as the turn ends runs as a turn of its own, and is not reported as answered", async () => {
  const host = await createTestHost();
  const refusal = deferred();
  host.pool.canSteer = true;
  host.pool.hooks.steer = () => refusal.promise;
  host.agent.when("first", { hold: true });
  const session = await host.system.session("a");
  await session.send("first");
  await session.send("early", { mode: "steer" });
  await settle();
  host.agent.release();
  await settle();
  host.disk.hold();
  const late = session.send("late", { mode: "steer" });
  await settle();
  refusal.resolve(false);
  await settle();
  host.disk.release();
  expect(await (await late).outcome).toEqual({ kind: "completed", text: "echo: late", answer: "echo: late" });
  await host.stop();
});

test("a repeated send does not hang once a shutdown has given up on a session", async () => {
  const host = await createTestHost();
  host.agent.when("", { hold: true });
  const session = await host.system.session("a");
  await session.send("first", { id: "1" });
  await settle();
  host.disk.hold();
  const closing = host.system.close();
  await host.clock.advance("15s");
  const again = session.send("first", { id: "1" }).then(({ outcome }) => outcome);
  await settle();
  host.disk.release();
  await host.clock.until(closing);
  expect(await host.clock.until(again)).toMatchObject({ kind: "deferred" });
});

test("cancelling a deferred turn is refused, since it will still run", async () => {
  const host = await createTestHost();
  const session = await host.system.session("a");
  const ended = await session.send("ended");
  await ended.outcome;
  await session.pause();
  const queued = await session.send("queued");
  await host.stop();
  expect(await queued.outcome).toMatchObject({ kind: "deferred" });
  await expect(queued.cancel()).rejects.toMatchObject({ code: "shutting_down" });
  await expect(ended.cancel()).resolves.toBeUndefined();
});
