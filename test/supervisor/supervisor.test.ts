import { expect, test } from "vitest";
import { createMachine } from "xstate";
import { Failure } from "../../actors/supervisor/child.js";
import { Supervisor } from "../../actors/supervisor/supervisor.js";
import { startScope } from "./setup.js";

const never = () => new Promise(() => {});

async function supervise({ random, ...policy } = {}) {
  const { scope, clock, logs } = startScope(random);
  const supervisor = new Supervisor(scope, "reverse");
  const attempts = [];
  const backoff = { initial: 1000, max: 4000, jitter: 0, stable: 10_000, ...policy.backoff };
  const start = (scope) => ({ count: attempts.push({ scope, at: clock.now() }) });
  const child = supervisor.add({ id: "child", start, ...policy, backoff });
  await clock.advance(0);
  /** Fails the present attempt, and resolves to the time until the next one. */
  async function crash(error = new Error("boom")) {
    const failedAt = clock.now();
    attempts.at(-1).scope.fail(error);
    await clock.until(child.until((snapshot) => snapshot.matches("running")));
    return attempts.at(-1).at - failedAt;
  }
  return { supervisor, child, attempts, crash, clock, logs };
}

test.each([
  ["permanent", "finish", 2],
  ["permanent", "fail", 2],
  ["transient", "finish", 1],
  ["transient", "fail", 2],
  ["temporary", "finish", 1],
  ["temporary", "fail", 1],
])("a %s child whose attempt ends by %s starts %i times, and its sibling once", async (restart, end, starts) => {
  const { supervisor, attempts, clock } = await supervise({ restart });
  const sibling = supervisor.add({ id: "sibling", start: () => ({}) });
  attempts[0].scope[end](new Error("boom"));
  await clock.advance("1m");
  expect(attempts).toHaveLength(starts);
  expect(supervisor.children.has("child")).toBe(starts > 1);
  expect(sibling.actor.getSnapshot().context.restarts).toBe(0);
});

test("the delay doubles up to its cap, and only stable uptime resets it", async () => {
  const { crash, clock } = await supervise();
  expect([await crash(), await crash(), await crash(), await crash()]).toEqual([1000, 2000, 4000, 4000]);
  await clock.advance(9999);
  expect(await crash()).toBe(4000);
  await clock.advance(10_000);
  expect(await crash()).toBe(1000);
});

test("jitter shortens a delay, the other side can lengthen it, and a routine end costs none", async () => {
  const { crash } = await supervise({ backoff: { jitter: 0.5 }, random: () => 0.5 });
  expect(await crash(new Failure("refresh", { routine: true }))).toBe(0);
  expect(await crash()).toBe(750);
  expect(await crash(new Failure("slow down", { retryAfter: 60_000 }))).toBe(60_000);
});

test("a child that spends its budget is parked with its last error, until it is revived", async () => {
  const { crash, child, attempts, clock, logs } = await supervise({ backoff: { budget: 2 } });
  await crash();
  await crash();
  attempts[2].scope.fail(new Error("the last straw"));
  await clock.advance("1d");
  expect(child.actor.getSnapshot()).toMatchObject({
    value: "parked",
    context: { fault: { message: "the last straw" } },
  });
  expect(logs.filter(({ message }) => message === "Parked")).toHaveLength(1);
  child.revive();
  await child.started();
  expect(await crash()).toBe(1000);
});

test("of two invoked children of one chart, the one that exits leaves the other's timer running", async () => {
  const { scope, clock } = startScope();
  const timer = createMachine({
    initial: "waiting",
    states: { waiting: { after: { 1000: "done" }, on: { stop: "done" } }, done: { type: "final" } },
  });
  const parent = scope.spawn(createMachine({ invoke: ["first", "second"].map((id) => ({ id, src: timer })) }), {});
  const { first, second } = parent.getSnapshot().children;
  second.send({ type: "stop" });
  await clock.advance(1000);
  expect(first.getSnapshot().status).toBe("done");
});

test("a final error parks at once", async () => {
  const { child, attempts, clock } = await supervise();
  attempts[0].scope.fail(new Failure("bad token", { final: true }));
  await clock.advance("1d");
  expect([child.actor.getSnapshot().value, attempts.length]).toEqual(["parked", 1]);
});

test("an attempt's timers and resources are gone before the next one starts", async () => {
  const { crash, attempts } = await supervise();
  const { scope } = attempts[0];
  const seen = [];
  scope.clock.setTimeout(() => seen.push("timer"), 1);
  scope.defer(() => seen.push(`first, with ${attempts.length} attempt`));
  scope.defer(() => Promise.reject(new Error("a broken clean-up")));
  scope.defer(() => seen.push("last"));
  await crash();
  scope.fail(new Error("a stale failure"));
  expect(seen).toEqual(["last", "first, with 1 attempt"]);
  expect(attempts[1].scope.signal.aborted).toBe(false);
});

test("a start that hangs fails at its deadline", async () => {
  const { child, clock } = await supervise({ restart: "temporary", start: never, startDeadline: 3000 });
  await expect(clock.until(child.started())).rejects.toThrow(/deadline/);
});

test("an attempt whose clean-up hangs delays the next one, and a stop, only until the deadline", async () => {
  const { crash, attempts, child, clock } = await supervise({ stopDeadline: 2000 });
  attempts[0].scope.defer(never);
  expect(await crash()).toBe(3000);
  attempts[1].scope.defer(never);
  await clock.until(child.stop());
  expect(clock.awake).toBe(5000);
});

test("children stop in reverse order, and one that hangs holds the rest up only until its deadline", async () => {
  const { scope, clock } = startScope();
  const supervisor = new Supervisor(scope, "reverse");
  const began = clock.now();
  const stops = [];
  for (const id of ["store", "hangs", "poller"]) {
    const stop = () => stops.push([id, clock.now() - began]) && id === "hangs" && never();
    await supervisor.start({ id, stopDeadline: 2000, start: () => ({ stop }) });
  }
  await clock.until(supervisor.stop());
  expect(stops).toEqual([
    ["poller", 0],
    ["hangs", 0],
    ["store", 2000],
  ]);
  expect(clock.pending).toEqual([]);
  expect(() => supervisor.add({ id: "late", start: () => ({}) })).toThrow(/shutting down/);
});
