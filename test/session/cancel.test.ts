import { settle } from "holdfast/testing";
import { expect, test, vi } from "vitest";
import { kinds, refusal, startSession } from "./setup.js";

test("two cancels from different entry points end one turn, and the queue goes on", async () => {
  const { host, session, begin, agent, run } = await startSession();
  host.pool.hooks.cancel = vi.fn();
  const { turn, received } = await begin("stubborn");
  const queued = await session.send("next");
  await Promise.all([session.cancel(), turn.cancel()]);
  expect(session.actor.getSnapshot().value.work).toBe("cancelling");
  expect(host.pool.hooks.cancel).toHaveBeenCalledOnce();
  received.stop();
  expect(await turn.outcome).toEqual({ kind: "cancelled", reason: "cancel", text: "so far", answer: "so far" });
  expect(await queued.outcome).toMatchObject({ kind: "completed" });
  expect(await run("new")).toMatchObject({ kind: "completed" });
  expect(agent.journal.map(({ askedToStop }) => askedToStop)).toEqual([true, false, false]);
});

test("a cancel that is applied late never reaches the next turn", async () => {
  const { session, begin, host, agent } = await startSession();
  const { turn } = await begin("hold 1");
  const next = await session.send("hold 2");
  host.disk.hold();
  const cancels = [session.cancel(), session.cancel(), session.cancel()];
  await settle();
  host.disk.release();
  await Promise.all(cancels);
  (await agent.received("hold 2")).release();
  expect(await kinds(turn, next)).toEqual(["cancelled", "completed"]);
});

test("a cancel or an interrupt while idle is logged, and leaves nothing behind", async () => {
  const { host, session, run } = await startSession();
  await session.cancel();
  expect(await kinds(await session.send("urgent", { mode: "interrupt" }))).toEqual(["completed"]);
  expect(host.logs.filter(({ message }) => message.includes("Nothing to stop"))).toHaveLength(2);
  expect(await run("next")).toMatchObject({ kind: "completed" });
});

test("an agent that ignores a cancel gets one grace period, which a second cancel does not extend", async () => {
  const { session, begin, clock, agent, run } = await startSession();
  const { turn } = await begin("stubborn");
  await session.cancel();
  await clock.advance("4s");
  await session.cancel();
  expect((await session.status()).explanation).toBe(
    "s is cancelling: it has waited 4s for the agent to stop; in 1s its process is ended.",
  );
  await clock.advance("1s");
  expect(await turn.outcome).toEqual({
    kind: "cancelled",
    reason: "cancel",
    forced: true,
    text: "so far",
    answer: "so far",
  });
  expect(await run("next")).toEqual({ kind: "completed", text: "echo: next", answer: "echo: next" });
  expect(agent.journal[1].conversation).toBe(agent.journal[0].conversation);
});

test("a turn that was asked to stop is cancelled, even if the agent then finishes or fails", async () => {
  const { session, begin } = await startSession();
  const first = await begin("stubborn 1");
  await session.cancel();
  first.received.release(" and the rest");
  const second = await begin("stubborn 2");
  await session.cancel();
  second.received.fail("agent_error");
  expect(await kinds(first.turn, second.turn)).toEqual(["cancelled", "cancelled"]);
});

test("a prompt that is cancelled in the queue, or by its signal, never reaches the agent", async () => {
  const { session, begin, agent, run } = await startSession();
  const aborted = await session.send("aborted before", { signal: AbortSignal.abort() });
  const { received } = await begin("hold");
  const abort = new AbortController();
  const [queued, signalled] = [await session.send("queued"), await session.send("signalled", { signal: abort.signal })];
  await Promise.all([queued.cancel(), queued.cancel()]);
  abort.abort();
  expect(await kinds(aborted, queued, signalled)).toEqual(["cancelled", "cancelled", "cancelled"]);
  received.release();
  await run("last");
  expect(agent.prompts).toEqual(["hold", "last"]);
});

test("a cancel during the commit that dispatches keeps the prompt from the agent", async () => {
  const { session, host, agent, run } = await startSession();
  await run("warm");
  host.disk.hold();
  const sending = session.send("never");
  await settle();
  expect(session.actor.getSnapshot().value.work).toEqual({ running: "starting" });
  const cancelling = session.cancel();
  host.disk.release();
  await cancelling;
  expect(await kinds(await sending)).toEqual(["cancelled"]);
  expect(agent.prompts).toEqual(["warm"]);
});

