import { expect, test } from "vitest";
import { startSession } from "./setup.js";

const long = (word) => `${word} ${"😀".repeat(5000)}`;

test("long prompts wait outside the session's memory, and arrive whole after a restart", async () => {
  const { session, host, agent } = await startSession();
  await session.pause();
  for (const id of ["a", "b"]) await session.send(long(id), { id });
  expect(JSON.stringify(session.actor.getSnapshot().context)).not.toContain("😀");
  const again = await (await host.restart()).get("s");
  await again.play();
  expect((await (await again.turn("b")).outcome).text).toBe(`echo: ${long("b")}`);
  expect((await agent.received(long("a"))).prompt).toBe(long("a"));
});

test("a long steer completes, and is kept whole", async () => {
  const { session, begin } = await startSession();
  const { received } = await begin("hold");
  const steer = await session.send(long("also"), { mode: "steer" });
  received.release();
  await steer.outcome;
  expect((await session.turns()).at(-1)).toMatchObject({ prompt: long("also"), outcome: { kind: "completed" } });
});

test("an interrupted turn's text is what it said since it last started over", async () => {
  const { session, begin, host } = await startSession();
  const { turn } = await begin("hold");
  await session.pause();
  await session.play();
  await host.clock.advance(1000);
  await host.crash();
  const again = await (await host.start()).get("s");
  expect(await (await again.turn(turn.id)).outcome).toMatchObject({ kind: "interrupted", text: "so far" });
});
