import { expect, onTestFinished, test } from "vitest";
import { loseMessages } from "./postgres.js";
import { startPair, usePostgres } from "./systems.js";

const postgres = usePostgres();
const sessions = { ops: { cwd: "/", node: "b" } };

test("a follower on another node misses nothing that was lost on the way, not even a question between turns", async () => {
  const { url, a, b } = await startPair(postgres, { sessions });
  const [far, home] = await Promise.all([a.system.get("ops"), b.system.get("ops")]);
  const left = new AbortController();
  onTestFinished(() => left.abort());
  const events = [];
  void (async () => {
    for await (const event of far.follow({ signal: left.signal })) events.push(event);
  })();
  const heard = () => events.filter(({ type }) => type !== "state" && type !== "synced").map(({ type }) => type);
  await expect.poll(() => events.at(-1)?.type).toBe("synced");
  const lose = loseMessages(url);

  await lose();
  await (await home.send("hello")).outcome;
  await expect.poll(heard).toEqual(["accepted", "started", "text", "outcome"]);

  await lose();
  const answer = b.agent.journal[0].ask("Push it");
  await expect.poll(() => events.find(({ type }) => type === "permission")).toMatchObject({ title: "Push it" });
  await home.approve(events.find(({ type }) => type === "permission").id);
  expect(await answer).toBe(true);
  await expect.poll(heard).toContain("answer");
  expect(heard().filter((type) => type === "permission")).toHaveLength(1);
});

test("a schedule refuses its turn's question on another node, though the event was lost", async () => {
  const { url, a, b } = await startPair(postgres, { sessions });
  b.agent.when("hold", { hold: true });
  await a.system.schedules.add("job", { every: "1h", session: "ops", prompt: "hold" });
  await a.system.schedules.run("job");
  const turn = await b.agent.received("hold");
  await loseMessages(url)();
  expect(await turn.ask("Delete it")).toBe(false);
});

test("followers that begin during a move outlast it", async () => {
  const { a, b } = await startPair(postgres, { timeouts: { drain: "1m" } });
  const session = await a.system.session("mover", { cwd: "/", node: "b" });
  b.agent.when("hold", { hold: true });
  await session.send("hold");
  const turn = await b.agent.received("hold");
  const moved = a.system.move("mover", { node: "a" });
  const home = await b.system.get("mover");
  await expect.poll(() => home.actor.getSnapshot().value.queue).toBe("draining");
  const followed = (async () => {
    for await (const { type } of session.follow()) if (type === "synced") return type;
  })();
  // A later call to the home has been answered, so the follower's call is there too.
  for (let call = 0; call < 5; call++) await a.system.list();
  turn.release();
  await moved;
  expect(await followed).toBe("synced");
});