test("an interrupt cancels the running turn and goes before the queue", async () => {
  const { session, begin, agent } = await startSession();
  const { turn } = await begin("hold");
  const queued = await session.send("queued");
  await session.send("urgent", { mode: "interrupt" });
  await queued.outcome;
  expect(await turn.outcome).toMatchObject({ kind: "cancelled", reason: "interrupt" });
  expect(agent.prompts).toEqual(["hold", "urgent", "queued"]);
});

test("a pause ends the run and not the turn, and lasts through a restart", async () => {
  const { session, begin, host, agent } = await startSession();
  await begin("hold", { id: "held" });
  await session.send("queued", { id: "queued" });
  await session.pause();
  const again = await (await host.restart()).get("s");
  expect(await again.status()).toMatchObject({ state: "paused", queue: ["held", "queued"] });
  await again.play();
  (await agent.received("hold", 2)).release(", and done");
  expect(await (await again.turn("held")).outcome).toEqual({
    kind: "completed",
    text: "so far, and done",
    answer: "so far, and done",
  });
  await (await again.turn("queued")).outcome;
  expect(agent.prompts).toEqual(["hold", "hold", "queued"]);
});

test("restart keeps the conversation, and reset retires it", async () => {
  const { session, begin, agent, run } = await startSession();
  const { turn } = await begin("hold");
  await session.restart();
  await run("same");
  await session.reset();
  await run("fresh");
  expect(await turn.outcome).toMatchObject({ kind: "cancelled", reason: "restart" });
  expect(agent.journal.map(({ history }) => history.length)).toEqual([0, 1, 0]);
  expect(new Set(agent.journal.map(({ conversation }) => conversation)).size).toBe(2);
});

test("a closing or closed session refuses prompts, takes every control call, and frees its name", async () => {
  const { session, begin, host, clock } = await startSession();
  const { turn } = await begin("stubborn");
  const queued = await session.send("queued");
  await Promise.all([session.close(), session.close()]);
  await expect(session.send("closing")).rejects.toMatchObject(refusal("session_closed"));
  await clock.advance("5s");
  expect(await kinds(turn, queued)).toEqual(["cancelled", "cancelled"]);
  await expect(session.send("closed")).rejects.toMatchObject(refusal("session_closed"));
  for (const call of ["cancel", "pause", "play", "restart", "reset", "close"]) await session[call]();
  expect(session.actor.getSnapshot().value).toEqual({ queue: "closed", work: "closed" });
  expect(await host.system.get("s")).toBeUndefined();
  expect((await host.system.session("s")).id).not.toBe(session.id);
  expect((await host.system.list({ all: true })).map(({ state }) => state).sort()).toEqual(["closed", "idle"]);
});

test("control calls apply in the order in which they were made, also on a dormant session", async () => {
  const { session, clock } = await startSession();
  await clock.advance("16m");
  await Promise.all([session.pause(), session.play(), session.pause()]);
  expect((await session.status()).state).toBe("paused");
});

test("a prompt that is sent straight after a reset runs in the fresh conversation", async () => {
  const { session, run, agent } = await startSession();
  await run("old");
  const [, , turn] = await Promise.all([session.cancel(), session.reset(), session.send("new")]);
  expect(await kinds(turn)).toEqual(["completed"]);
  expect(agent.journal[1].history).toEqual([]);
});

test("a prompt that was cancelled before it was sent is no part of the history", async () => {
  const { session, host, run, agent } = await startSession();
  await run("warm");
  host.disk.hold();
  const sending = session.send("never");
  await settle();
  const restarting = session.restart();
  host.disk.release();
  await Promise.all([sending, restarting]);
  await run("next");
  expect(agent.journal[1].history.map(({ prompt }) => prompt)).toEqual(["warm"]);
});

test.each([false, true])("a held turn that is cancelled keeps its text (host restarted: %s)", async (restarts) => {
  const { session, begin, host, clock } = await startSession();
  await begin("hold", { id: "held" });
  await session.pause();
  await clock.advance(0);
  const turn = await (await (restarts ? await host.restart() : host.system).get("s")).turn("held");
  await turn.cancel();
  expect(await turn.outcome).toEqual({ kind: "cancelled", reason: "cancel", text: "so far", answer: "so far" });
});
