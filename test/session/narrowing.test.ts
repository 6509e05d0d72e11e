import { describe, expect, test } from "vitest";
import { deferred } from "../../actors/deferred.js";
import { startSession } from "./setup.js";

/** A session with full access. `sent` lists each prompt and steer with the access of the connection that carried it. */
async function startFullSession() {
  const world = await startSession({}, { access: "full" });
  const sent = [];
  const note = (connection, prompt) => void sent.push([prompt, connection.request.settings.access]);
  Object.assign(world.host.pool.hooks, { prompt: note, steer: note });
  return { ...world, sent };
}

describe("no prompt is sent under wider access than the session has", () => {
  test.each(["connect", "check"])("when it is narrowed during the %s", async (phase) => {
    const { host, session, clock, run, sent } = await startFullSession();
    if (phase === "check") await run("earlier");
    const gate = deferred();
    host.pool.hooks[phase] = () => gate.promise;
    const turn = await session.send("hello");
    await session.set({ access: "read-only" });
    gate.resolve();
    expect(await clock.until(turn.outcome)).toMatchObject({ kind: "completed" });
    expect(sent.filter(([prompt]) => prompt === "hello")).toEqual([["hello", "read-only"]]);
  });

  test("when it is narrowed while the dispatch is stored", async () => {
    const { host, session, clock, run, sent } = await startFullSession();
    await run("earlier");
    host.disk.hold();
    const sending = session.send("hello");
    await clock.advance(0);
    const narrowing = session.set({ access: "read-only" });
    await clock.advance(0);
    host.disk.release();
    await narrowing;
    expect(await clock.until((await sending).outcome)).toMatchObject({ kind: "completed" });
    expect(sent).toEqual([
      ["earlier", "full"],
      ["hello", "read-only"],
    ]);
  });

  test("a steer waits for a turn of its own", async () => {
    const { host, session, clock, begin, sent } = await startFullSession();
    host.pool.canSteer = true;
    const { turn } = await begin("hold");
    await session.set({ access: "read-only" });
    const steer = await session.send("and this", { mode: "steer" });
    await clock.advance(0);
    await turn.cancel();
    expect(await clock.until(steer.outcome)).toMatchObject({ kind: "completed" });
    expect(sent).toEqual([
      ["hold", "full"],
      ["and this", "read-only"],
    ]);
  });
});
